//! Cron expressions in a time zone. croner reads the fields and finds the times. [`expression`]
//! tells whose dialect a text is in, and [`doubts`] says where another scheduler would differ.
//!
//! A fixed time that a clock change skips runs right after the gap, and one that it repeats runs
//! once. An expression with `*` or `/` in its time of day is an interval, and keeps its rhythm.

mod days;
mod doubts;
mod error;
mod expression;
mod field;
#[cfg(test)]
mod peers;
#[cfg(test)]
mod tests;

use std::time::Duration;

use croner::JobType;
use jiff::ZonedDateTime;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

pub use self::error::MalformedCron;
use self::expression::Expression;
pub use self::expression::{either_day_spelling, interval, split_zone};
use super::calendar;
use super::time::Time;

/// The rarest date, 29 February on a given weekday, comes round within this many years.
const SEARCH_YEARS: u16 = 40;
const FEBRUARY: u16 = 2;

/// Each way in which the author of a valid expression may have meant something else, with the
/// spellings that settle it.
pub fn doubts(text: &str) -> Vec<String> {
    Expression::read(text).map(|expression| doubts::about(&expression)).unwrap_or_default()
}

/// The doubt, if there is one, that another scheduler of five fields runs it on the same days.
pub fn doubt_among_crontabs(text: &str) -> Option<String> {
    doubts::among_crontabs(&Expression::read(text).ok()?)
}

#[derive(Debug)]
pub struct Cron {
    expression: Expression,
    /// A time matches if it matches any. There is one, unless the day counts back from a month's end.
    patterns: Vec<croner::Cron>,
    zone: TimeZone,
}

impl Cron {
    /// Searches reach [`SEARCH_YEARS`] of the expression's years either side of `around`. Left
    /// alone, croner would look for an impossible time until the year 5000, which can take seconds.
    pub fn new(text: &str, zone: TimeZone, around: Time) -> Result<Self, MalformedCron> {
        let year = zone.to_datetime(around.timestamp()).year().unsigned_abs();
        let expression = Expression::read(text)?;
        let patterns = expression.patterns_near(year)?;
        Ok(Self { expression, patterns, zone })
    }

    pub fn first_after(&self, time: Time) -> Option<Time> {
        let time = self.second_of(time);
        let patterns = self.patterns.iter().filter(|cron| !self.is_lost_in_gaps(cron, &time));
        patterns.flat_map(|cron| cron.find_next_occurrence(&time, false)).map(instant).min()
    }

    /// The next time on the clock that it names, whether or not the clock will show it.
    pub fn first_on_clock_after(&self, local: DateTime) -> Option<DateTime> {
        self.patterns.iter().flat_map(|cron| cron.find_next_occurrence(&local, false)).min()
    }

    /// When it runs, such as "At 09:00, on Monday".
    pub fn description(&self) -> String {
        self.expression.description()
    }

    /// A warning, if some of its months lack the only days that it names.
    pub fn skipped_months(&self) -> Option<String> {
        let day = &self.expression.fields[field::DAY];
        let weekday = &self.expression.fields[field::WEEKDAY];
        if field::is_any(day) && weekday.split(',').all(|item| item.ends_with("#5")) {
            return Some(calendar::without_a_fifth("FRIL"));
        }
        if self.expression.gives_both_days() {
            return None;
        }
        let pattern = self.expression.parse().ok()?.pattern;
        let earliest = match self.expression.days_before_last {
            Some(days) => days + 1,
            None if day.contains('L') => return None,
            None => field::earliest_number(day)?,
        };
        let is_named = |month: u8| pattern.month_match(month.into()).unwrap_or(false);
        calendar::without_day(earliest.try_into().ok()?, is_named, "L")
    }

    /// Whether clock changes skip every time after `after` that an interval of seconds names. croner
    /// would find that out second by second, and this goes by minutes.
    fn is_lost_in_gaps(&self, cron: &croner::Cron, after: &ZonedDateTime) -> bool {
        if self.expression.fields[field::SECOND] == "0"
            || cron.determine_job_type() == JobType::FixedTime
        {
            return false;
        }
        // From a day before, because a repeated hour can hold a run that is earlier on the clock.
        let mut local = after.datetime().saturating_sub(Duration::from_hours(24));
        while let Ok(found) = cron.find_next_occurrence(&local, true) {
            if self.zone.to_zoned_datetime(found).is_ok_and(|zoned| zoned.datetime() == found) {
                return false;
            }
            local = found.saturating_add(Duration::from_secs(60 - found.second() as u64));
        }
        true
    }

    fn second_of(&self, time: Time) -> ZonedDateTime {
        ZonedDateTime::new(time.floor(Duration::from_secs(1)).timestamp(), self.zone.clone())
    }
}

impl Expression {
    /// What croner is to search around `year`, without any pattern that no day can match.
    fn patterns_near(&self, year: u16) -> Result<Vec<croner::Cron>, MalformedCron> {
        let mut near = self.clone();
        let (first, last) = (year.saturating_sub(SEARCH_YEARS).max(1), year + SEARCH_YEARS);
        near.fields[field::YEAR] = if self.fields[field::YEAR] == "*" {
            format!("{first}-{last}")
        } else {
            let years = self.parse()?.pattern.years.values();
            let (next, reach) = (years.partition_point(|y| *y < year), usize::from(SEARCH_YEARS));
            field::list(years.into_iter().take(next + reach).skip(next.saturating_sub(reach)))
        };
        let mut patterns = match near.days_before_last {
            None => vec![near.parse()?],
            Some(days) => near.for_each_month_length(days)?,
        };
        patterns.retain(days::can_match);
        Ok(patterns)
    }

    /// croner has no `L-3`, but among months of one length that is a plain day of the month.
    fn for_each_month_length(&self, days_before: u16) -> Result<Vec<croner::Cron>, MalformedCron> {
        let whole = self.parse()?.pattern;
        let nearest_weekday = self.fields[field::DAY].trim_start_matches('L');
        let mut patterns = Vec::new();
        for length in (28..=31).filter(|length| *length > days_before) {
            let mut part = self.clone();
            let months = whole.months.values().into_iter();
            part.fields[field::DAY] = format!("{}{nearest_weekday}", length - days_before);
            part.fields[field::MONTH] = field::list(months.filter(|m| days::may_have(*m, length)));
            if length < 30 {
                let years = whole.years.values().into_iter();
                part.fields[field::YEAR] =
                    field::list(years.filter(|year| days::in_month(*year, FEBRUARY) == length));
            }
            if part.fields.iter().all(|field| !field.is_empty()) {
                patterns.push(part.parse()?);
            }
        }
        Ok(patterns)
    }
}

fn instant(zoned: ZonedDateTime) -> Time {
    Time(zoned.timestamp().as_millisecond())
}
