//! Claiming through gates: many in one transaction, each under its flow's lock.
//!
//! A claim never waits for such a lock. Its holder may be frozen, and a worker has few claims.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::try_join;

use super::bookmarks::Bookmark;
use super::claim::LaneClaim;
use super::survey::{Start, gate_of, leave_half_read_keys, survey};
use crate::engine::rules::claim::{Remainder, Want};
use crate::engine::rules::flow::{self, Allowance};
use crate::engine::rules::gate::Gate;
use crate::engine::rules::plan::{self, Aftermath, Plan, Survey};
use crate::engine::{Engine, Result};
use crate::model::id::LaneId;
use crate::model::job::Job;
use crate::model::placement::Position;
use crate::model::time::Time;
use crate::store::{Access, Cue, Db, Route, StoredFlow, Stretch};

/// For a flow or a job that another transaction has locked.
const CONTENDED: Duration = Duration::from_millis(3);
/// A later start is left to its job's ticket, or to the sweeper, so that no worker keeps the lane.
const SOON: Duration = Duration::from_mins(2);

pub struct GatedClaim {
    pub lanes: Vec<LaneClaim>,
    pub now: Time,
    bookmarks: Vec<Bookmark>,
}

impl Engine {
    /// No two of `wants` may have the same flow.
    pub(in crate::engine) async fn claim_gated(
        &self,
        wants: Vec<(Want, Route)>,
        lease: Duration,
    ) -> Result<Vec<LaneClaim>> {
        let engine = self.clone();
        let claiming = self.store().run(Access::WorkerWrite, move |db| async move {
            engine.claim_in(&db, wants, usize::MAX, lease).await
        });
        let GatedClaim { lanes, bookmarks, now } = claiming.await?;
        self.0.bookmarks.keep(bookmarks, now);
        Ok(lanes)
    }

    /// The claim itself, in a transaction that may go on. It takes at most `jobs` through each gate.
    pub(in crate::engine) async fn claim_in(
        &self,
        db: &Db,
        wants: Vec<(Want, Route)>,
        jobs: usize,
        lease: Duration,
    ) -> Result<GatedClaim> {
        let locked =
            db.try_lock_flows(wants.iter().filter_map(|(_, route)| route.flow).collect()).await?;
        let owners = HashSet::<_>::from_iter(wants.iter().map(|(want, _)| want.tenant));
        // After the locks, so that a flow's leases are taken in the order of their times.
        let (now, mut tenants) = try_join!(db.exact_now(), db.tenants(Vec::from_iter(owners)))?;
        tenants.retain(|stored| !stored.tenant.suspended);
        let mut locked: HashMap<_, _> =
            locked.into_iter().map(|stored| (stored.lane, stored)).collect();

        let mut claims = Vec::new();
        let mut readings = Vec::new();
        for (want, route) in wants {
            let flow = route.flow.and_then(|flow| locked.remove(&flow));
            let is_active = tenants.iter().any(|stored| stored.tenant.id == want.tenant);
            match refusal(want, route, flow.as_ref(), is_active, now) {
                Some(remainder) => claims.push(LaneClaim::empty(want, remainder)),
                None => readings.push(Reading::take(self, db, want, route, flow, jobs, now)),
            }
        }
        let readings = try_join_all(readings).await?;

        let stretches =
            Vec::from_iter(readings.iter().flat_map(|reading| reading.stretches.clone()));
        let mut taken = db.take(&stretches, now, now + lease).await?.open(&db.store);
        let mut left = Left::default();
        for reading in readings {
            claims.push(reading.conclude(&mut taken, &mut left));
        }
        let with_id = |cue| Cue { id: db.store.mint_id(), ..cue };
        let Aftermath { old_cues, new_cues, paces, .. } = left.keys;
        db.replace_cues(old_cues, new_cues.into_iter().map(with_id).collect()).await?;
        db.save_key_paces(paces).await?;
        db.save_flows(left.flows).await?;
        Ok(GatedClaim { lanes: claims, bookmarks: left.bookmarks, now })
    }
}

/// What can be told without reading a job.
fn refusal(
    want: Want,
    route: Route,
    flow: Option<&StoredFlow>,
    is_active: bool,
    now: Time,
) -> Option<Remainder> {
    if route.flow.is_some() && flow.is_none() {
        return Some(Remainder::NotBefore(now + CONTENDED, want.from));
    }
    let allowance = Allowance::at_most(flow, now);
    match allowance.next_start().filter(|_| is_active) {
        None => Some(Remainder::Held),
        Some(time) => (allowance.starts() == 0).then_some(Remainder::NotBefore(time, want.from)),
    }
}

