//! Times as databases and spreadsheets write them. They are respelt for [`when::read`].

use clap::{Args, ValueEnum};
use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use crate::model::time::Time;
use crate::model::when::{self, Reading, WhenError};

/// For a date's words, with one blank between them.
const DATES: [&str; 4] = ["%Y %m %d", "%Y %b %d", "%b %d %Y", "%d %b %Y"];
const DAY_FIRST: &str = "%d %m %Y";
const MONTH_FIRST: &str = "%m %d %Y";
const NAMES: &str = " january february march april may june july august september october \
    november december monday tuesday wednesday thursday friday saturday sunday";
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

#[derive(Args, Default)]
#[command(next_help_heading = "Times")]
pub struct Dates {
    /// The zone of times that have no offset, such as UTC or Europe/Paris
    #[arg(long, value_name = "ZONE", value_parser = when::zone)]
    timezone: Option<TimeZone>,
    /// Whether 01/02/2030 has the day or the month first. It is never guessed
    #[arg(long = "date-order", value_name = "ORDER")]
    sequence: Option<Sequence>,
    /// The time of day for a date that has none, such as 09:00
    #[arg(long, value_name = "HH:MM")]
    time_of_day: Option<civil::Time>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Sequence {
    Dmy,
    Mdy,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DateError {
    #[error("does not say which is the day and which the month: add --date-order dmy or mdy")]
    NoSequence,
    #[error("has no year of four digits: write it like 2030-01-31 09:00")]
    ShortYear,
    #[error("has no offset: add --timezone with the zone of the file, such as --timezone UTC")]
    NoZone,
    #[error("has no time of day: add one, or give --time-of-day 00:00")]
    NoTimeOfDay,
    #[error("looks like a spreadsheet's day number: format the column as yyyy-mm-dd hh:mm:ss")]
    DayNumber,
    #[error("was rounded by a spreadsheet: export the column again, with every digit")]
    Rounded,
    #[error("is not a time that exists: write it like 2030-01-31 09:00:00+01:00")]
    Unreadable,
    #[error("is refused: {0}")]
    Other(WhenError),
}

impl Dates {
    /// `zone` is the row's own, if it has one.
    pub fn read(
        &self,
        text: &str,
        zone: Option<&TimeZone>,
        now: Time,
    ) -> Result<Reading, DateError> {
        let (text, zone) = (text.trim(), zone.or(self.timezone.as_ref()));
        match text.parse::<f64>() {
            Ok(days) if (36_526.0..100_000.0).contains(&days) => return Err(DateError::DayNumber),
            Ok(_) if text.contains("E+") => return Err(DateError::Rounded),
            _ => {}
        }
        let time = match when::read(text, zone, now) {
            Err(WhenError::Unreadable | WhenError::DateOnly) => {
                when::read(&self.respell(text)?, zone, now)
            }
            other => other,
        };
        time.map_err(|error| match error {
            WhenError::NoOffset => DateError::NoZone,
            WhenError::Unreadable => DateError::Unreadable,
            other => DateError::Other(other),
        })
    }

    fn respell(&self, text: &str) -> Result<String, DateError> {
        let Some((before_minutes, _)) = text.split_once(':') else {
            let date = self.date(text)?;
            return Ok(format!("{date}T{}", self.time_of_day.ok_or(DateError::NoTimeOfDay)?));
        };
        let (date, clock) = text.split_at(before_minutes.trim_end_matches(is_digit).len());
        let (time, tail) = read_clock(clock).ok_or(DateError::Unreadable)?;
        // C and PostgreSQL put the year after the clock.
        let (year, offset) = tail.split_at(tail.len() - tail.trim_start_matches(is_digit).len());
        Ok(format!("{}T{time}{}", self.date(&format!("{date} {year}"))?, plain_offset(offset)))
    }

    fn date(&self, text: &str) -> Result<civil::Date, DateError> {
        let words = text.split(|c: char| !c.is_alphanumeric()).map(shortened);
        let is_noise = |word: &str| {
            ["", "at"].contains(&&*word.to_lowercase()) || BrokenDownTime::parse("%a", word).is_ok()
        };
        let words: Vec<_> = words.filter(|word| !is_noise(word)).collect();
        let text = Some(words.join(" ")).filter(|_| words.len() == 3).unwrap_or_default();
        let read = |format| BrokenDownTime::parse(format, &text).ok()?.to_date().ok();
        let whole = |format| read(format).filter(|date| date.year() >= 1000);
        let numeric = self.sequence.map(|sequence| match sequence {
            Sequence::Dmy => DAY_FIRST,
            Sequence::Mdy => MONTH_FIRST,
        });
        DATES.into_iter().chain(numeric).find_map(whole).ok_or_else(|| {
            let mut all = DATES.into_iter().chain([DAY_FIRST, MONTH_FIRST]).filter_map(read);
            match all.next() {
                Some(date) if date.year() < 1000 => DateError::ShortYear,
                Some(_) if numeric.is_none() => DateError::NoSequence,
                _ => DateError::Unreadable,
            }
        })
    }
}

/// `31st` and `31T` are `31`, and `Sept` is `Sep`, which is all that `strptime` takes.
fn shortened(word: &str) -> &str {
    let ends = ["st", "nd", "rd", "th", "t"];
    match word.split_at(word.len() - word.trim_start_matches(is_digit).len()) {
        ("", name) if NAMES.contains(&format!(" {}", name.to_lowercase())) => {
            name.get(..3).unwrap_or(name)
        }
        (number, end) if ends.iter().any(|it| it.eq_ignore_ascii_case(end)) => number,
        _ => word,
    }
}

/// Gives what follows the time of day too.
fn read_clock(text: &str) -> Option<(civil::Time, String)> {
    let text = text.replace(char::is_whitespace, " ").replace(',', ".");
    let text = text.replace(".m.", "m").replace(".M.", "M");
    let (clock, end) = CLOCKS.iter().find_map(|it| BrokenDownTime::parse_prefix(it, &text).ok())?;
    Some((clock.to_time().ok()?, text.get(end..)?.trim().to_owned()))
}

/// `+0200` for `GMT+0200`, and for Go's `+0200 EET`.
fn plain_offset(text: &str) -> &str {
    let offset = match text.trim().split_once(' ') {
        Some((offset, name)) if name.chars().all(char::is_alphabetic) => offset,
        _ => text.trim(),
    };
    match offset.strip_prefix("UTC").or(offset.strip_prefix("GMT")) {
        Some("") => "Z",
        other => other.unwrap_or(offset),
    }
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    impl Dates {
        fn parse(&self, text: &str, zone: Option<&TimeZone>, now: Time) -> Result<Time, DateError> {
            self.read(text, zone, now).map(|reading| reading.time)
        }
    }

    fn in_paris(sequence: Option<Sequence>) -> Dates {
        Dates { timezone: when::zone("Europe/Paris").ok(), sequence, time_of_day: None }
    }

    #[test]
    fn every_spelling_of_one_instant_is_equal() {
        for text in [
            "2030-02-01 21:05:00",
            "2030-02-01 21:05:00.0000000",
            "2030-02-01 20:05:00+00",
            "2030-02-01 15:05:00.000 -05:00",
            "2030-02-01 20:05:00 +0000 UTC",
            "2030/2/1 21:05",
            "2030.02.01T21:05",
            "01-FEB-2030 9:05:00 PM",
            "Feb  1 2030  9:05PM",
            "February 1st, 2030 at 9:05\u{202f}p.m.",
            "Fri, 01 Feb 2030 20:05:00 GMT",
            "Fri Feb 01 2030 22:05:00 GMT+0200",
            "Friday, 1 Febr 2030 21:05:00,000",
            "Fri Feb  1 21:05:00 2030",
            "Fri Feb 01 17:05:00.000 2030 -03",
            "1896206700",
        ] {
            let time = in_paris(None).parse(text, None, NOW).map(|time| time.to_string());
            assert_eq!(time.as_deref(), Ok("2030-02-01T20:05:00.000Z"), "{text}");
        }
    }

    #[test]
    fn what_is_in_doubt_is_refused_with_its_cause() {
        use DateError::*;
        for (text, error) in [
            ("01/02/2030 09:00", NoSequence),
            ("31.01.2030 09:00", NoSequence),
            ("01-FEB-30 09:00", ShortYear),
            ("2030-02-01 09:00", NoZone),
            ("2030-02-01", NoTimeOfDay),
            ("47515.375", DayNumber),
            ("1.89621E+09", Rounded),
            ("2030-02-30 09:00Z", Unreadable),
            ("2030-02-01 09:00 CST", Other(WhenError::Abbreviation)),
            ("2030-02-01 13:00 PM Z", Unreadable),
            ("2030/2/1 09:00 2030", Unreadable),
            ("1 marraskuu 2030 09:00", Unreadable),
            ("1 févr 2030 09:00", Unreadable),
            ("0000-00-00 00:00:00", Unreadable),
        ] {
            assert_eq!(Dates::default().parse(text, None, NOW), Err(error), "{text}");
        }
    }

    #[test]
    fn a_date_alone_takes_the_time_of_day_that_was_given() {
        let dates = Dates { time_of_day: Some(civil::time(9, 0, 0, 0)), ..in_paris(None) };
        let time = dates.parse("2030-07-01", None, NOW).unwrap();
        assert_eq!(time.to_string(), "2030-07-01T07:00:00.000Z");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_time_reads_back_in_the_order_that_was_named(
            minutes in 20_000_000..60_000_000_i64,
            (date, sequence) in select(&[("%-d/%-m/%Y", Sequence::Dmy), ("%m-%d-%Y", Sequence::Mdy)][..]),
            clock in select(&["%-H:%M", "%-I:%M:%S %p"][..]),
        ) {
            let time = Time(minutes * 60_000);
            let text = time.timestamp().strftime(&format!("{date} {clock}")).to_string();
            let read = |sequence| in_paris(sequence).parse(&text, Some(&TimeZone::UTC), NOW);
            prop_assert_eq!(read(Some(sequence)), Ok(time));
            prop_assert_eq!(read(None), Err(DateError::NoSequence));
        }

        #[test]
        fn no_text_is_read_as_a_time_before_2002(text in "([0-9]{1,4}|Feb|İ|é|PM|UTC|[-+/.:T ]){0,14}") {
            let time = in_paris(Some(Sequence::Dmy)).parse(&text, None, NOW).ok();
            prop_assert!(time.is_none_or(|time| time.to_string().as_str() >= "2002"));
        }
    }
}
