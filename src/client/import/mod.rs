//! `duehook import`: a job for each row of a file.
//!
//! One thread [`read`]s [`row`]s and turns them into [`batch`]es of [`job`]s, while the batches
//! before are sent. Every job has a key and is sent with `if_new`, so a second run adds only what
//! the first did not.

mod batch;
mod cells;
mod columns;
mod dates;
mod job;
mod originals;
mod read;
mod report;
mod row;
#[cfg(test)]
mod tests;
mod upload;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::sync::mpsc;

use self::batch::{Batch, Batches, PastDue};
use self::columns::Columns;
use self::job::{Defaults, JobMaker};
use self::read::Reading;
use self::report::Report;
use self::upload::Uploader;
use super::connection::Connection;
use super::failure::Failure;
use super::fields::{cannot_read, open};
use crate::model::time::Time;

#[derive(Args)]
pub struct Import {
    /// CSV, JSON, or what a database's shell prints. - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Check every row and show the first jobs. It needs no server
    #[arg(long)]
    dry_run: bool,
    /// Leave out rows whose time has passed, which are otherwise bad rows
    #[arg(long)]
    skip_past_due: bool,
    /// Send rows whose time has passed at once
    #[arg(long, conflicts_with = "skip_past_due")]
    send_past_due: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    defaults: Box<Defaults>,
}

impl Import {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        ensure!(
            self.file != *"-" || !io::stdin().is_terminal(),
            Failure::input("name a file to import, or pipe one in")
        );
        let source = open(&self.file).map_err(|error| cannot_read(&self.file, &error))?;
        let uploader = match self.dry_run {
            true => None,
            false => Some(Uploader::new(connection.as_tenant().await?.api)),
        };
        let mut report = Report::new(&self.file, self.dry_run, connection.json);
        let source = report.watching(source);
        let (sender, batches) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking(move || self.read(source, &sender));
        let taken = match uploader {
            Some(uploader) => uploader.run(batches, &mut report).await,
            None => check(batches, &mut report).await,
        };
        let outcome = match taken {
            Ok(()) => reader.await?,
            // The reader may be waiting for input, and is left behind.
            Err(error) => Err(error),
        };
        report.finish(outcome)
    }

    fn read(self, source: impl io::Read, to: &mpsc::Sender<Batch>) -> Result<()> {
        let maker = JobMaker::new(*self.defaults, now())?;
        let failure = |error: anyhow::Error| match error.downcast_ref() {
            Some(error) => cannot_read(&self.file, error).into(),
            None => error,
        };
        let columns = self.columns.requiring(maker.required_fields());
        let mut notes = Vec::new();
        let rows = self.reading.rows(source, columns, &mut notes);
        let past_due = match (self.skip_past_due, self.send_past_due) {
            (true, _) => PastDue::Skip,
            (_, true) => PastDue::Send,
            _ => PastDue::Refuse,
        };
        let mut batches = Batches::new(rows.map_err(failure)?, maker, past_due);
        while let Some(mut batch) = batches.next().map_err(failure)? {
            batch.notes.append(&mut notes);
            to.blocking_send(batch).ok().context("the import has stopped")?;
        }
        Ok(())
    }
}

async fn check(mut batches: mpsc::Receiver<Batch>, report: &mut Report) -> Result<()> {
    while let Some(mut batch) = batches.recv().await {
        let accepted = batch.check(now());
        report.add(batch, accepted)?;
    }
    Ok(())
}

fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}
