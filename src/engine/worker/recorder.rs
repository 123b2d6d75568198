//! Writes outcomes in batches, and keeps them until the store has taken them.
//!
//! A batch holds many tenants' outcomes, so it waits for no lock: a frozen node may have it. The few
//! outcomes that meet a lock go on to a second stage, which waits.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;

use super::events::WorkerHandle;
use super::leases::{Lease, Leases};
use crate::engine::queue::Report;
use crate::engine::{Engine, Error, logged};
use crate::model::id::JobId;
use crate::model::ticket::WakeUp;

const QUEUE: usize = 2048;
const BATCH: usize = 512;
/// Bounds the jobs that one transaction makes, in slots of a payload's weight.
const MADE_SLOTS: usize = 1024;
/// At a low rate most of a transaction's cost is fixed, so outcomes wait this long for company.
const LINGER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(200);

pub struct Entry {
    pub report: Report,
    /// It is renewed until the outcome is stored.
    pub _lease: Arc<Lease>,
    /// The lane that can go on once this is stored.
    pub then_wake: Option<WakeUp>,
    /// The memory of a large response, which its notice holds until it is stored.
    pub _room: Option<OwnedSemaphorePermit>,
}

/// The recorder outlives the worker at a shutdown: it ends when every sender has gone.
pub fn start(engine: &Engine, worker: WorkerHandle, leases: Arc<Leases>) -> mpsc::Sender<Entry> {
    let ((sender, entries), (aside, contended)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    let own = engine.clone();
    engine.0.tasks.running.spawn(engine.vital("the recorder", async move {
        let first = Stage { engine: &own, worker: &worker, next: Some(aside) };
        let second = Stage { next: None, ..first };
        tokio::select! {
            _ = join(first.record(entries), second.record(contended)) => {}
            () = leases.keep_renewed(own.store()) => {}
        }
    }));
    sender
}

struct Stage<'a> {
    engine: &'a Engine,
    worker: &'a WorkerHandle,
    /// Where an outcome goes whose rows are locked. The last stage waits for them.
    next: Option<mpsc::Sender<Entry>>,
}

impl Stage<'_> {
    async fn record(self, mut entries: mpsc::Receiver<Entry>) {
        let mut batch = Vec::new();
        while entries.recv_many(&mut batch, BATCH).await > 0 {
            if self.next.is_some() && !self.engine.is_hurried() {
                let _ = timeout(LINGER, fill(&mut batch, &mut entries)).await;
            }
            let contended = self.settle_in_parts(&batch).await;
            for entry in batch.drain(..) {
                match &self.next {
                    Some(next) if contended.contains(&entry.report.outcome.job) => {
                        let _ = next.send(entry).await;
                    }
                    _ => entry.then_wake.into_iter().for_each(|lane| self.worker.wake(lane)),
                }
            }
        }
    }

    /// Returns the jobs whose outcomes it has left for the next stage.
    async fn settle_in_parts(&self, mut rest: &[Entry]) -> HashSet<JobId> {
        let mut contended = HashSet::new();
        while !rest.is_empty() {
            let mut slots = 0;
            let is_full = |entry: &Entry| {
                slots += entry.report.weight();
                slots >= MADE_SLOTS
            };
            let part;
            (part, rest) =
                rest.split_at(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            match self.settle(part).await {
                Some(left_out) => contended.extend(left_out),
                // One bad row must not have the others delivered again.
                None => {
                    for entry in part.chunks(1) {
                        contended.extend(self.settle(entry).await.unwrap_or_default());
                    }
                }
            }
        }
        contended
    }

    async fn settle(&self, entries: &[Entry]) -> Option<HashSet<JobId>> {
        loop {
            let reports = entries.iter().map(|entry| entry.report.clone()).collect();
            let settled = match self.next {
                Some(_) => self.engine.settle_at_once(reports).await,
                None => self.engine.settle(reports).await.map(|()| HashSet::new()),
            };
            match settled {
                Err(Error::Unavailable(_)) => tokio::time::sleep(RETRY).await,
                result => return logged("storing outcomes", result),
            }
        }
    }
}

/// Ends when the batch is full, or holds an outcome for which a lane is waiting.
async fn fill(batch: &mut Vec<Entry>, entries: &mut mpsc::Receiver<Entry>) {
    let mut fresh = batch.len();
    while fresh > 0 && batch.iter().rev().take(fresh).all(|entry| entry.then_wake.is_none()) {
        let room = BATCH - batch.len();
        fresh = entries.recv_many(batch, room).await;
    }
}
