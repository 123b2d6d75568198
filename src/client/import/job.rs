//! Makes a job of a row and the command's flags.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use clap::Args;
use serde_json::value::{RawValue, to_raw_value};

use super::cells::{boolean, headers, object, payload_value, tags};
use super::columns::Requirement;
use super::dates::Dates;
use super::read::delimited::Splitter;
use super::read::format::Format;
use super::row::{Cell, Doubt, Row};
use crate::client::entries::Entries;
use crate::client::failure::Failure;
use crate::client::fields::{Delivery, JobFields};
use crate::client::printable::quoted;
use crate::model::time::Time;
use crate::model::{duration, http_url, redact, when};

const DERIVED_KEY_BYTES: usize = 18;
const URL_ADVICE: &str =
    "give every row one with --url, or name its column with --column url=COLUMN or to=COLUMN";
const TIME_ADVICE: &str =
    "name its column with --column run_at=COLUMN, or give such rows a --delay (0 is now)";
const REWRITTEN_KEY: &str = "looks like an id that a spreadsheet has rewritten. Keys are taken as \
    they stand: if it is one, export that column as text.";

#[derive(Args)]
#[command(next_help_heading = "Jobs")]
pub struct Defaults {
    /// The URL of rows that have none
    #[arg(long)]
    url: Option<String>,
    /// When rows that have no time are due, such as 30m. Without it they are refused
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    delay: Option<Duration>,
    /// Put this before each key, so that ids from two tables do not clash
    #[arg(long, value_name = "TEXT")]
    key_prefix: Option<String>,
    /// Read the columns marked :number as in 1.234,50
    #[arg(long)]
    decimal_comma: bool,
    #[command(flatten)]
    dates: Dates,
    #[command(flatten)]
    delivery: Delivery,
}

pub struct Job {
    pub fields: JobFields,
    pub has_own_key: bool,
    pub is_past_due: bool,
}

pub struct JobMaker {
    /// For what a row leaves unset.
    defaults: JobFields,
    key_prefix: String,
    dates: Dates,
    now: Time,
    has_decimal_comma: bool,
    commas: Splitter,
}

impl JobMaker {
    pub fn new(flags: Defaults, now: Time) -> Result<Self, Failure> {
        if let Some(Err(error)) = flags.url.as_deref().map(http_url::url) {
            return Err(Failure::input(format_args!("--url {error}")));
        }
        let defaults = JobFields {
            url: flags.url.unwrap_or_default(),
            delay: flags.delay.map(duration::display),
            ..flags.delivery.into_fields()?
        };
        let key_prefix = flags.key_prefix.unwrap_or_default();
        let (has_decimal_comma, commas) = (flags.decimal_comma, Splitter::new(',', Format::Csv));
        Ok(Self { defaults, key_prefix, dates: flags.dates, now, has_decimal_comma, commas })
    }

    pub fn required_fields(&self) -> Vec<Requirement> {
        let url = Requirement { fields: &["url", "to"], advice: URL_ADVICE };
        let time = Requirement { fields: &["run_at", "delay"], advice: TIME_ADVICE };
        let (has_url, has_time) = (
            !self.defaults.url.is_empty() || self.defaults.to.is_some(),
            self.defaults.delay.is_some(),
        );
        (!has_url).then_some(url).into_iter().chain((!has_time).then_some(time)).collect()
    }

    pub fn make(&mut self, row: &mut Row) -> Result<Job, String> {
        let zone = row.parse("timezone", |name| when::zone(name.trim()).map_err(refused))?;
        let reading = row.parse("run_at", |text| self.dates.read(text, zone.as_ref(), self.now))?;
        let run_at = reading.map(|reading| reading.time);
        // `--timezone` is meant only for the rows that have no offset.
        let doubt = reading.and_then(|it| it.doubt).filter(|it| *it != when::Doubt::ZoneUnused);
        row.doubts.extend(doubt.map(|doubt| {
            let advice = format!("is in doubt: {doubt}.").into();
            Doubt { place: row.place, column: "run_at".to_owned(), advice }
        }));
        let mut fields =
            JobFields { run_at: run_at.map(|time| time.to_string()), ..self.own_fields(row)? };
        if fields.url.is_empty() && fields.to.is_none() {
            (fields.url, fields.to) = (self.defaults.url.clone(), self.defaults.to.clone());
        }
        if fields.url.is_empty() && fields.to.is_none() {
            return Err("has no url: fill it in, or give such rows a --url".to_owned());
        }
        let has_own_key = fields.key.is_some();
        let key = fields.key.take().map_or_else(|| derived_key(&fields), Ok)?;
        if is_rewritten(&key) {
            let column = format!("key {}", quoted(&key));
            row.doubts.push(Doubt { place: row.place, column, advice: REWRITTEN_KEY.into() });
        }
        fields.key = Some(format!("{}{key}", self.key_prefix));
        self.fill_in(&mut fields);
        if fields.run_at.is_none() && fields.delay.is_none() {
            return Err(
                "has no time: fill it in, or give such rows a --delay (0 is now)".to_owned()
            );
        }
        Ok(Job { fields, has_own_key, is_past_due: run_at.is_some_and(|time| time < self.now) })
    }