/// One gate, with the jobs that are to be taken through it.
struct Reading {
    want: Want,
    gate: Gate,
    bookmark: Bookmark,
    survey: Survey,
    allowance: Allowance,
    stretches: Vec<Stretch>,
}

/// What the claims of one transaction leave to be stored or remembered.
#[derive(Default)]
struct Left {
    keys: Aftermath,
    flows: Vec<StoredFlow>,
    bookmarks: Vec<Bookmark>,
}

impl Reading {
    async fn take(
        engine: &Engine,
        db: &Db,
        want: Want,
        route: Route,
        flow: Option<StoredFlow>,
        jobs: usize,
        now: Time,
    ) -> Result<Self> {
        let most = Allowance::at_most(flow.as_ref(), now).starts().min(want.slots).min(jobs);
        let gate = gate_of(db, want.tenant, route.lane, flow).await?;
        let bookmark = engine.0.bookmarks.get(&gate, now);
        let keyless =
            if gate.flow.is_some() { bookmark.start.keyless.min(want.from) } else { want.from };
        let mut survey = survey(db, &gate, most, Start { keyless, ..bookmark.start }, now).await?;
        leave_half_read_keys(db, &gate, &mut survey).await?;
        let candidates = Plan::new(&gate, &survey).candidates();
        let waiting_since = candidates.iter().map(|entry| entry.since).min().unwrap_or(now);
        let allowance =
            Allowance::new(gate.flow.as_ref(), survey.in_flight.all(), waiting_since, now);
        let stretches = plan::stretches(&candidates, allowance.starts().min(jobs), want.slots);
        Ok(Self { want, gate, bookmark, survey, allowance, stretches })
    }

    /// `taken` has the jobs of every gate, by their lanes.
    fn conclude(mut self, taken: &mut HashMap<LaneId, Vec<Job>>, left: &mut Left) -> LaneClaim {
        let now = self.survey.now;
        let lanes = self.stretches.iter().map(|stretch| stretch.line.lane);
        let mut jobs = Vec::from_iter(lanes.filter_map(|lane| taken.remove(&lane)).flatten());
        jobs.sort_by_key(|job| job.progress.position);

        let started =
            Vec::from_iter(jobs.iter().map(|job| (job.progress.placement.line(), job.progress.id)));
        let aftermath = Plan::new(&self.gate, &self.survey).aftermath(&started);
        let from = aftermath.keyless_from.unwrap_or(Position::first_at(now));
        left.bookmarks.push(
            self.bookmark.moved_to(from, self.survey.in_flight.first_taken_at.unwrap_or(now)),
        );
        left.keys.old_cues.extend(aftermath.old_cues);
        left.keys.new_cues.extend(aftermath.new_cues);
        left.keys.paces.extend(aftermath.paces);

        let mut claim = LaneClaim::empty(self.want, Remainder::NothingBy(now));
        claim.to_ring = self.gate.other_callers().collect();
        if let Some(mut stored) = self.gate.flow {
            claim.flow = Some(stored.lane);
            claim.is_awaited = flow::awaits_outcomes(&stored.flow);
            claim.concurrency = stored.flow.concurrency;
            let requests = jobs.iter().filter(|job| will_be_sent(job, now)).count();
            if self.allowance.spend(&mut stored, jobs.len(), requests) {
                left.flows.push(stored);
            }
        }
        if let Some(next_at) = aftermath.next_at.filter(|&next_at| next_at <= now + SOON) {
            // If nothing was taken although something is due, it is locked.
            let retry_at =
                if jobs.is_empty() && next_at <= now { now + CONTENDED } else { next_at };
            claim.remainder = match self.allowance.next_start().map(|allowed| allowed.max(retry_at))
            {
                None => Remainder::Held,
                Some(time) if time <= now => Remainder::MoreFrom(from),
                Some(time) => Remainder::NotBefore(time, from),
            };
        }
        LaneClaim { jobs, ..claim }
    }
}

fn will_be_sent(job: &Job, now: Time) -> bool {
    !job.is_unreadable() && job.members().is_none() && !job.progress.is_too_late(&job.spec, now)
}
