//! Ends the attempts whose receiver has answered 202: by its report, or by its deadline.

use super::report::{Audience, Report};
use super::settle::{Locked, leases_of, store_reports};
use crate::delivery::excerpt_of;
use crate::engine::{Engine, Result};
use crate::model::attempt::{ACK_TIMEOUT, Ack, Attempt, Response};
use crate::model::id::{JobId, TenantId};
use crate::model::job::{DeadReason, Job, Progress, State};
use crate::model::outcome::{ACCEPTED, Outcome, Verdict};
use crate::model::refusal::Refusal;
use crate::model::time::Time;
use crate::store::{Access, Db, StoredFlow, Writes};

/// Bounds one transaction, in slots of a payload's weight.
const SLOTS: usize = 250;

/// What a receiver reports.
pub enum Word {
    Done(Response),
    Fail { error: String, retry: bool },
    Extend,
}

pub struct Heard {
    pub job: JobId,
    pub is_cancelled: bool,
    /// Set while the attempt goes on.
    pub deadline: Option<Time>,
}

impl Word {
    fn ack(&self) -> Option<Ack> {
        match self {
            Self::Done(_) => Some(Ack::Done),
            Self::Fail { .. } => Some(Ack::Fail),
            Self::Extend => None,
        }
    }
}

impl Engine {
    /// Names the job's current attempt, and nothing else.
    pub(in crate::engine) fn ack_token(&self, job: &Progress) -> Result<String> {
        self.store().seal_token([job.tenant.0, job.id.0, job.claims.into()])
    }

    /// The tenant whose job the token names.
    pub fn ack_owner(&self, token: &str) -> Option<TenantId> {
        self.store().open_token(token).map(|[tenant, ..]| TenantId(tenant))
    }

    pub async fn hear(&self, token: &str, word: Word) -> Result<Heard> {
        let [tenant, id, claim] =
            self.store().open_token(token).ok_or(Refusal::NotFound("attempt"))?;
        let (engine, claim) = (self.clone(), claim as u32);
        let hearing = self.store().run_for(TenantId(tenant), Access::Write, move |db| async move {
            let (flows, mut jobs) = lock(&db, db.load_jobs([JobId(id)]).await?).await?;
            let (job, audience) = jobs.pop().ok_or(Refusal::AttemptOver)?;
            let (progress, now) = (job.progress.clone(), db.store.now());
            let is_cancelled = progress.cancelling || progress.phase == State::Cancelled;
            let heard = Heard { job: progress.id, is_cancelled, deadline: None };
            if (progress.state(), progress.claims) != (State::Running, claim) {
                let before = db.attempt(&progress, claim).await?.and_then(|attempt| attempt.ack);
                return if before.is_some() && before == word.ack() {
                    Ok(heard)
                } else {
                    Err(Refusal::AttemptOver.into())
                };
            }
            if word.ack().is_none() {
                let deadline = now + job.spec.ack_within.unwrap_or_default();
                // Before the 202 is in, there is no deadline to move.
                if progress.ack_deadline().is_some() {
                    let mut writes = Writes::new(now);
                    writes.advance(
                        &progress,
                        Progress { due_at: Some(deadline), ..progress.clone() },
                    );
                    db.apply(writes).await?;
                }
                return Ok(Heard { deadline: Some(deadline), ..heard });
            }
            let reports = vec![engine.conclude(&db, job, Some(word), audience).await?];
            let leases = db.lock_leases(leases_of(&reports)).await?;
            store_reports(&db, Locked { flows, jobs: vec![progress], leases }, reports)
                .await
                .map(|()| heard)
        });
        hearing.await
    }

