//! Background work on the store, which the leading node does a small batch at a time.

mod dead_letters;
pub mod mending;
pub mod releasing;
mod retention;
mod segments;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Engine, Result, logged};
use crate::model::id::JobId;
use crate::model::job::Progress;
use crate::model::time::Time;
use crate::store::{Access, Writes};

const BATCH: usize = 250;
const IDLE: Duration = Duration::from_secs(1);

pub fn start(engine: &Engine) {
    engine.keep_running("telling the broker of dead jobs", dead_letters::run);
    engine.keep_running("mending", mending::run);
    engine.keep_running("releasing dead jobs", |engine| async move {
        let mut cursor = releasing::Cursor::default();
        loop {
            let batch = engine.release_dead_jobs(&mut cursor);
            engine.do_chore("releasing dead jobs", 1, Duration::ZERO, batch).await;
        }
    });
    repeat(engine, "moving far-off jobs in", BATCH, |engine, now| async move {
        engine.unshelve(now, BATCH).await
    });
    repeat(engine, "ending unreported attempts", 1, |engine, now| async move {
        engine.fail_unreported(now).await
    });
    repeat(engine, "alerting of dead jobs", BATCH, |engine, now| async move {
        engine.alert_of_saved_deaths(now, BATCH).await
    });
    engine.keep_running("erasing finished jobs", retention::run);
    engine.keep_running("tending the history's segments", segments::run);
    repeat(engine, "erasing old records", BATCH, |engine, now| async move {
        engine.erase_old_records(now, BATCH).await
    });
    repeat(engine, "dropping idle flows", 1, |engine, now| async move {
        engine.drop_lapsed_flows(now).await
    });
    repeat(engine, "folding counts", BATCH, |engine, now| async move {
        let fold = engine
            .store()
            .run(Access::WorkerWrite, move |db| async move { db.fold_counts(now, BATCH).await });
        fold.await
    });
}

/// Runs `batch`, which says how much it did, and does at most `full`.
fn repeat<F>(engine: &Engine, name: &'static str, full: usize, batch: fn(Engine, Time) -> F)
where
    F: Future<Output = Result<usize>> + Send + 'static,
{
    engine.keep_running(name, move |engine| async move {
        loop {
            let batch = batch(engine.clone(), engine.store().now());
            engine.do_chore(name, full, Duration::ZERO, batch).await;
        }
    });
}

impl Engine {
    pub(super) fn leads(&self) -> bool {
        self.0.leads.load(Relaxed)
    }

    /// Runs one batch if this node leads, and then pauses. After a full one it pauses at least as long
    /// as the batch took, which leaves the store half its time. Returns how much it did, unless it failed.
    async fn do_chore(
        &self,
        name: &str,
        full: usize,
        least_pause: Duration,
        batch: impl Future<Output = Result<usize>>,
    ) -> Option<usize> {
        let started = Instant::now();
        let done = if self.leads() { logged(name, batch.await) } else { Some(0) };
        let pause = if done >= Some(full) { started.elapsed().max(least_pause) } else { IDLE };
        tokio::time::sleep(pause).await;
        done
    }

    /// Moves up to `limit` jobs from the shelves that come near at `now` into their lines.
    pub(super) async fn unshelve(&self, now: Time, limit: usize) -> Result<usize> {
        let near = self.store().run(Access::WorkerRead, move |db| async move {
            db.jobs_to_unshelve(now, limit).await
        });
        self.rewrite(near.await?, now, |job, writes| writes.refile(job, job.clone())).await
    }

    /// Locks the jobs, and has `write` deal with each. Any write puts a job on the shelf where it
    /// belongs at `now`. Returns how many were asked for.
    async fn rewrite(
        &self,
        ids: Vec<JobId>,
        now: Time,
        write: impl Fn(&Progress, &mut Writes) + Send + 'static,
    ) -> Result<usize> {
        let count = ids.len();
        if count == 0 {
            return Ok(0);
        }
        let rewriting = self.store().run(Access::BulkWrite, move |db| async move {
            let mut writes = Writes::new(now);
            db.lock_jobs(ids).await?.iter().for_each(|job| write(job, &mut writes));
            db.apply(writes).await
        });
        rewriting.await.map(|()| count)
    }
}
