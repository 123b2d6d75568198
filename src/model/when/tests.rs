use proptest::prelude::*;

use super::*;
use crate::model::seeded;

/// 2027-01-15T08:00:00Z.
const NOW: Time = Time(1_800_000_000_000);

fn read(text: &str) -> Result<Time, WhenError> {
    parse(text, None, NOW)
}

#[test]
fn every_spelling_of_one_instant_is_equal() {
    for text in [
        "2027-01-15T08:00:00Z",
        "2027-01-15T08:00:00.000000000000+00:00",
        "2027-01-15T08:00:00-00:00",
        "2027-01-15T13:45:00+05:45",
        "2027-01-15T13:30:00+0530",
        "2027-01-15t08:00:00z",
        "2027-01-15 08:00Z",
        "2027-01-15 03:00:00-05",
        "2027-01-15 13:30:00 +0530",
        "2027-01-15 08:00:00 UTC",
        "20270115T080000Z",
        "2027-01-15T07:59:60Z",
        "2027-01-15T09:00:00+01:00[Europe/Paris]",
        "2027-01-15T09:00[Europe/Paris]",
        "2027-01-15T08:00Z[Europe/Paris]",
        " 1800000000 ",
        "1.8e9",
        "1800000000000",
    ] {
        assert_eq!(read(text), Ok(NOW), "{text}");
    }
}

#[test]
fn times_are_read_as_languages_print_them() {
    for (printer, text) in [
        ("Go", "2027-01-15 08:00:00 +0000 UTC"),
        ("Go", "2027-01-15 09:00:00 +0100 CET m=+1800.000012345"),
        ("Go", "2027-01-15 13:45:00 +0545 +0545"),
        ("Go", "2027-01-15 05:00:00 -0300 -03"),
        ("Go's RubyDate", "Fri Jan 15 09:00:00 +0100 2027"),
        ("Java", "Fri Jan 15 08:00:00 UTC 2027"),
        ("Java", "Fri Jan 15 13:30:00 GMT+05:30 2027"),
        ("JavaScript", "Fri Jan 15 2027 09:00:00 GMT+0100 (Central European Standard Time)"),
        ("JavaScript", "Fri, 15 Jan 2027 08:00:00 GMT"),
        ("RFC 2822", "15 Jan 2027 03:00 -0500"),
        ("Rails", "Fri, 15 Jan 2027 09:00:00.000000000 CET +01:00"),
        ("Rails", "2027-01-15 08:00:00.000000000 UTC +00:00"),
        ("PHP", "Friday, 15-Jan-2027 08:00:00 UTC"),
        ("PHP", "2027-01-15 09:00:00.000000 Europe/Paris"),
        (".NET", "/Date(1800000000000)/"),
        (".NET", "/Date(1800000000000-0500)/"),
        (".NET", "2027/01/15 17:00:00 +09:00"),
        (".NET", "Friday, January 15, 2027 3:00:00 AM -05:00"),
        ("Elixir", "2027-01-15 09:00:00+01:00 CET Europe/Paris"),
        ("Elixir", "2027-01-15 05:00:00-03:00 -03 America/Sao_Paulo"),
        ("Rust's time", "2027-01-15 8:00:00.0 +00:00:00"),
        ("Firestore", "January 15, 2027 at 9:00:00\u{202f}AM UTC+1"),
        ("Swift", "Jan 15, 2027 at 1:30:00 PM GMT+5:30"),
        ("Noda Time", "2027-01-15T01:00:00 America/Denver"),
        ("Luxon", "2027-01-15T01:00:00-07:00 America/Denver"),
        ("git", "Fri Jan 15 09:00:00 2027 +0100"),
        ("date", "Fri Jan 15 08:00:00 AM UTC 2027"),
        ("date", "Fri 15 Jan 2027 01:30:00 PM +0530"),
    ] {
        assert_eq!(read(text), Ok(NOW), "{printer}: {text}");
    }
}

