//! Erasing what is no longer kept.

use std::time::{Duration, Instant};

use super::IDLE;
use crate::engine::{Engine, Parts, Result};
use crate::model::filter::JobFilter;
use crate::model::id::JobId;
use crate::model::job::State;
use crate::model::stats::MAX_WINDOW;
use crate::model::time::Time;
use crate::store::{Access, Search};

/// Few, since a claim waits for the batch that is under way, or for the disk to take it.
const BATCH: usize = 100;
/// Jobs finish in another order than that in which they are stored. Sorted out of a round, those
/// of a batch share their pages.
const BATCHES_PER_ROUND: usize = 40;
/// While erasing is behind, its pace doubles this often in the time of the retention.
const DOUBLINGS_PER_RETENTION: u32 = 128;
/// A deleted tenant's row outlasts every cached key, with which a last job could still be stored.
const TENANT_AFTERLIFE: Duration = Duration::from_mins(1);
/// An origin that fails again after this long without an attempt raises a new alert.
const TROUBLE_AFTERLIFE: Duration = Duration::from_hours(7 * 24);

pub async fn run(engine: Engine) {
    let (mut found, mut caught_up_at) = (Vec::new(), Instant::now());
    loop {
        let batch = engine.erase_finished(engine.store().now(), BATCH, &mut found);
        let pause = pause(caught_up_at.elapsed(), engine.0.parts.retention);
        let erased = engine.do_chore("erasing finished jobs", BATCH, pause, batch).await;
        if erased.is_some_and(|count| count < BATCH) {
            caught_up_at = Instant::now();
        }
    }
}

/// Each batch delays some claims, so erasing goes no faster than it must to keep the disk from filling.
fn pause(behind_for: Duration, retention: Duration) -> Duration {
    let doublings =
        (behind_for * DOUBLINGS_PER_RETENTION).as_millis() / retention.as_millis().max(1);
    IDLE / (1 << doublings.min(16))
}

impl Engine {
    /// Erases a batch of the jobs whose retention is over, and returns how many. `found` keeps those
    /// that wait for the next batches.
    pub(in crate::engine) async fn erase_finished(
        &self,
        now: Time,
        limit: usize,
        found: &mut Vec<JobId>,
    ) -> Result<usize> {
        let real_now = now - self.store().skew();
        let cutoff = real_now - self.0.parts.retention;
        let dead_cutoff = real_now - self.0.parts.dead_retention;
        let of_segment = self.store().erase_expired_jobs(limit).await?;
        if found.is_empty() {
            let (round, span) = (limit * BATCHES_PER_ROUND, self.segment_span());
            let old = self.store().run(Access::WorkerRead, move |db| async move {
                let mut old = db.dead_before(dead_cutoff, round).await?;
                if of_segment < limit {
                    // Jobs that are about to go with their segment are left to it.
                    let grace = if db.segments().await?.len() > 1 { span } else { Duration::ZERO };
                    old.extend(db.finished_before(cutoff - grace, round - old.len()).await?);
                }
                Ok(old)
            });
            *found = old.await?;
            found.sort_unstable();
        }
        let batch = found.drain(..limit.min(found.len())).collect();
        let erasing = self.rewrite(batch, now, move |job, writes| {
            // A dead job may have been replayed meanwhile.
            let cutoff = if job.state() == State::Dead { dead_cutoff } else { cutoff };
            if job.finished_at().is_some_and(|at| at < cutoff) && !job.standing.leads_its_key() {
                writes.erase(job);
            }
        });
        Ok(of_segment + erasing.await?)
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
                let is_over = deleted_at + TENANT_AFTERLIFE < now;
                if !left.is_empty() || is_over && !db.has_expired_jobs(tenant).await? {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn erasing_starts_gently_and_is_at_full_pace_within_a_tenth_of_the_retention() {
        for retention in [Duration::from_mins(1), Duration::from_hours(7 * 24)] {
            assert_eq!(pause(retention / 200, retention), IDLE);
            assert_eq!(pause(retention / 100, retention), IDLE / 2);
            assert!(pause(retention / 10, retention) < Duration::from_millis(1));
        }
        assert!(pause(Duration::from_hours(9000), Duration::ZERO) < Duration::from_millis(1));
    }
}
