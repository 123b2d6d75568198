//! Writes outcomes in batches, and keeps them until the store has taken them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;

use super::events::WorkerHandle;
use super::leases::{Lease, Leases};
use crate::engine::queue::Report;
use crate::engine::{Engine, Error, logged};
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
    pub lease: Arc<Lease>,
    /// The lane that can go on once this is stored.
    pub then_wake: Option<WakeUp>,
    /// The memory of a large response, which its notice holds until it is stored.
    pub _room: Option<OwnedSemaphorePermit>,
}

/// The recorder outlives the worker at a shutdown: it ends when every sender has gone.
pub fn start(engine: &Engine, worker: WorkerHandle, leases: Arc<Leases>) -> mpsc::Sender<Entry> {
    let (sender, entries) = mpsc::channel(QUEUE);
    let own = engine.clone();
    engine.0.tasks.running.spawn(engine.vital("the recorder", async move {
        tokio::select! {
            () = record(&own, &worker, entries) => {}
            () = leases.keep_renewed(own.store()) => {}
        }
    }));
    sender
}

async fn record(engine: &Engine, worker: &WorkerHandle, mut entries: mpsc::Receiver<Entry>) {
    let mut batch = Vec::new();
    while entries.recv_many(&mut batch, BATCH).await > 0 {
        if !engine.is_hurried() {
            let _ = timeout(LINGER, fill(&mut batch, &mut entries)).await;
        }
        let (mut rest, mut slots) = (&batch[..], 0);
        while !rest.is_empty() {
            let is_full = |entry: &Entry| {
                slots += entry.report.weight();
                slots >= MADE_SLOTS
            };
            let part;
            (part, rest) =
                rest.split_at(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            slots = 0;
            if settle(engine, part).await.is_none() {
                // One bad row must not have the others delivered again.
                for entry in part.chunks(1) {
                    settle(engine, entry).await;
                }
            }
        }
        for Entry { lease, then_wake, .. } in batch.drain(..) {
            drop(lease);
            then_wake.into_iter().for_each(|lane| worker.wake(lane));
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

async fn settle(engine: &Engine, entries: &[Entry]) -> Option<()> {
    loop {
        match engine.settle(entries.iter().map(|entry| entry.report.clone()).collect()).await {
            Err(Error::Unavailable(_)) => tokio::time::sleep(RETRY).await,
            result => return logged("storing outcomes", result),
        }
    }
}
