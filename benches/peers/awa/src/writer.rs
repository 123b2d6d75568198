//! Stores jobs through Awa's bulk calls. Requests that arrive together share a commit, as BullMQ's
//! share a pipeline, and none is answered before that commit.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Error, Result};
use awa::model::unique::compute_unique_key;
use awa::{InsertParams, JobArgs, QueueStorage, UniqueOpts};
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};

use crate::webhook::Webhook;

const LARGEST_GROUP: usize = 1000;
/// A job holds its key while it is scheduled, available, running or retryable.
const UNFINISHED: u8 = 0b1_0111;

pub struct Writer {
    store: Arc<Store>,
    /// Each commits one group at a time. A key always takes the same, which orders its writes.
    lanes: Vec<mpsc::UnboundedSender<Request>>,
    turn: AtomicUsize,
}

enum Write {
    Create(InsertParams),
    Set { key: i64, job: Option<InsertParams> },
}

type Request = (Write, oneshot::Sender<Result<(), String>>);

impl Writer {
    pub fn start(pool: PgPool, queue: Arc<QueueStorage>, lanes: usize) -> Self {
        let store = Arc::new(Store { pool, queue });
        let lane = |_| {
            let (sender, requests) = mpsc::unbounded_channel();
            tokio::spawn(store.clone().serve(requests));
            sender
        };
        Self { lanes: (0..lanes).map(lane).collect(), store, turn: AtomicUsize::new(0) }
    }

    pub async fn create(&self, job: InsertParams) -> Result<()> {
        self.submit(self.turn.fetch_add(1, Ordering::Relaxed), Write::Create(job)).await
    }

    pub async fn create_batch(&self, jobs: &[InsertParams]) -> Result<()> {
        self.store.insert(jobs).await
    }

    /// Cancels the job that has this key, and stores `job` in its place.
    pub async fn set(&self, key: &str, job: Option<InsertParams>) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let digest = hasher.finish();
        self.submit(digest as usize, Write::Set { key: digest.cast_signed(), job }).await
    }

    async fn submit(&self, lane: usize, write: Write) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.lanes[lane % self.lanes.len()].send((write, reply))?;
        outcome.await?.map_err(Error::msg)
    }
}

struct Store {
    pool: PgPool,
    queue: Arc<QueueStorage>,
}

impl Store {
    async fn serve(self: Arc<Self>, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut group = Vec::new();
        while requests.recv_many(&mut group, LARGEST_GROUP).await > 0 {
            let (writes, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
            let outcome = self.write(writes).await.map_err(|error| error.to_string());
            replies.into_iter().for_each(|reply| drop(reply.send(outcome.clone())));
        }
    }

    /// Awa cannot replace a job, and each of its bulk calls commits by itself. A crash between the
    /// two would leave a key with no job, which is a liberty that the other systems do not take.
    async fn write(&self, writes: Vec<Write>) -> Result<()> {
        let (mut jobs, mut keyed) = (Vec::new(), HashMap::new());
        for write in writes {
            match write {
                Write::Create(job) => jobs.push(job),
                Write::Set { key, job } => drop(keyed.insert(key, job)),
            }
        }
        if !keyed.is_empty() {
            self.cancel(keyed.keys().map(|&key| unique_key(key)).collect()).await?;
        }
        jobs.extend(keyed.into_iter().filter_map(|(key, job)| Some(with_key(job?, key))));
        self.insert(&jobs).await
    }

    /// For many keys, Awa's manual recommends this table over `cancel_by_unique_key`.
    async fn cancel(&self, keys: Vec<Vec<u8>>) -> Result<()> {
        // With the limit, each key is looked up in the index, however small the table once was.
        let holders = "SELECT job_id FROM unnest($1::bytea[]) AS wanted, LATERAL \
            (SELECT job_id FROM awa.job_unique_claims WHERE unique_key = wanted LIMIT 1) AS held";
        let ids: Vec<i64> = sqlx::query_scalar(holders).bind(keys).fetch_all(&self.pool).await?;
        self.queue.cancel_jobs_by_ids(&self.pool, &ids).await?;
        Ok(())
    }

    async fn insert(&self, jobs: &[InsertParams]) -> Result<()> {
        self.queue.enqueue_params_copy(&self.pool, jobs).await?;
        Ok(())
    }
}

/// Besides a job's kind, queue and whole payload, only a period's number can make it unique.
fn with_key(mut job: InsertParams, key: i64) -> InsertParams {
    let by_period = Some(key);
    job.opts.unique =
        Some(UniqueOpts { by_queue: false, by_args: false, by_period, states: UNFINISHED });
    job
}

fn unique_key(key: i64) -> Vec<u8> {
    compute_unique_key(Webhook::kind(), None, None, Some(key))
}