#[test]
fn a_zone_settles_what_an_abbreviation_means() {
    let in_zone = |text, name| parse(text, zone(name).ok().as_ref(), NOW).map(|t| t.to_string());
    for (text, name, utc) in [
        ("Fri Jan 15 16:00:00 CST 2027", "Asia/Shanghai", "2027-01-15T08:00:00.000Z"),
        ("Fri, 15 Jan 2027 16:00:00 CST", "Asia/Shanghai", "2027-01-15T08:00:00.000Z"),
        ("Fri Jan 15 02:00:00 CST 2027", "America/Chicago", "2027-01-15T08:00:00.000Z"),
        ("2027-11-07 01:30:00 EDT", "America/New_York", "2027-11-07T05:30:00.000Z"),
        ("2027-11-07 01:30:00 EST", "America/New_York", "2027-11-07T06:30:00.000Z"),
    ] {
        assert_eq!(in_zone(text, name).as_deref(), Ok(utc), "{text}");
    }
    assert_eq!(in_zone("2027-01-15 09:00:00 CET", "Asia/Tokyo"), Err(WhenError::Abbreviation));
}

#[test]
fn a_time_with_a_second_reading_is_doubted_or_refused() {
    let paris = zone("Europe/Paris").unwrap();
    for (text, doubt) in [
        ("2027-03-28 02:30", Some(Doubt::Skipped)),
        ("2027-01-15T09:00Z", Some(Doubt::ZoneUnused)),
        ("2027-10-31T02:30+01:00", None),
        ("2027-01-15 09:00", None),
        ("1800000000", None),
    ] {
        assert_eq!(super::read(text, Some(&paris), NOW).unwrap().doubt, doubt, "{text}");
    }
    assert_eq!(parse("2027-10-31 02:30", Some(&paris), NOW), Err(WhenError::Repeated));
    assert_eq!(read("Fri, 15 Jan 2027 02:00:00 CST"), Err(WhenError::Abbreviation));
}

#[test]
fn finer_precision_rounds_up() {
    for (text, later) in [
        ("2027-01-15T08:00:00.900Z", 900),
        ("2027-01-15T08:00:00,9Z", 900),
        ("2027-01-15T08:00:00.000000001Z", 1),
        ("2027-01-15T08:00:00.000000000001Z", 1),
        ("1800000000.0000000001", 1),
        ("1800000000.007", 7),
        ("1800000000000.5", 1),
    ] {
        assert_eq!(read(text), Ok(Time(NOW.0 + later)), "{text}");
    }
}

