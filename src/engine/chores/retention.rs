//! Erasing what is no longer kept.

use std::time::{Duration, Instant};

use super::IDLE;
use crate::engine::{Engine, Parts, Result, logged};
use crate::model::filter::JobFilter;
use crate::model::job::State;
use crate::model::stats::MAX_WINDOW;
use crate::model::time::Time;
use crate::store::{Access, Search};

/// Few, since in embedded mode a claim waits for the batch that is under way.
const BATCH: usize = 100;
/// Jobs finish in another order than that in which they are stored. Sorted out of this many, those
/// of a batch share their pages.
const ROUND: usize = 40 * BATCH;
/// After each batch, erasing pauses this many times as long as the batch took.
const GENTLE: u32 = 15;
const CATCHING_UP: u32 = 1;
/// How long erasing may be behind before it takes more of the store, so that the disk does not fill.
const PATIENCE: Duration = Duration::from_hours(1);
/// A deleted tenant's row outlasts every cached key, with which a last job could still be stored.
const TENANT_AFTERLIFE: Duration = Duration::from_mins(1);
/// An origin that fails again after this long without an attempt raises a new alert.
const TROUBLE_AFTERLIFE: Duration = Duration::from_hours(7 * 24);

pub async fn run(engine: Engine) {
    let mut caught_up_at = Instant::now();
    loop {
        let pause = if caught_up_at.elapsed() < PATIENCE { GENTLE } else { CATCHING_UP };
        let round = engine.erase_finished(engine.store().now(), ROUND, pause);
        if !engine.leads() || logged("erasing finished jobs", round.await) != Some(ROUND) {
            caught_up_at = Instant::now();
            tokio::time::sleep(IDLE).await;
        }
    }
}

impl Engine {
    /// Erases up to `limit` jobs whose retention is over. Returns how many it found. After each batch
    /// it pauses `pause` times as long as the batch took.
    pub(in crate::engine) async fn erase_finished(
        &self,
        now: Time,
        limit: usize,
        pause: u32,
    ) -> Result<usize> {
        let real_now = now - self.store().skew();
        let cutoff = real_now - self.0.parts.retention;
        let dead_cutoff = real_now - self.0.parts.dead_retention;
        let old = self.store().run(Access::WorkerRead, move |db| async move {
            let mut old = db.dead_before(dead_cutoff, limit).await?;
            old.extend(db.finished_before(cutoff, limit - old.len()).await?);
            Ok(old)
        });
        let mut old = old.await?;
        old.sort_unstable();
        for batch in old.chunks(BATCH) {
            let started = Instant::now();
            let erasing = self.rewrite(batch.to_vec(), now, move |job, writes| {
                // A dead job may have been replayed meanwhile.
                let cutoff = if job.state() == State::Dead { dead_cutoff } else { cutoff };
                if job.finished_at().is_some_and(|at| at < cutoff) && !job.standing.leads_its_key()
                {
                    writes.erase(job);
                }
            });
            erasing.await?;
            tokio::time::sleep(started.elapsed() * pause).await;
        }
        Ok(old.len())
    }

    /// Erases up to `limit` rows of each other kind. Returns how many it found.
    pub(in crate::engine) async fn erase_old_records(
        &self,
        now: Time,
        limit: usize,
    ) -> Result<usize> {
        let jobs = self.erase_deleted_tenants(now, limit).await?;
        let (Parts { retention, audit_retention, .. }, real_now) =
            (&self.0.parts, now - self.store().skew());
        let (versions_before, audit_before) = (real_now - *retention, real_now - *audit_retention);
        let records = self.store().run(Access::WorkerStatement, move |db| async move {
            Ok(db.erase_answers(now, limit).await?
                + db.erase_activity(now - MAX_WINDOW, limit).await?
                + db.erase_versions(versions_before, limit).await?
                + db.erase_audit(audit_before, limit).await?
                + db.erase_key_paces(now, limit).await?
                + db.erase_troubles(now - TROUBLE_AFTERLIFE, limit).await?)
        });
        Ok(jobs + records.await?)
    }

    /// Their jobs go first, then what is left of their settings, and in the end the tenants themselves.
    async fn erase_deleted_tenants(&self, now: Time, limit: usize) -> Result<usize> {
        let found = self.store().run(Access::WorkerRead, move |db| async move {
            for (tenant, deleted_at) in db.deleted_tenants().await? {
                let left =
                    Search::new(tenant, JobFilter::default(), &State::ALL).take(&db, limit).await?;
                if !left.is_empty() || deleted_at + TENANT_AFTERLIFE < now {
                    return Ok(Some((tenant, Vec::from_iter(left.iter().map(|job| job.id)))));
                }
            }
            Ok(None)
        });
        match found.await? {
            None => Ok(0),
            Some((tenant, left)) if left.is_empty() => {
                let erase = self.store().run(Access::BulkWrite, move |db| async move {
                    match db.erase_settings(tenant, limit).await? {
                        0 => db.erase_tenant(tenant).await.map(|()| 1),
                        settings => Ok(settings),
                    }
                });
                erase.await
            }
            Some((_, left)) => self.rewrite(left, now, |job, writes| writes.erase(job)).await,
        }
    }
}
