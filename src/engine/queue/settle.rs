//! Storing outcomes, with what follows from them: notices, copies, breakers, blocked keys and alerts.

use std::collections::{HashMap, HashSet};

use futures_util::try_join;

use super::alerts::Alarms;
use super::report::Report;
use crate::engine::rules::flow;
use crate::engine::{Engine, Result};
use crate::model::draft::Draft;
use crate::model::id::{JobId, LaneId, LeaseId, destination_hash};
use crate::model::job::{Job, Progress, State};
use crate::model::outcome::Verdict;
use crate::model::placement::Stage;
use crate::model::streak::Sign;
use crate::store::{Access, Db, Lease, StoredFlow, Writes};

impl Engine {
    /// Safe to repeat: a report whose claim is over changes nothing.
    pub(in crate::engine) async fn settle(&self, reports: Vec<Report>) -> Result<()> {
        let settling = self.store().run(access_for(&reports), |db| async move {
            let flows = db.lock_flows(affected_flows(&db, &reports).await?).await?;
            let (jobs, leases) =
                try_join!(db.lock_jobs(jobs_of(&reports)), db.lock_leases(leases_of(&reports)))?;
            store_reports(&db, Locked { flows, jobs, leases }, reports).await
        });
        settling.await
    }

    /// As [`Self::settle`], but it waits for no lock. Returns the jobs whose reports it has left
    /// out, because one of their rows is locked or gone.
    pub(in crate::engine) async fn settle_at_once(
        &self,
        mut reports: Vec<Report>,
    ) -> Result<HashSet<JobId>> {
        let settling = self.store().run(access_for(&reports), |db| async move {
            let (locked, left_out) = try_lock(&db, &reports).await?;
            reports.retain(|report| !left_out.contains(&report.outcome.job));
            store_reports(&db, locked, reports).await.map(|()| left_out)
        });
        settling.await
    }
}

/// Also returns the jobs for whose reports it has not got every lock.
async fn try_lock(db: &Db, reports: &[Report]) -> Result<(Locked, HashSet<JobId>)> {
    let mut busy_flows = affected_flows(db, reports).await?;
    let (flows, jobs, leases) = try_join!(
        db.try_lock_flows(busy_flows.clone()),
        db.try_lock_jobs(jobs_of(reports)),
        db.try_lock_leases(leases_of(reports)),
    )?;
    busy_flows.retain(|&lane| flows.iter().all(|stored| stored.lane != lane));
    let job_of = |report: &Report| {
        jobs.get(jobs.binary_search_by_key(&report.outcome.job, |job| job.id).ok()?)
    };
    let subjects_of = |report: &Report| {
        let named = report.subjects.as_deref();
        let subjects = named.and_then(|named| Some(Alarms::subjects_of(job_of(report)?, named)));
        subjects.into_iter().flatten()
    };
    let busy_subjects =
        db.try_lock_troubles(reports.iter().flat_map(subjects_of).collect()).await?;

    let has_lease = |id| leases.binary_search_by_key(&id, |lease| lease.id).is_ok();
    let is_contended = |report: &&Report| {
        job_of(report).is_none()
            || !report.outcome.lease.is_none_or(has_lease)
            || report.flow.is_some_and(|flow| busy_flows.contains(&flow))
            || subjects_of(report).any(|subject| busy_subjects.contains(&subject))
    };
    let contended = reports.iter().filter(is_contended).map(|report| report.outcome.job).collect();
    Ok((Locked { flows, jobs, leases }, contended))
}

fn access_for(reports: &[Report]) -> Access {
    let makes_jobs = reports.iter().any(|report| report.weight() > 0);
    if makes_jobs { Access::DurableWorkerWrite } else { Access::WorkerWrite }
}

fn jobs_of(reports: &[Report]) -> Vec<JobId> {
    reports.iter().map(|report| report.outcome.job).collect()
}

pub fn leases_of(reports: &[Report]) -> Vec<LeaseId> {
    let leases = HashSet::<_>::from_iter(reports.iter().filter_map(|report| report.outcome.lease));
    Vec::from_iter(leases)
}

/// In the order in which they are locked.
pub struct Locked {
    pub flows: Vec<StoredFlow>,
    pub jobs: Vec<Progress>,
    pub leases: Vec<Lease>,
}

/// Most outcomes mean nothing to their flow, and those do not wait for its claims.
async fn affected_flows(db: &Db, reports: &[Report]) -> Result<Vec<LaneId>> {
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
    Ok(flows.iter().filter(|stored| is_affected(stored)).map(|stored| stored.lane).collect())
}

/// The leases, without the jobs that are reported on.
fn shortened(mut leases: Vec<Lease>, reports: &[Report]) -> Vec<Lease> {
    let ended: HashSet<_> =
        reports.iter().filter_map(|of| Some((of.outcome.lease?, of.outcome.job))).collect();
    for Lease { id, job_ids, .. } in &mut leases {
        job_ids.retain(|&job| !ended.contains(&(*id, job)));
    }
    leases
}

pub async fn store_reports(db: &Db, locked: Locked, reports: Vec<Report>) -> Result<()> {
    let mut jobs: HashMap<JobId, _> = locked.jobs.into_iter().map(|job| (job.id, job)).collect();
    let mut flows: HashMap<LaneId, _> =
        locked.flows.into_iter().map(|flow| (flow.lane, flow)).collect();
    let leases = shortened(locked.leases, &reports);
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
    db.shorten_leases(leases).await?;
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