#[test]
fn a_zone_places_a_time_that_has_no_offset() {
    let new_york = zone("america/new_york").unwrap();
    for (text, utc) in [
        ("2027-01-15T03:00:00", "2027-01-15T08:00:00.000Z"),
        ("2027-01-15T03:00:00Z", "2027-01-15T03:00:00.000Z"),
        ("2027-01-15T09:00[Europe/Paris]", "2027-01-15T08:00:00.000Z"),
        ("2027-03-14 02:30", "2027-03-14T07:30:00.000Z"),
    ] {
        assert_eq!(parse(text, Some(&new_york), NOW).unwrap().to_string(), utc, "{text}");
    }
    for name in ["", "Paris", "Etc/Unknown", "../../etc/passwd", "UTC\0"] {
        assert_eq!(zone(name), Err(WhenError::UnknownZone), "{name}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    use WhenError::*;
    for (texts, error) in [
        (
            &[
                "",
                "tomorrow",
                "01/02/2027 10:00",
                "Thu, 15 Jan 2027 08:00:00 GMT",
                "15 Jan 27 08:00 GMT",
                "2027-01-15 08:00 (CET)",
                "2027-01-15 08:00 +0100 +0200",
                "2027-02-30T00:00:00Z",
            ][..],
            Unreadable,
        ),
        (&["30m", "PT1H"], IsDuration),
        (&["2027-01-15"], DateOnly),
        (&["2027-01-15T08:00:00", "Fri Jan 15 08:00:00 2027"], NoOffset),
        (&["Fri Jan 15 16:00:00 CST 2027", "Fri, 15 Jan 2027 09:00:00 CET"], Abbreviation),
        (&["2027-01-15T08:00:00[Mars/Olympus]"], UnknownZone),
        (&["2027-01-15T08:00:00+05:00[Europe/Paris]"], OffsetConflict),
        (&["0", "1800", "-1800000000", "0001-01-01T00:00:00Z", "100000000000"], TooEarly),
        (&["9999-12-31T23:59:59Z", "99999999999", "1800000000000000", "1e400"], TooFar),
    ] {
        for text in texts {
            assert_eq!(read(text), Err(error), "{text}");
        }
    }
}

#[test]
fn the_range_is_from_2002_to_a_hundred_years_ahead() {
    assert_eq!(read("2002-01-01T00:00:00Z"), Ok(EARLIEST));
    assert_eq!(after(duration::MAX, NOW), Ok(NOW + duration::MAX));
    assert_eq!(after(Duration::MAX, NOW), Err(WhenError::TooFar));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_spelling_is_read_as_an_earlier_instant(
        seconds in 1_100_000_000..4_000_000_000_i64,
        nanoseconds in 0..1_000_000_000_i32,
        offset_minutes in -900..900_i32,
    ) {
        let expected = Ok(Time(seconds * 1000 + (i64::from(nanoseconds) + 999_999) / 1_000_000));
        let offset = jiff::tz::Offset::from_seconds(offset_minutes * 60).unwrap();
        let text = Timestamp::new(seconds, nanoseconds).unwrap().display_with_offset(offset);
        prop_assert_eq!(read(&text.to_string()), expected);
        prop_assert_eq!(read(&format!("{seconds}.{nanoseconds:09}")), expected);
    }

    #[test]
    fn every_printed_form_of_an_instant_reads_back(
        seconds in 1_100_000_000..4_000_000_000_i64,
        quarter_hours in -48..56_i32,
        format in proptest::sample::select(&[
            "%F %T %z %z m=+0.1",
            "%a %b %e %T GMT%:z %Y",
            "%a %b %d %Y %T GMT%z (A Long Name)",
            "%a, %-d %b %Y %T %z",
            "%A, %B %-d, %Y %-I:%M:%S %p %:z",
            "%a, %d %b %Y %T.000000000 ABC %:z",
        ]),
    ) {
        let offset = jiff::tz::Offset::from_seconds(quarter_hours * 900).unwrap();
        let local = Timestamp::from_second(seconds).unwrap().to_zoned_datetime(offset.to_time_zone());
        prop_assert_eq!(read(&local.strftime(format).to_string()), Ok(Time(seconds * 1000)));
    }

    #[test]
    fn any_words_are_refused_or_in_range(
        text in r"((Fri,?|Jan|15|2027|[0-9]{4}-01-15|[0-9]{1,2}:[0-6]0(:[0-6]0)?(Z|-05)?|PM|UTC|EST|(GMT)?[-+][0-9:]{0,5}|Asia/Tokyo|/Date\([0-9]{0,22}\)/|\PC{0,2}) ){1,7}"
    ) {
        let time = parse(&text, Some(&TimeZone::UTC), NOW).ok();
        prop_assert!(time.is_none_or(|time| (EARLIEST..=NOW + duration::MAX).contains(&time)));
    }

    #[test]
    fn any_text_is_refused_or_in_range(
        text in r"[-+]?[0-9]{4,6}-[01][0-9]-[0-3][0-9][T é]([0-2][0-9]:?){0,3}([.,][0-9é]{0,12})? ?(Z|UTC|[-+][0-9:]{0,5})?(\[[A-Za-z/]{0,5}\])?"
    ) {
        let time = parse(&text, Some(&TimeZone::UTC), NOW).ok();
        prop_assert!(time.is_none_or(|time| (EARLIEST..=NOW + duration::MAX).contains(&time)));
    }
}
