//! The three fields that say when a job runs.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::invalid::{At, Invalid};
use super::time::Time;
use super::when::{self, Reading, WhenError};

#[derive(Clone, Copy, Default)]
pub struct Timing<'a> {
    /// In any form that [`when::read`] takes.
    pub run_at: Option<&'a str>,
    pub timezone: Option<&'a TimeZone>,
    pub delay: Option<Duration>,
}

impl Timing<'_> {
    /// `None` if neither `run_at` nor `delay` was given.
    pub fn resolve(self, now: Time) -> Result<Option<Reading>, Invalid> {
        match (self.run_at, self.delay) {
            (Some(run_at), None) => match when::read(run_at, self.timezone, now) {
                Err(WhenError::Unreadable) if starts_with_day_and_month(run_at) => {
                    Err(Invalid::new(
                        "/run_at",
                        "the day or the month may come first here: start with the year, as in \
                     \"2030-01-31T09:00:00+01:00\"",
                    ))
                }
                reading => reading.map(Some).at("/run_at"),
            },
            (None, Some(delay)) => {
                when::after(delay, now).map(Reading::from).map(Some).at("/delay")
            }
            (Some(_), Some(_)) => Err(Invalid::new("/delay", "give `run_at` or `delay`, not both")),
            (None, None) => Ok(None),
        }
    }
}

/// As .NET and browsers print a date, in an order that depends on the machine's locale.
fn starts_with_day_and_month(text: &str) -> bool {
    let parts: Vec<_> = text.splitn(3, ['/', '.', '-']).collect();
    matches!(parts[..], [first, second, _] if first.parse::<u8>().is_ok() && second.parse::<u8>().is_ok())
}
