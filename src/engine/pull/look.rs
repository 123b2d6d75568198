//! One look for a caller: a read finds the gates that have due jobs, and each is claimed through.
//!
//! A claim and its outcomes share one transaction, so a job goes from waiting to awaiting its
//! report at one stroke. No lease outlives that, and a cancel comes either before it or after.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::try_join;
use rand::seq::SliceRandom;

use crate::delivery::{INVALID_JOB, Signer};
use crate::engine::queue::{
    AckToken, Audience, LaneClaim, Locked, Report, leases_of, store_reports, without_sending,
};
use crate::engine::rules::claim::{Remainder, Want};
use crate::engine::rules::gate::Taker;
use crate::engine::{Engine, Result, logged};
use crate::model::attempt::Reply;
use crate::model::id::{KeyId, TenantId};
use crate::model::job::Job;
use crate::model::outcome::{Outcome, Verdict};
use crate::model::placement::Position;
use crate::model::pull::{PullTerms, Pulled};
use crate::model::refusal::{Damage, Refusal};
use crate::model::time::Time;
use crate::store::{API, Access, Db, Presence, Route};

/// An answer has room for this many slots of payload, or for one for each job that is asked for.
const LEAST_SLOTS: usize = 256;
/// Once it has a job, a look leaves the gates after this many to the next.
const GATES: usize = 16;

#[derive(Clone, Copy)]
pub struct Errand {
    pub tenant: TenantId,
    pub destination: i64,
    pub terms: PullTerms,
}

#[derive(Default)]
pub struct Haul {
    pub jobs: Vec<Pulled>,
    slots: usize,
    /// When to look again, if no bell will say so.
    pub next_at: Option<Time>,
}

/// What is the same for every gate of one look.
#[derive(Clone)]
struct Desk {
    errand: Errand,
    signer: Arc<Signer>,
    has_alerts: bool,
}

impl Haul {
    fn add(&mut self, more: Self) {
        self.jobs.extend(more.jobs);
        self.slots += more.slots;
        self.next_at = self.next_at.into_iter().chain(more.next_at).min();
    }

    fn with_more_due(self) -> Self {
        Self { next_at: Some(Time::EPOCH), ..self }
    }
}

impl Engine {
    pub(super) async fn look(&self, errand: Errand) -> Result<Haul> {
        let Errand { tenant, terms, .. } = errand;
        let key = self.actor().key;
        let reading = self.store().run_for(tenant, Access::Read, move |db| async move {
            try_join!(open_desk(&db, errand, key), due_gates(&db, errand.destination))
        });
        let (desk, gates) = reading.await?;
        let mut haul = Haul::default();
        for (visited, route) in gates.into_iter().enumerate() {
            let jobs = terms.max - haul.jobs.len();
            let slots = terms.max.max(LEAST_SLOTS).saturating_sub(haul.slots);
            if jobs == 0 || slots == 0 || visited >= GATES && !haul.jobs.is_empty() {
                return Ok(haul.with_more_due());
            }
            let want =
                Want { tenant, lane: route.lane.id, from: Position::START, slots, tenant_slots: 0 };
            let more = self.fetch(desk.clone(), want, route, jobs).await;
            if haul.jobs.is_empty() {
                haul.add(more?);
                continue;
            }
            // The jobs in hand must reach the caller, whatever has gone wrong since.
            match logged("a pull", more) {
                Some(more) => haul.add(more),
                None => return Ok(haul.with_more_due()),
            }
        }
        Ok(haul)
    }

    async fn fetch(&self, desk: Desk, want: Want, route: Route, jobs: usize) -> Result<Haul> {
        let engine = self.clone();
        let fetching = self.store().run_for(want.tenant, Access::Write, move |db| async move {
            // Unlike a worker, a caller may wait for the lock: nobody else's jobs wait with it.
            db.lock_flows(Vec::from_iter(route.flow)).await?;
            let claimed = engine.claim_in(&db, vec![(want, route)], jobs, Duration::ZERO).await?;
            let mut haul = Haul::default();
            for claim in claimed.lanes {
                haul.add(engine.hand_over(&db, &desk, claim, claimed.now).await?);
            }
            Ok(haul)
        });
        fetching.await
    }

