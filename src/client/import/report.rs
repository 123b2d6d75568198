//! Tells how an import is going, which rows are bad, and how it ended.
//!
//! Failures to print are ignored: a closed pipe must not end an import halfway.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;

use super::batch::{Accepted, Batch};
use super::row::{BadRow, Doubt};
use crate::client::entries::Entries;
use crate::client::failure::Failure;
use crate::client::output::{counted, json_line, note, say, table, warn};
use crate::client::printable::printable;

const BAD_ROWS_SHOWN: u64 = 100;
const JOBS_PREVIEWED: usize = 10;
const PREVIEW: [&str; 10] =
    ["key", "run_at", "delay", "method", "url", "json", "body", "body_base64", "tags", "flow"];

pub struct Report {
    progress: ProgressBar,
    json: bool,
    totals: Totals,
    preview: Vec<Entries>,
    /// The first doubt of each kind, and how many more there were.
    doubts: Vec<(Doubt, u64)>,
}

#[derive(Default, Serialize)]
struct Totals {
    dry_run: bool,
    rows: u64,
    created: u64,
    past_due: u64,
    existing: u64,
    skipped_past_due: u64,
    bad: u64,
}

impl Report {
    pub fn new(file: &Path, dry_run: bool, json: bool) -> Self {
        let size = file.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        let (progress, template) = match size {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {percent}%, {msg}, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {msg}"),
        };
        let style = ProgressStyle::with_template(template);
        progress.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        progress.set_message("0 rows");
        Self {
            progress,
            json,
            totals: Totals { dry_run, ..Totals::default() },
            preview: Vec::new(),
            doubts: Vec::new(),
        }
    }

    /// The bar follows what is read from `source`. It shows only on a terminal.
    pub fn watching<R: Read>(&self, source: R) -> impl Read + use<R> {
        self.progress.wrap_read(source)
    }

    pub fn add(&mut self, mut batch: Batch, accepted: Accepted) -> Result<()> {
        batch.notes.iter().for_each(|text| self.progress.suspend(|| note(text)));
        batch.bad.sort_by_key(|bad| bad.place);
        batch.doubts.into_iter().for_each(|doubt| self.add_doubt(doubt));
        batch.bad.iter().try_for_each(|bad| self.add_bad(bad))?;
        let totals = &mut self.totals;
        totals.created += accepted.created;
        totals.past_due += accepted.past_due;
        totals.existing += accepted.existing + batch.originals;
        totals.skipped_past_due += batch.skipped;
        totals.rows = totals.created + totals.existing + totals.skipped_past_due + totals.bad;
        self.progress.set_message(counted(totals.rows, "row"));
        if totals.dry_run {
            for item in batch.items.iter().take(JOBS_PREVIEWED - self.preview.len()) {
                self.preview.push(serde_json::from_str(item.job.get())?);
            }
        }
        Ok(())
    }

    fn add_doubt(&mut self, doubt: Doubt) {
        match self.doubts.iter_mut().find(|(first, _)| first.advice == doubt.advice) {
            Some((_, more)) => *more += 1,
            None => {
                self.progress.suspend(|| warn(&doubt.to_string()));
                self.doubts.push((doubt, 0));
            }
        }
    }

    fn add_bad(&mut self, bad: &BadRow) -> Result<()> {
        self.totals.bad += 1;
        if self.json {
            let line = json_line(bad)?;
            self.progress.suspend(|| say(line));
        } else if self.totals.bad <= BAD_ROWS_SHOWN {
            let error = printable(&bad.error);
            self.progress.suspend(|| note(format_args!("{}: {error}", bad.place)));
        }
        Ok(())
    }

    pub fn finish(self, outcome: Result<()>) -> Result<()> {
        self.progress.finish_and_clear();
        if self.totals.rows == 0 && outcome.is_err() {
            return outcome;
        }
        if self.json {
            say(json_line(&self.totals)?);
        } else {
            self.summarise();
        }
        self.warn();
        outcome.context("stopped before the end of the file (it is safe to run this again)")?;
        ensure!(self.totals.bad == 0, Failure::BadRows);
        Ok(())
    }

    fn summarise(&self) {
        let Totals { dry_run, rows, created, existing, skipped_past_due, bad, .. } = self.totals;
        if bad > BAD_ROWS_SHOWN {
            note(format_args!(
                "… and {} more. --json lists every one.",
                HumanCount(bad - BAD_ROWS_SHOWN)
            ));
        }
        if !self.preview.is_empty() {
            let is_used = |field: &&str| self.preview.iter().any(|job| job.get(field).is_some());
            let fields: Vec<_> = PREVIEW.into_iter().filter(is_used).collect();
            say(format_args!("{}\n", table(&fields, &self.preview)));
        }
        let others = [
            (existing, "already there"),
            (skipped_past_due, "past due and left out"),
            (bad, "bad"),
        ];
        let others = others.into_iter().filter(|(count, _)| *count > 0);
        let others: String =
            others.map(|(count, what)| format!(", {} {what}", HumanCount(count))).collect();
        let (good, end) = if dry_run { ("good", " Nothing was sent.") } else { ("created", "") };
        say(format_args!(
            "Read {}: {} {good}{others}.{end}",
            counted(rows, "row"),
            HumanCount(created)
        ));
    }

    fn warn(&self) {
        for (first, more) in self.doubts.iter().filter(|(_, more)| *more > 0) {
            let (cells, column) = (counted(*more, "later cell"), &first.column);
            warn(&format!("what was said of {column} in {} is true of {cells} too.", first.place));
        }
        if !self.doubts.is_empty() && !self.totals.dry_run && self.totals.created > 0 {
            note(
                "If a cell was misread, purge its job before you import again: a job is never replaced.",
            );
        }
        let jobs = counted(self.totals.past_due, "job");
        match (self.totals.past_due, self.totals.dry_run) {
            (0, _) => {}
            (_, true) => note(format_args!(
                "warning: {jobs} would be sent at once, being past due. Pace them with --flow."
            )),
            (_, false) => note(format_args!("warning: {jobs} fell due at once, being past due.")),
        }
    }
}
