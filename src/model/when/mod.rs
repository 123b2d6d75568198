//! Instants as callers write them. Finer precision than a millisecond rounds up: never early.

mod printed;

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::{AmbiguousOffset, TimeZone};
use rust_decimal::Decimal;

use self::printed::Printed;
use super::time::Time;
use super::{decimal, duration};

/// 2002-01-01. Anything earlier is a zero value, or a delay in the wrong field.
const EARLIEST: Time = Time(1_009_843_200_000);
/// As seconds this is the year 5138, so a number from here up counts milliseconds.
const MILLISECONDS_FROM: u64 = 100_000_000_000;
/// No time is printed at such length, so longer text is not worth splitting into words.
const MAX_PRINTED_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub time: Time,
    pub doubt: Option<Doubt>,
}

impl From<Time> for Reading {
    fn from(time: Time) -> Self {
        Self { time, doubt: None }
    }
}

/// Why a time that was read may not be the one that the caller meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("a clock change skips this local time, so it was moved ahead by the gap")]
    Skipped,
    #[error("the time's own offset was used, and `timezone` has another: leave one of them out")]
    ZoneUnused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WhenError {
    #[error(
        "not a time that exists: write it like \"2030-01-31T09:00:00Z\" or \
         \"2030-01-31T09:00:00+05:30\", or as a number of Unix seconds"
    )]
    Unreadable,
    #[error("this is a duration, not a time: give it as `delay`, such as \"delay\": \"30m\"")]
    IsDuration,
    #[error("a date needs a time of day and an offset, such as \"2030-01-31T09:00:00Z\"")]
    DateOnly,
    #[error(
        "the time has no offset: add one, such as \"2030-01-31T09:00:00Z\", or give a `timezone` \
         such as \"Europe/Paris\""
    )]
    NoOffset,
    #[error(
        "an abbreviation such as CST or IST stands for several zones: use an offset such as \
         +05:30, or give the `timezone` that it belongs to, such as \"Asia/Kolkata\""
    )]
    Abbreviation,
    #[error("a clock change repeats this local time: add an offset, such as +01:00, to choose")]
    Repeated,
    #[error("not a known time zone: use an IANA name such as \"Europe/Paris\" or \"UTC\"")]
    UnknownZone,
    #[error("the zone in brackets does not have that offset at that time: leave one of them out")]
    OffsetConflict,
    #[error(
        "the time is before 2002, so it is probably an unset value or a delay: for a wait from \
         now use `delay`, such as \"30m\""
    )]
    TooEarly,
    #[error(
        "the time is over 100 years ahead: check the year, or that a number counts Unix seconds \
         or milliseconds"
    )]
    TooFar,
}

/// Looks up an IANA zone, in any letter case.
pub fn zone(name: &str) -> Result<TimeZone, WhenError> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or(WhenError::UnknownZone)
}

/// [`read`], for a caller that has nobody to tell of a doubt.
pub fn parse(text: &str, zone: Option<&TimeZone>, now: Time) -> Result<Time, WhenError> {
    read(text, zone, now).map(|reading| reading.time)
}

/// Reads RFC 3339 and its common variants, what programming languages print, or a number of Unix
/// seconds or milliseconds. `zone` applies if the text names neither an offset nor a zone. A local
/// time that a clock change skips moves ahead by the gap. A text that stands for two instants is
/// refused, since a job at the wrong one would be early.
pub fn read(text: &str, zone: Option<&TimeZone>, now: Time) -> Result<Reading, WhenError> {
    let text = text.trim();
    if let Some(number) = decimal::parse(text) {
        let factor = if number < Decimal::from(MILLISECONDS_FROM) { 1000 } else { 1 };
        return from_milliseconds(decimal::scaled_up(number, factor).unwrap_or(0), now);
    }
    if let Some(milliseconds) = printed::dotnet_milliseconds(text) {
        return from_milliseconds(milliseconds, now);
    }
    let (standard, dropped) = standardise(text);
    let (instant, doubt) = match Pieces::parse(standard.as_bytes()) {
        Ok(pieces) => locate(&pieces, zone)?,
        Err(_) => locate_printed(text, zone)?,
    };
    let since_epoch = Duration::try_from(instant.duration_since(Timestamp::UNIX_EPOCH));
    let time = Time::EPOCH + (since_epoch.map_err(|_| WhenError::TooEarly)? + dropped);
    Ok(Reading { time: in_range(time, now)?, doubt })
}

