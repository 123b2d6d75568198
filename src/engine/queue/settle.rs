//! Storing outcomes, with what follows from them: notices, copies, breakers, blocked keys and alerts.

use std::collections::{HashMap, HashSet};

use futures_util::try_join;

use super::alerts::Alarms;
use super::report::Report;
use crate::engine::rules::flow;
use crate::engine::{Engine, Result};
use crate::model::draft::Draft;
use crate::model::id::{JobId, LaneId, destination_hash};
use crate::model::job::{Job, Progress, State};
use crate::model::outcome::Verdict;
use crate::model::placement::Stage;
use crate::model::streak::Sign;
use crate::store::{Access, Db, Lease, StoredFlow, Writes};

impl Engine {
    /// Safe to repeat: a report whose claim is over changes nothing.
    pub(in crate::engine) async fn settle(&self, reports: Vec<Report>) -> Result<()> {
        let makes_jobs = reports.iter().any(|report| report.weight() > 0);
        let access = if makes_jobs { Access::DurableWorkerWrite } else { Access::WorkerWrite };
        let settling = self.store().run(access, |db| async move {
            let flows = lock_affected_flows(&db, &reports).await?;
            let job_ids = Vec::from_iter(reports.iter().map(|report| report.outcome.job));
            let (jobs, leases) = try_join!(db.lock_jobs(job_ids), lock_leases_less(&db, &reports))?;
            store_reports(&db, Locked { flows, jobs, leases }, reports).await
        });
        settling.await
    }
}

/// In the order in which they are locked.
pub struct Locked {
    pub flows: Vec<StoredFlow>,
    pub jobs: Vec<Progress>,
    /// Without the jobs that are reported on.
    pub leases: Vec<Lease>,
}

/// Most outcomes mean nothing to their flow, and those do not wait for its claims.
async fn lock_affected_flows(db: &Db, reports: &[Report]) -> Result<Vec<StoredFlow>> {
    let named = HashSet::<_>::from_iter(reports.iter().filter_map(|report| report.flow));
    let is_affected = |StoredFlow { lane, flow, streak, .. }: &StoredFlow| {
        reports.iter().filter(|report| report.flow == Some(*lane)).any(
            |Report { outcome, .. }| {
                let moves_streak =
                    Sign::of(outcome).is_some_and(|sign| !sign.is_good || streak.failures > 0);
                let is_death = matches!(outcome.verdict, Verdict::Dead(_));
                flow.breaker.failures.is_some() && moves_streak
                    || flow.keys.block_on_death() && is_death
            },
        )
    };
    let flows = db.load_flows(Vec::from_iter(named)).await?;
    db.lock_flows(
        flows.iter().filter(|stored| is_affected(stored)).map(|stored| stored.lane).collect(),
    )
    .await
}

pub async fn lock_leases_less(db: &Db, reports: &[Report]) -> Result<Vec<Lease>> {
    let ended: HashSet<_> =
        reports.iter().filter_map(|of| Some((of.outcome.lease?, of.outcome.job))).collect();
    let lease_ids = HashSet::<_>::from_iter(ended.iter().map(|(lease, _)| *lease));
    let mut leases = db.lock_leases(Vec::from_iter(lease_ids)).await?;
    for Lease { id, job_ids, .. } in &mut leases {
        job_ids.retain(|&job| !ended.contains(&(*id, job)));
    }
    Ok(leases)
}

pub async fn store_reports(db: &Db, locked: Locked, reports: Vec<Report>) -> Result<()> {
    let mut jobs: HashMap<JobId, _> = locked.jobs.into_iter().map(|job| (job.id, job)).collect();
    let mut flows: HashMap<LaneId, _> =
        locked.flows.into_iter().map(|flow| (flow.lane, flow)).collect();
    let (mut writes, mut alarms) = (Writes::new(db.store.now()), Alarms::default());
    for Report { mut outcome, flow, notices, original, subjects } in reports {
        // A job can be purged during its attempt.
        let Some(job) = jobs.get_mut(&outcome.job) else { continue };
        if original.is_some() && job.cancelling {
            outcome.verdict = Verdict::Interrupted;
        }
        let before = job.clone();
        if !job.settle(&outcome, writes.now) {
            continue;
        }
        if let Some(stored) = flow.and_then(|flow| flows.get_mut(&flow)) {
            if Sign::of(&outcome).is_some_and(|sign| flow::note(stored, sign, writes.now)) {
                tracing::warn!(tenant_id = %job.tenant, flow = stored.flow.name, is_open = stored.streak.is_tripped, "a breaker has turned");
                db.wake(stored.wake_ups());
            }
            if job.phase == State::Dead && job.stage.is_some() && stored.flow.keys.block_on_death()
            {
                job.stage = Some(Stage::Blocking);
                alarms.note_block(db, stored, job, subjects.as_deref()).await?;
            }
        }
        subjects.into_iter().for_each(|subjects| alarms.note(job, &outcome, *subjects));
        writes.settle(&before, job.clone(), outcome);
        if job.phase != State::Cancelled {
            for notice in notices {
                let (progress, request) = db.store.new_job(job.tenant, &notice, None)?;
                writes.insert(progress, request);
            }
            if let Some(original) = original {
                fan_out(db, &original, &mut writes).await?;
            }
        }
    }
    db.shorten_leases(locked.leases).await?;
    db.save_flows(flows.into_values().collect()).await?;
    alarms.raise(db, &mut writes).await?;
    db.apply(writes).await
}

async fn fan_out(db: &Db, original: &Job, writes: &mut Writes) -> Result<()> {
    let (parent, members) = (&original.progress, original.members().unwrap_or_default());
    let hashes = members.iter().map(|name| destination_hash(parent.tenant, name));
    let destinations = db.destinations(hashes.collect()).await?;
    for member in members {
        let spec = original.spec.for_member(member);
        let destination = destinations.of(parent.tenant, &spec);
        let draft =
            Draft::of_checked_spec(spec, original.body.clone().unwrap_or_default(), parent.run_at);
        let (copy, request) =
            db.store.new_job(parent.tenant, &draft.child_of(parent), destination.as_deref())?;
        writes.insert(
            Progress { replayed_at: parent.replayed_at, created_by: parent.created_by, ..copy },
            request,
        );
    }
    Ok(())
}
