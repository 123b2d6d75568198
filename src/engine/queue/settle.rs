//! Storing outcomes, with what follows from them: notices, copies, breakers, blocked keys and alerts.

use std::collections::{HashMap, HashSet};

use futures_util::try_join;

use super::alerts::Alarms;
use super::fan_out::{self, FanOuts};
use super::report::Report;
use crate::engine::rules::flow;
use crate::engine::{Engine, Result};

use crate::model::id::{JobId, LaneId, LeaseId};
use crate::model::job::{Progress, State};
use crate::model::outcome::{Outcome, Verdict};

use crate::model::streak::Sign;
use crate::store::{Access, Db, Dequeued, Lease, StoredFlow, Writes};

impl Engine {
    /// Safe to repeat: a report whose claim is over changes nothing.
    pub(in crate::engine) async fn settle(&self, reports: Vec<Report>) -> Result<()> {
        let settling = self.store().run(access_for(&reports), |db| async move {
            let flows = db.lock_flows(affected_flows(&db, &reports).await?).await?;
            let (jobs, leases) =
                try_join!(db.lock_jobs(jobs_of(&reports)), db.lock_leases(leases_of(&reports)))?;
            store_reports(&db, Locked { flows, jobs, leases, ..Locked::default() }, reports).await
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
    let unread = reports.iter().filter(|report| report.delivered.is_none());
    let (flows, mut jobs, leases) = try_join!(
        db.try_lock_flows(busy_flows.clone()),
        db.try_lock_jobs(unread.map(|report| report.outcome.job).collect()),
        db.try_lock_leases(leases_of(reports)),
    )?;
    busy_flows.retain(|&lane| flows.iter().all(|stored| stored.lane != lane));
    let subjects_of = |report: &Report| {
        let named = job_of(report, &jobs).zip(report.subjects.as_deref());
        named.map(|(job, named)| Alarms::subjects_of(job, named)).into_iter().flatten()
    };
    let busy_subjects =
        db.try_lock_troubles(reports.iter().flat_map(subjects_of).collect()).await?;

    let leased = leases.iter().flat_map(|lease| lease.jobs.iter().map(|job| (lease.id, job.id)));
    let leased = HashSet::<_>::from_iter(leased);
    let is_contended = |report: &&Report| {
        let Outcome { job, lease, .. } = report.outcome;
        job_of(report, &jobs).is_none()
            || lease.is_some_and(|lease| !leased.contains(&(lease, job)))
            || report.flow.is_some_and(|flow| busy_flows.contains(&flow))
            || subjects_of(report).any(|subject| busy_subjects.contains(&subject))
    };
    let mut contended =
        HashSet::from_iter(reports.iter().filter(is_contended).map(|report| report.outcome.job));

    let delivered = reports.iter().filter_map(|report| report.delivered.as_deref());
    let delivered = Vec::from_iter(delivered.filter(|job| !contended.contains(&job.id)));
    let dequeued = db.dequeue_untouched(delivered.iter().map(|job| job.id).collect()).await?;
    for job in delivered {
        if dequeued.contains(job.id) {
            jobs.push(job.clone());
        } else {
            contended.insert(job.id);
        }
    }
    Ok((Locked { flows, jobs, leases, dequeued }, contended))
}

fn job_of<'a>(report: &'a Report, locked: &'a [Progress]) -> Option<&'a Progress> {
    let place = || locked.binary_search_by_key(&report.outcome.job, |job| job.id).ok();
    report.delivered.as_deref().or_else(|| locked.get(place()?))
}

fn access_for(reports: &[Report]) -> Access {
    let makes_jobs = reports.iter().any(|report| report.weight() > 0);
    if reports.iter().any(Report::is_heavy) {
        Access::BulkWrite
    } else if makes_jobs {
        Access::DurableWorkerWrite
    } else {
        Access::WorkerWrite
    }
}

fn jobs_of(reports: &[Report]) -> Vec<JobId> {
    reports.iter().map(|report| report.outcome.job).collect()
}

pub fn leases_of(reports: &[Report]) -> Vec<LeaseId> {
    let leases = HashSet::<_>::from_iter(reports.iter().filter_map(|report| report.outcome.lease));
    Vec::from_iter(leases)
}

/// In the order in which they are locked.
#[derive(Default)]
pub struct Locked {
    pub flows: Vec<StoredFlow>,
    pub jobs: Vec<Progress>,
    pub leases: Vec<Lease>,
    pub dequeued: Dequeued,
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
    for Lease { id, jobs, .. } in &mut leases {
        jobs.retain(|job| !ended.contains(&(*id, job.id)));
    }
    leases
}

pub async fn store_reports(db: &Db, locked: Locked, reports: Vec<Report>) -> Result<()> {
    let mut jobs: HashMap<JobId, _> = locked.jobs.into_iter().map(|job| (job.id, job)).collect();
    let leases = shortened(locked.leases, &reports);
    let dying = reports.iter().filter(|report| matches!(report.outcome.verdict, Verdict::Dead(_)));
    let dying = dying.filter_map(|report| jobs.get(&report.outcome.job));
    let lanes_of_dying = dying.map(|job| job.placement.lane()).collect();
    let mut settlement = Settlement {
        db,
        flows: locked.flows.into_iter().map(|flow| (flow.lane, flow)).collect(),
        flows_of_dying: db.flows_governing(lanes_of_dying).await?,
        writes: Writes::after(locked.dequeued, db.store.now()),
        alarms: Alarms::default(),
        fan_outs: FanOuts::default(),
    };
    for report in reports {
        if let Some(job) = jobs.get_mut(&report.outcome.job) {
            settlement.add(job, report).await?;
        }
    }
    let Settlement { flows, mut writes, alarms, .. } = settlement;
    db.shorten_leases(leases).await?;
    db.save_flows(flows.into_values().collect()).await?;
    alarms.raise(db, &mut writes).await?;
    db.apply(writes).await
}

/// What one transaction's reports come to.
struct Settlement<'a> {
    db: &'a Db,
    /// Those that are locked, since their breakers may turn.
    flows: HashMap<LaneId, StoredFlow>,
    /// By lane, the flows that govern the dying jobs now, whichever let them through.
    flows_of_dying: HashMap<LaneId, StoredFlow>,
    writes: Writes,
    alarms: Alarms,
    fan_outs: FanOuts,
}

impl Settlement<'_> {
    async fn add(&mut self, job: &mut Progress, report: Report) -> Result<()> {
        let Report { mut outcome, flow, notices, mut original, subjects, .. } = report;
        let now = self.writes.now;
        if let Some(to_group) = &original {
            if job.is_cancelling() {
                outcome.verdict = Verdict::Interrupted;
            } else if !self.fan_outs.admit(self.db, to_group).await? {
                outcome.verdict = Verdict::PostponedTo(now + fan_out::PAUSE);
            }
            original.take_if(|_| outcome.verdict != Verdict::Delivered);
        }
        let before = job.clone();
        if !job.settle(&outcome, now) {
            return Ok(());
        }
        if before.is_purged() {
            self.writes.settle(&before, job.clone(), outcome);
            return Ok(());
        }
        if let Some((flow, sign)) = flow.zip(Sign::of(&outcome)) {
            self.tell_breaker(flow, sign);
        }
        let blocking_flow = self.flows_of_dying.get(&job.placement.lane());
        if let Some(stored) = blocking_flow.filter(|stored| stored.flow.keys.block_on_death())
            && job.state() == State::Dead
        {
            job.set_blocking(true);
            self.alarms.note_block(self.db, stored, job, subjects.as_deref()).await?;
        }
        if let Some(subjects) = subjects {
            self.alarms.note(job, &outcome, *subjects);
        }
        self.writes.settle(&before, job.clone(), outcome);
        if job.state() == State::Cancelled {
            return Ok(());
        }
        for notice in notices {
            let (progress, request) = self.db.store.new_job(job.tenant, &notice, None)?;
            self.writes.insert(progress, request);
        }
        if let Some(original) = original {
            fan_out::copy_for_members(self.db, &original, &mut self.writes).await?;
        }
        Ok(())
    }

    fn tell_breaker(&mut self, flow: LaneId, sign: Sign) {
        let Some(stored) = self.flows.get_mut(&flow) else { return };
        if flow::note(stored, sign, self.writes.now) {
            let is_open = stored.streak.is_tripped;
            tracing::warn!(tenant_id = %stored.tenant, flow = stored.flow.name, is_open, "a breaker has turned");
            self.db.wake([stored.wake_up()]);
        }
    }
}
