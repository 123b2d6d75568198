//! The scheduler that a team would build for itself on Awa, behind the same routes as `peer.js`.
//! It installs no OpenTelemetry provider and no subscriber, so Awa's metrics and traces are off.
//!
//! usage: awa-peer PORT DATABASE_URL

mod promoter;
mod routes;
mod webhook;
mod writer;

use std::env;
use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use awa::{Client, JobError, JobResult, JobState, QueueConfig, QueueStorage, QueueStorageConfig};
use axum::serve::ListenerExt;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use promoter::Promoter;
use webhook::{Sender, Webhook};
use writer::Writer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const QUEUE: &str = "hooks";
/// For Awa's own promotion, and the statistics that only its dashboard and metrics read.
const RARELY: Duration = Duration::from_secs(86_400);
const RETRIES_EVERY: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let (port, url) =
        arguments.next().zip(arguments.next()).context("usage: awa-peer PORT DATABASE_URL")?;
    let pool = PgPoolOptions::new()
        .max_connections(setting("POOL")?.into())
        .test_before_acquire(false)
        .connect(&url)
        .await?;
    awa::migrations::run(&pool).await?;
    // The fewest partitions that Awa allows, which only a schema other than its default may have.
    let storage = QueueStorageConfig {
        schema: "hooks".to_owned(),
        queue_slot_count: 4,
        lease_slot_count: 2,
        claim_slot_count: 2,
        queue_stripe_count: setting("STRIPES")?.into(),
        ..QueueStorageConfig::default()
    };
    let store = Arc::new(QueueStorage::new(storage.clone())?);
    store.install(&pool).await?;
    let worker = worker(pool.clone(), storage)?;
    worker.start().await?;

    let (mut promoters, batch) = (JoinSet::new(), setting("PROMOTE_BATCH")?);
    let due = (JobState::Scheduled, milliseconds("PROMOTE_MS")?);
    let retries = (JobState::Retryable, RETRIES_EVERY);
    for (state, every) in repeat_n(due, setting("PROMOTERS")?.into()).chain([retries]) {
        let (pool, queue) = (pool.clone(), store.clone());
        promoters.spawn(Promoter { pool, queue, state, every, batch }.run());
    }

    let writer = Writer::start(pool, store, setting("WRITERS")?.into());
    let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        served = axum::serve(listener, routes::router(writer)) => Ok(served?),
        Some(promoted) = promoters.join_next() => Ok(promoted??),
    }
}

fn worker(pool: PgPool, storage: QueueStorageConfig) -> Result<Client> {
    let queue = QueueConfig {
        max_workers: setting("CONCURRENCY")?.into(),
        claimers: setting("CLAIMERS")?,
        claim_batch_size: setting("CLAIM_BATCH")?.into(),
        poll_interval: milliseconds("POLL_MS")?,
        // Without a deadline, a batch of claims is one row. The request has its own timeout.
        deadline_duration: Duration::ZERO,
        priority_aging_interval: Duration::ZERO,
        ..QueueConfig::default()
    };
    let (sender, rotation) = (Arc::new(Sender::new()?), milliseconds("ROTATE_MS")?);
    let builder = Client::builder(pool)
        .queue(QUEUE, queue)
        .queue_storage(storage, rotation, rotation)
        .promote_interval(RARELY)
        .queue_stats_interval(RARELY)
        .runtime_snapshot_interval(RARELY)
        .register(move |webhook: Webhook, _| {
            let sender = sender.clone();
            async move {
                sender.deliver(webhook).await.map_err(JobError::retryable_msg)?;
                Ok(JobResult::Completed)
            }
        });
    Ok(builder.build()?)
}

/// The harness sets each to what suits the workload.
fn setting(name: &str) -> Result<u16> {
    let value = env::var(format!("PEER_{name}")).ok().and_then(|text| text.parse().ok());
    value.filter(|&n| n > 0).with_context(|| format!("set PEER_{name} to a number from 1 to 65535"))
}

fn milliseconds(name: &str) -> Result<Duration> {
    Ok(Duration::from_millis(setting(name)?.into()))
}
