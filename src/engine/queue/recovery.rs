//! Puts back the jobs whose worker has gone away.

use std::collections::HashMap;
use std::time::Duration;

use super::settle::{Locked, store_reports};
use crate::engine::rules::outage;
use crate::engine::{Engine, Result, logged};
use crate::model::id::JobId;
use crate::model::job::Progress;
use crate::model::time::Time;
use crate::store::{Access, Presence, WORKERS};

const PAUSE: Duration = Duration::from_millis(400);
/// Bounds one transaction.
const JOBS: usize = 500;

pub async fn keep_recovering(engine: Engine) {
    loop {
        while let Some(jobs @ 1..) =
            logged("recovering leases", engine.recover_leases(outage::leases_lost_before).await)
        {
            tracing::warn!(jobs, "put back jobs whose worker went away");
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Engine {
    /// Puts back the jobs of some leases that have run out. Returns how many.
    pub(in crate::engine) async fn recover_leases(
        &self,
        lost_before: fn(Option<Presence>, Time) -> Time,
    ) -> Result<usize> {
        let expired = self.store().run(Access::WorkerRead, move |db| async move {
            let mut expired = db.expired_leases(db.store.now(), JOBS).await?;
            if !expired.is_empty() {
                let cutoff = lost_before(db.presence(WORKERS).await?, db.store.now());
                expired.retain(|lease| lease.until < cutoff);
            }
            Ok(expired)
        });
        let (mut lease_ids, mut job_ids) = (Vec::new(), Vec::<JobId>::new());
        for lease in expired.await? {
            if job_ids.len() < JOBS {
                lease_ids.push(lease.id);
                job_ids.extend(lease.jobs.iter().map(|job| job.id));
            }
        }
        if lease_ids.is_empty() {
            return Ok(0);
        }
        let recovering = self.store().run(Access::WorkerWrite, |db| async move {
            let jobs = db.lock_jobs(job_ids).await?;
            let (mut leases, now) = (db.lock_leases(lease_ids).await?, db.store.now());
            // A renewal may have come in between.
            leases.retain(|lease| lease.until < now);
            let taken_at: HashMap<_, _> =
                leases.iter().map(|lease| (lease.id, lease.taken_at)).collect();
            let report =
                |job: &Progress| Some(job.interrupted(*taken_at.get(&job.lease()?)?, now).into());
            let reports = jobs.iter().filter_map(report).collect();
            let count = leases.iter_mut().map(|lease| std::mem::take(&mut lease.jobs).len()).sum();
            store_reports(&db, Locked { jobs, leases, ..Locked::default() }, reports)
                .await
                .map(|()| count)
        });
        recovering.await
    }
}