    /// Fails some attempts whose deadline has passed by `now`. Returns how many it found.
    pub(in crate::engine) async fn fail_unreported(&self, now: Time) -> Result<usize> {
        let found = self.store().run(Access::WorkerRead, move |db| async move {
            db.load_jobs(db.unreported_jobs(now, SLOTS).await?).await
        });
        let (mut overdue, mut slots, engine) = (found.await?, 0, self.clone());
        overdue.retain(|job| {
            slots += job.placement.weight;
            slots <= SLOTS
        });
        let count = overdue.len();
        if count == 0 {
            return Ok(0);
        }
        let failing = self.store().run(Access::DurableWorkerWrite, move |db| async move {
            let (flows, locked) = lock(&db, overdue).await?;
            let (mut jobs, mut reports) = (Vec::new(), Vec::new());
            for (job, audience) in locked {
                if job.progress.ack_deadline().is_some_and(|deadline| deadline <= now) {
                    jobs.push(job.progress.clone());
                    reports.push(engine.conclude(&db, job, None, audience).await?);
                }
            }
            store_reports(&db, Locked { flows, jobs, leases: Vec::new() }, reports).await
        });
        failing.await.map(|()| count)
    }

    /// With no `word`, the deadline has passed.
    async fn conclude(
        &self,
        db: &Db,
        job: Job,
        word: Option<Word>,
        audience: Audience,
    ) -> Result<Report> {
        let (progress, now) = (&job.progress, db.store.now());
        let begun = match db.attempt(progress, progress.claims).await? {
            Some(accepted) => accepted,
            // The report has overtaken the 202.
            None => {
                let lease = db.lock_leases(Vec::from_iter(progress.lease)).await?.pop();
                progress.attempt(lease.map_or(now, |lease| lease.taken_at), Default::default())
            }
        };
        let (duration, ack) = (now.since(begun.started_at), word.as_ref().and_then(Word::ack));
        let mut attempt = Attempt { status: Some(ACCEPTED), duration, ack, ..begun };
        let failed = progress.failed(&job.whole_spec(), None, now, rand::random_range(-1.0..=1.0));
        let (verdict, response) = match word {
            Some(Word::Done(response)) => {
                attempt.response = excerpt_of(&String::from_utf8_lossy(&response.body), true);
                (Verdict::Delivered, Some(response))
            }
            Some(Word::Fail { error, retry }) => {
                attempt.error = Some(error);
                (if retry { failed } else { Verdict::Dead(DeadReason::Gone) }, None)
            }
            _ => {
                attempt.error = Some(ACK_TIMEOUT.to_owned());
                (failed, None)
            }
        };
        let outcome = Outcome { attempt: Some(attempt), ..progress.unsent(verdict) };
        self.observe(&job, &outcome);
        Ok(Report::new(job, outcome, response.as_ref(), audience, now))
    }
}

/// Locks the jobs, and before them those of their flows to which an outcome can matter.
async fn lock(db: &Db, jobs: Vec<Progress>) -> Result<(Vec<StoredFlow>, Vec<(Job, Audience)>)> {
    let tenants = db.tenants(jobs.iter().map(|job| job.tenant).collect()).await?;
    let mut flows = db.flows_governing(jobs.iter().map(|job| job.placement.lane).collect()).await?;
    flows.retain(|StoredFlow { flow, .. }| {
        flow.breaker.failures.is_some() || flow.keys.block_on_death()
    });
    let flows = db.lock_flows(flows.iter().map(|stored| stored.lane).collect()).await?;
    let locked = db
        .with_requests(db.lock_jobs(Vec::from_iter(jobs.iter().map(|job| job.id))).await?)
        .await?;
    let with_audience = |job: Job| {
        let Progress { tenant, placement, .. } = job.progress;
        let flow = flows.iter().find(|flow| flow.lanes().any(|lane| lane == placement.lane));
        let has_alerts = tenants.iter().any(|of| of.tenant.id == tenant && of.tenant.has_alerts);
        (job, Audience { flow: flow.map(|flow| flow.lane), has_alerts })
    };
    let jobs = locked.into_iter().map(with_audience).collect();
    Ok((flows, jobs))
}