    /// Stores what becomes of each claimed job.
    async fn hand_over(&self, db: &Db, desk: &Desk, claim: LaneClaim, now: Time) -> Result<Haul> {
        let next_at = match claim.remainder {
            Remainder::MoreFrom(_) => Some(Time::EPOCH),
            Remainder::NotBefore(time, _) => Some(time),
            _ => None,
        };
        let mut haul = Haul { jobs: Vec::new(), slots: claim.slots(), next_at };
        if claim.jobs.is_empty() {
            return Ok(haul);
        }
        let minds_outages = claim.jobs.iter().any(|job| job.spec.outage_grace.is_some());
        let api = if minds_outages { db.presence(API).await? } else { None };
        let audience = Audience { flow: claim.flow, has_alerts: desk.has_alerts };
        let jobs = Vec::from_iter(claim.jobs.iter().map(|job| job.progress.clone()));
        let mut reports = Vec::new();
        for job in claim.jobs {
            let (outcome, pulled) = self.begin(desk, &job, api, now)?;
            haul.jobs.extend(pulled);
            self.observe(&job, &outcome);
            reports.push(Report::new(job, outcome, None, audience, now));
        }
        let leases = db.lock_leases(leases_of(&reports)).await?;
        store_reports(db, Locked { jobs, leases, ..Locked::default() }, reports).await?;
        Ok(haul)
    }

    /// Begins the attempt, as if a receiver had answered 202, unless the job is not to be sent.
    fn begin(
        &self,
        desk: &Desk,
        job: &Job,
        api: Option<Presence>,
        now: Time,
    ) -> Result<(Outcome, Option<Pulled>)> {
        let progress = &job.progress;
        let spec = job.whole_spec();
        let taker = Taker::Caller(desk.errand.destination);
        if let Some(verdict) = without_sending(job, &spec, taker, api, now) {
            return Ok((progress.unsent(verdict), None));
        }
        let courier = &self.0.parts.courier;
        let Some(request) = courier.hand_over(self.parcel(job, &spec, now), &desk.signer) else {
            let reply = Reply::Failed(INVALID_JOB.to_owned());
            return Ok((progress.judge(&spec, reply, (now, now), 0.0), None));
        };
        let ack_within = spec.ack_within.unwrap_or(desk.errand.terms.ack_within);
        let token = AckToken { pulled_for: Some(ack_within), ..AckToken::of(progress) };
        let pulled = Pulled {
            id: progress.id,
            claim: progress.claims,
            request,
            ack_url: courier.ack_url(&token.seal(self.store())?),
            ack_within,
        };
        let outcome = Outcome {
            attempt: Some(progress.attempt(now, Duration::ZERO)),
            ..progress.unsent(Verdict::AwaitUntil(now + ack_within))
        };
        Ok((outcome, Some(pulled)))
    }

    /// Ends attempts that never reached their caller. They use none of their jobs' attempts.
    pub(super) async fn give_back(&self, tenant: TenantId, jobs: Vec<Pulled>) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let claims: HashMap<_, _> = jobs.into_iter().map(|job| (job.id, job.claim)).collect();
        let giving = self.store().run_for(tenant, Access::Write, move |db| async move {
            let mut jobs = db.lock_jobs(Vec::from_iter(claims.keys().copied())).await?;
            jobs.retain(|job| claims.get(&job.id) == Some(&job.claims));
            let now = db.store.now();
            let reports = jobs.iter().map(|job| job.interrupted(now, now).into()).collect();
            store_reports(&db, Locked { jobs, ..Locked::default() }, reports).await
        });
        giving.await
    }
}

/// Checks at each look what may have changed while the caller waited.
async fn open_desk(db: &Db, errand: Errand, key: Option<KeyId>) -> Result<Desk> {
    let has_access = async {
        match key {
            Some(key) => db.is_key_valid(key).await,
            None => Ok(true),
        }
    };
    let (has_access, mut tenants, destinations) = try_join!(
        has_access,
        db.tenants(vec![errand.tenant]),
        db.destinations(vec![errand.destination]),
    )?;
    let stored = tenants.pop().filter(|_| has_access).ok_or(Refusal::UnknownApiKey)?;
    if stored.tenant.suspended {
        return Err(Refusal::Suspended.into());
    }
    let destination =
        destinations.get(Some(errand.destination)).ok_or(Refusal::NotFound("destination"))?;
    if destination.is_damaged() {
        return Err(Refusal::Damaged(Damage::Destination).into());
    }
    if !destination.is_pulled() {
        return Err(Refusal::NotPulled.into());
    }
    let keyring = stored.keyring(&db.store).ok_or(Refusal::Damaged(Damage::Secrets))?;
    let signer = Signer::new(errand.tenant, &keyring, db.store.now());
    Ok(Desk { errand, signer: signer.into(), has_alerts: stored.tenant.has_alerts })
}

/// One route for each gate that may have a due job. They come in an order by lot, so that no
/// flow's backlog keeps another's jobs out.
async fn due_gates(db: &Db, destination: i64) -> Result<Vec<Route>> {
    let (lanes, now) = try_join!(db.lanes_to(destination), db.exact_now())?;
    let mut routes = db.routes(&db.lanes_behind(&lanes, now).await?).await?;
    routes.retain(|route| Taker::of(route.lane) == Taker::Caller(destination));
    routes.sort_unstable_by_key(Route::gate);
    routes.dedup_by_key(|route| route.gate());
    routes.shuffle(&mut rand::rng());
    Ok(routes)
}