    fn fill_in(&self, job: &mut JobFields) {
        let defaults = &self.defaults;
        if job.run_at.is_none() && job.delay.is_none() {
            job.delay.clone_from(&defaults.delay);
        }
        for (own, default) in [
            (&mut job.method, &defaults.method),
            (&mut job.timeout, &defaults.timeout),
            (&mut job.max_lateness, &defaults.max_lateness),
            (&mut job.on_failure, &defaults.on_failure),
            (&mut job.flow, &defaults.flow),
            (&mut job.flow_key, &defaults.flow_key),
            (&mut job.on_success, &defaults.on_success),
            (&mut job.ack_within, &defaults.ack_within),
            (&mut job.outage_grace, &defaults.outage_grace),
        ] {
            *own = own.take().or_else(|| default.clone());
        }
        job.path = job.path.take().or_else(|| defaults.path.clone().filter(|_| job.to.is_some()));
        for (name, value) in &defaults.headers {
            if job.headers.get(name).is_none_or(|own| own == redact::MARK) {
                job.headers.insert(name.clone(), value.clone());
            }
        }
        for (name, value) in &defaults.retry {
            job.retry.entry(name).or_insert_with(|| value.clone());
        }
        job.jwt = job.jwt.or(defaults.jwt);
        job.tags.extend_from_slice(&defaults.tags);
    }

    /// Every field but `run_at`, as the row gives it.
    fn own_fields(&mut self, row: &Row) -> Result<JobFields, String> {
        let text = |field| row.text(field).map(Cow::into_owned);
        let span = |field| {
            row.parse(field, |text| duration::parse(text).map(duration::display).map_err(refused))
        };
        let (body, body_base64) = (text("body"), text("body_base64"));
        let json = self.json(row, body.is_none() && body_base64.is_none())?;
        Ok(JobFields {
            key: text("key"),
            run_at: None,
            delay: span("delay")?,
            url: text("url").unwrap_or_default(),
            method: text("method").map(|method| method.trim().to_ascii_uppercase()),
            headers: row.text("headers").map_or(Ok(BTreeMap::new()), |text| headers(&text))?,
            json,
            body,
            body_base64,
            timeout: span("timeout")?,
            retry: row.parse("retry", object)?.unwrap_or_default(),
            max_lateness: span("max_lateness")?,
            on_failure: text("on_failure"),
            jwt: row.parse("jwt", boolean)?,
            tags: row.parse("tags", |text| tags(text, &mut self.commas))?.unwrap_or_default(),
            flow: text("flow"),
            flow_key: text("flow_key"),
            to: text("to"),
            path: text("path"),
            on_success: text("on_success"),
            ack_within: span("ack_within")?,
            outage_grace: span("outage_grace")?,
        })
    }

    /// As in the API, a null is a payload only if there is no other.
    fn json(&self, row: &Row, has_no_body: bool) -> Result<Option<Box<RawValue>>, String> {
        let own = match row.cell("json") {
            Some(Cell::Json(json)) => Some(json.clone()),
            _ => row.parse("json", |text| {
                serde_json::from_str::<Box<RawValue>>(text).map_err(|error| {
                    format!("is not JSON ({error}): mend it, or send the column as body")
                })
            })?,
        };
        let is_lone = has_no_body && row.layout.payload.is_empty();
        let own = own.filter(|json| is_lone || json.get() != "null");
        match own {
            own if row.layout.payload.is_empty() => Ok(own),
            None if has_no_body => self.gathered_payload(row).map(Some),
            _ => Err("has a payload of its own beside --payload: drop one of the two".to_owned()),
        }
    }

    fn gathered_payload(&self, row: &Row) -> Result<Box<RawValue>, String> {
        let entries = row.layout.payload.iter().map(|(column, position)| {
            let cell = row.cells.get(*position).and_then(Option::as_ref);
            Ok((column.name.clone(), payload_value(cell, column, self.has_decimal_comma)?))
        });
        let entries = Entries(entries.collect::<Result<_, String>>()?);
        to_raw_value(&entries).map_err(|error| error.to_string())
    }
}

/// A digest of what the row says, so it is the same in every run, wherever the row stands. Keys
/// can be read back, so credentials stay out of it.
fn derived_key(row: &JobFields) -> Result<String, String> {
    let mut public = row.clone();
    public.url = redact::url(&row.url).into_owned();
    for url in [&mut public.on_failure, &mut public.on_success].into_iter().flatten() {
        *url = redact::url(url).into_owned();
    }
    public.headers.retain(|name, value| redact::header(name, value) != redact::MARK);
    let digest = digest(&SHA256, &serde_json::to_vec(&public).map_err(|error| error.to_string())?);
    let start = digest.as_ref().get(..DERIVED_KEY_BYTES).unwrap_or_default();
    Ok(format!("import-{}", BASE64_URL_SAFE_NO_PAD.encode(start)))
}

/// An application that cancels `1001` would miss the job `1001.0`. But any text may be a key.
fn is_rewritten(key: &str) -> bool {
    (key.ends_with(".0") || key.contains("E+") || key.contains("e+"))
        && key.replace(',', ".").parse::<f64>().is_ok()
}

fn refused(error: impl Display) -> String {
    format!("is refused: {error}")
}