fn from_milliseconds(since_epoch: u64, now: Time) -> Result<Reading, WhenError> {
    in_range(Time::EPOCH + Duration::from_millis(since_epoch), now).map(Reading::from)
}

/// The instant `delay` from now.
pub fn after(delay: Duration, now: Time) -> Result<Time, WhenError> {
    in_range(now + delay, now)
}

fn in_range(time: Time, now: Time) -> Result<Time, WhenError> {
    if time < EARLIEST {
        Err(WhenError::TooEarly)
    } else if time > now + duration::MAX {
        Err(WhenError::TooFar)
    } else {
        Ok(time)
    }
}

type Located = Result<(Timestamp, Option<Doubt>), WhenError>;

fn locate(pieces: &Pieces<'_>, fallback: Option<&TimeZone>) -> Located {
    let local = pieces.date().to_datetime(pieces.time().ok_or(WhenError::DateOnly)?);
    let out_of_range = |_| if local.year() < 0 { WhenError::TooEarly } else { WhenError::TooFar };
    let bracketed = pieces.to_time_zone().map_err(|_| WhenError::UnknownZone)?;
    let Some(offset) = pieces.offset() else {
        let zone = bracketed.as_ref().or(fallback).ok_or(WhenError::NoOffset)?;
        let candidates = zone.to_ambiguous_timestamp(local);
        let doubt = match candidates.offset() {
            AmbiguousOffset::Unambiguous { .. } => None,
            AmbiguousOffset::Gap { .. } => Some(Doubt::Skipped),
            AmbiguousOffset::Fold { .. } => return Err(WhenError::Repeated),
        };
        return Ok((candidates.compatible().map_err(out_of_range)?, doubt));
    };
    let instant = offset.to_numeric_offset().to_timestamp(local).map_err(out_of_range)?;
    let disagrees = |zone: &TimeZone| zone.to_offset(instant) != offset.to_numeric_offset();
    // `Z` says nothing of the local offset (RFC 9557), so it agrees with every zone in brackets.
    if offset != PiecesOffset::Zulu && bracketed.as_ref().is_some_and(disagrees) {
        return Err(WhenError::OffsetConflict);
    }
    Ok((instant, fallback.is_some_and(disagrees).then_some(Doubt::ZoneUnused)))
}

fn locate_printed(text: &str, fallback: Option<&TimeZone>) -> Located {
    let printed = (text.len() <= MAX_PRINTED_BYTES).then(|| printed::parse(text)).flatten();
    let Some(Printed { pieces, abbreviation }) = printed else {
        let is_duration = duration::parse(text).is_ok();
        return Err(if is_duration { WhenError::IsDuration } else { WhenError::Unreadable });
    };
    let Some(abbreviation) = abbreviation.filter(|_| pieces.offset().is_none()) else {
        return locate(&pieces, fallback);
    };
    let named = pieces.to_time_zone().map_err(|_| WhenError::UnknownZone)?;
    let in_zone = named.as_ref().or(fallback).and_then(|zone| {
        let candidates = zone.to_ambiguous_timestamp(pieces.date().to_datetime(pieces.time()?));
        let mut instants = [candidates.earlier(), candidates.later()].into_iter().flatten();
        instants.find(|instant| zone.to_offset_info(*instant).abbreviation() == abbreviation)
    });
    Ok((in_zone.ok_or(WhenError::Abbreviation)?, None))
}

/// Rewrites what jiff refuses, and returns how much it would lose: it reads a leap second as the
/// second before, and at most nine decimals.
fn standardise(text: &str) -> (Cow<'_, str>, Duration) {
    let mut standard = match text.rsplit_once(' ') {
        Some((local, "UTC" | "GMT" | "Z")) => Cow::Owned(format!("{local}Z")),
        Some((local, offset)) if offset.starts_with(['+', '-']) => [local, offset].concat().into(),
        _ => Cow::Borrowed(text),
    };
    let is_leap = text.split(':').nth(2).is_some_and(|seconds| seconds.starts_with("60"));
    let mut dropped = Duration::from_secs(is_leap.into());
    if let Some((head, tail)) = standard.split_once(['.', ',']) {
        let (decimals, offset) = tail.split_at(tail.bytes().take_while(u8::is_ascii_digit).count());
        if let Some((kept, excess)) = decimals.split_at_checked(9) {
            dropped += Duration::from_nanos(excess.bytes().any(|digit| digit != b'0').into());
            standard = format!("{head}.{kept}{offset}").into();
        }
    }
    (standard, dropped)
}

#[cfg(test)]
mod tests;
