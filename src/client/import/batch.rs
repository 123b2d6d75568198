//! Gathers rows into batches of bounded size.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::job::{Job, JobMaker};
use super::read::Rows;
use super::read::lines::{Flaw, MAX_ROW_BYTES};
use super::row::{BadRow, Doubt, Place, Row, TwoReadings};
use crate::client::failure::Failure;
use crate::client::fields::JobFields;
use crate::client::printable::quoted;
use crate::model::http_url::AnyAddress;
use crate::model::id::JobId;
use crate::model::redact;
use crate::model::time::Time;
use crate::wire::{NewJob, read_fields};

const MAX_ROWS: usize = 1000;
/// Below the 1 MiB at which many reverse proxies refuse a request.
const FULL_AT_BYTES: usize = 512 * 1024;
const PAST_DUE: &str = "its time has passed: send such rows at once with --send-past-due, or leave \
                        them out with --skip-past-due";

#[derive(Default)]
pub struct Batch {
    pub items: Vec<Item>,
    /// Where each of their keys stands.
    pub keys: HashMap<String, Place>,
    pub bad: Vec<BadRow>,
    pub doubts: Vec<Doubt>,
    /// About the file as a whole.
    pub notes: Vec<String>,
    /// Rows that were left out because they are past due.
    pub skipped: u64,
    /// Rows that were left out because the tenant has the jobs from which they were exported.
    pub originals: u64,
}

pub struct Item {
    pub place: Place,
    /// As it goes to the server.
    pub job: Box<RawValue>,
    pub has_own_key: bool,
    pub is_past_due: bool,
    /// An export gives a job that has no key its id as one.
    pub exported_id: Option<JobId>,
}

/// What to do with a row whose time has passed.
#[derive(Clone, Copy, PartialEq)]
pub enum PastDue {
    Refuse,
    Skip,
    Send,
}

/// What became of a batch's good rows.
#[derive(Default)]
pub struct Accepted {
    pub created: u64,
    /// Of those created.
    pub past_due: u64,
    pub existing: u64,
}

impl Accepted {
    pub fn add_created(&mut self, item: &Item) {
        self.created += 1;
        self.past_due += u64::from(item.is_past_due);
    }
}

impl Batch {
    /// Applies the API's own checks, as far as they need no server.
    pub fn check(&mut self, now: Time) -> Accepted {
        let mut accepted = Accepted::default();
        self.items.retain(|item| {
            let job = read_fields::<NewJob>(item.job.get());
            let checked = job.and_then(|job| job.into_draft(&AnyAddress, now));
            match &checked {
                Ok(_) => accepted.add_created(item),
                Err(invalid) => self.bad.push(item.refused(&invalid.pointer, &invalid.detail)),
            }
            checked.is_ok()
        });
        accepted
    }
}

impl Item {
    /// `pointer` is that of a field within the job.
    pub fn refused(&self, pointer: &str, detail: &str) -> BadRow {
        let field = pointer.trim_start_matches('/').replace('/', ".");
        let may_be_secret = field.starts_with("headers") || field.starts_with("body");
        let value = self.value(pointer).filter(|_| !may_be_secret);
        let value = value.map(|text| format!(" {}", quoted(&redact::url(&text))));
        let is_redacted_header = self.value(pointer).is_some_and(|value| value == redact::MARK);
        let advice = if is_redacted_header { ", here or with --header 'Name: value'" } else { "" };
        BadRow::new(
            self.place,
            format_args!("{field}{}: {detail}{advice}", value.unwrap_or_default()),
        )
    }

    pub fn repeats(&self, earlier: &str) -> BadRow {
        let error = match self.value("/key").filter(|_| self.has_own_key) {
            Some(key) => format!("key {} is also in {earlier}: keep one of the two", quoted(&key)),
            None => format!("is the same as {earlier}: remove it, or give each a key"),
        };
        BadRow::new(self.place, error)
    }

    fn value(&self, pointer: &str) -> Option<String> {
        let job: Value = serde_json::from_str(self.job.get()).ok()?;
        job.pointer(pointer)?.as_str().map(str::to_owned)
    }
}

pub struct Batches<'a> {
    rows: Rows<'a>,
    maker: JobMaker,
    past_due: PastDue,
    /// Waits until the rows before it have been handed on.
    failure: Option<anyhow::Error>,
}

impl<'a> Batches<'a> {
    pub fn new(rows: Rows<'a>, maker: JobMaker, past_due: PastDue) -> Self {
        Self { rows, maker, past_due, failure: None }
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        let mut batch = Batch::default();
        let (mut rows, mut bytes) = (0, 0);
        while rows < MAX_ROWS && bytes < FULL_AT_BYTES && self.failure.is_none() {
            let row = match self.rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => break,
                // The rows before it go too, so that a short file is refused whole.
                Err(error) if error.is::<TwoReadings>() => {
                    return Err(Failure::input(error).into());
                }
                Err(error) => {
                    self.failure = Some(error);
                    break;
                }
            };
            rows += 1;
            let item = row.and_then(|mut row| {
                let item = self.item(&mut row);
                batch.doubts.append(&mut row.doubts);
                item
            });
            match item {
                Err(bad) => batch.bad.push(bad),
                Ok((_, item)) if item.is_past_due && self.past_due == PastDue::Skip => {
                    batch.skipped += 1
                }
                Ok((_, item)) if item.is_past_due && self.past_due == PastDue::Refuse => {
                    batch.bad.push(BadRow::new(item.place, PAST_DUE));
                }
                Ok((key, item)) => match *batch.keys.entry(key).or_insert(item.place) {
                    first if first < item.place => batch.bad.push(item.repeats(&first.to_string())),
                    _ => {
                        bytes += item.job.get().len();
                        batch.items.push(item);
                    }
                },
            }
        }
        if rows > 0 { Ok(Some(batch)) } else { self.failure.take().map_or(Ok(None), Err) }
    }

    fn item(&mut self, row: &mut Row) -> Result<(String, Item), BadRow> {
        #[derive(Serialize)]
        struct IfNew<'a> {
            #[serde(flatten)]
            fields: &'a JobFields,
            if_new: bool,
        }

        let place = row.place;
        let Job { fields, has_own_key, is_past_due } =
            self.maker.make(row).map_err(|error| BadRow::new(place, error))?;
        let job = to_raw_value(&IfNew { fields: &fields, if_new: true });
        let job = job.map_err(|error| BadRow::new(place, error))?;
        if job.get().len() > MAX_ROW_BYTES {
            return Err(BadRow::new(place, Flaw::TooLong));
        }
        let key = fields.text("key").unwrap_or_default().to_owned();
        let exported_id = key.parse().ok();
        Ok((key, Item { place, job, has_own_key, is_past_due, exported_id }))
    }
}
