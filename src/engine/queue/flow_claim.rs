//! Claiming from flows: many in one transaction, each under its row's lock.
//!
//! A claim never waits for such a lock. Its holder may be frozen, and a worker has few claims.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::try_join;
use parking_lot::Mutex;

use super::claim::LaneClaim;
use super::key_claim::{self, Leftover};
use crate::engine::rules::claim::{Remainder, Want};
use crate::engine::rules::flow::{self, Allowance};
use crate::engine::{Engine, Result};
use crate::model::id::LaneId;
use crate::model::job::{Job, Position};
use crate::model::time::Time;
use crate::store::{Access, Db, InFlight, KeyTurn, LaneHead, StoredFlow, Waiting};

/// After this a flow is read from its start again.
const BOOKMARK_LIFE: Duration = Duration::from_secs(30);
/// For a flow that another transaction has locked.
const CONTENDED: Duration = Duration::from_millis(3);

/// Where this node last found each flow's waiting jobs and leases to begin. Behind that lie only
/// dead index entries, which PostgreSQL cannot remove while some old transaction is open. It holds
/// the flows that were claimed from lately.
#[derive(Default)]
pub struct Bookmarks(Mutex<HashMap<LaneId, Bookmark>>);

#[derive(Clone, Copy)]
struct Bookmark {
    jobs_from: Position,
    leases_since: Time,
    made_at: Time,
}

impl Bookmarks {
    fn get(&self, flow: LaneId, now: Time) -> Bookmark {
        let start =
            Bookmark { jobs_from: Position::START, leases_since: Time::EPOCH, made_at: now };
        self.0.lock().get(&flow).copied().filter(|mark| mark.holds_at(now)).unwrap_or(start)
    }

    fn keep(&self, marks: Vec<(LaneId, Bookmark)>, now: Time) {
        let mut kept = self.0.lock();
        if kept.len() + marks.len() > kept.capacity() {
            kept.retain(|_, mark| mark.holds_at(now));
        }
        kept.extend(marks);
    }
}

impl Bookmark {
    /// A clock that has stepped back could put a new lease before `leases_since`.
    fn holds_at(&self, now: Time) -> bool {
        (self.leases_since..self.made_at + BOOKMARK_LIFE).contains(&now)
    }
}

impl Engine {
    pub(in crate::engine) async fn claim_from_flows(
        &self,
        wants: Vec<(Want, LaneId)>,
        lease: Duration,
    ) -> Result<Vec<LaneClaim>> {
        let engine = self.clone();
        let claiming = self.store().run(Access::WorkerWrite, move |db| async move {
            let locked = db.try_lock_flows(wants.iter().map(|(_, flow)| *flow).collect()).await?;
            let owners = HashSet::<_>::from_iter(locked.iter().map(|stored| stored.tenant));
            // After the locks, so that a flow's leases are taken in the order of their times.
            let (now, tenants) = try_join!(db.exact_now(), db.tenants(Vec::from_iter(owners)))?;
            let is_active =
                |id| tenants.iter().any(|of| of.tenant.id == id && !of.tenant.suspended);

            let mut locked: HashMap<_, _> =
                locked.into_iter().map(|flow| (flow.lane, flow)).collect();
            let (mut claims, mut surveys) = (Vec::new(), Vec::new());
            for (want, flow) in wants {
                match locked.remove(&flow) {
                    // It is locked or deleted, or its other lane is being served.
                    None => {
                        let again = Remainder::NotBefore(now + CONTENDED, want.from);
                        claims.push(LaneClaim::empty(want, again));
                    }
                    Some(stored) if stored.flow.paused || !is_active(stored.tenant) => {
                        claims.push(LaneClaim::empty(want, Remainder::Held));
                    }
                    Some(stored) if let Some(time) = flow::shut_until(&stored, now) => {
                        claims.push(LaneClaim::empty(want, Remainder::NotBefore(time, want.from)));
                    }
                    Some(stored) => {
                        let mark = engine.0.bookmarks.get(flow, now);
                        surveys.push(Survey::take(&db, want, stored, mark, now));
                    }
                }
            }
            let surveys = try_join_all(surveys).await?;

            let heads = Vec::from_iter(surveys.iter().flat_map(Survey::heads));
            let mut jobs = db.take(&heads, now, now + lease).await?.open(&db.store);
            let (mut paced, mut marks) = (Vec::new(), Vec::new());
            for mut survey in surveys {
                claims.push(if survey.is_keyed {
                    survey.claim_by_key(&db, now, now + lease).await?
                } else {
                    let own = survey.stored.lanes().filter_map(|lane| jobs.remove(&lane)).flatten();
                    survey.conclude(own.collect(), now)
                });
                marks.push((survey.stored.lane, survey.mark));
                paced.extend(survey.has_spent.then_some(survey.stored));
            }
            db.save_flows(paced).await.map(|()| (claims, marks, now))
        });
        let (claims, marks, now) = claiming.await?;
        self.0.bookmarks.keep(marks, now);
        Ok(claims)
    }
}

/// One flow, as a claim finds it.
struct Survey {
    want: Want,
    stored: StoredFlow,
    mark: Bookmark,
    /// The first waiting jobs of its plain lanes, in due order: one more than may start, if so many wait.
    due: Vec<(Position, LaneId)>,
    first_turn: Option<KeyTurn>,
    /// Its keys take turns, so all its jobs must go through its twin lane.
    is_keyed: bool,
    allowance: Allowance,
    has_spent: bool,
}

impl Survey {
    async fn take(
        db: &Db,
        want: Want,
        stored: StoredFlow,
        mut mark: Bookmark,
        now: Time,
    ) -> Result<Self> {
        let (from, count) =
            (mark.jobs_from.min(want.from), flow::most_starts(&stored, want.slots, now) + 1);
        let waiting = stored.plain_lanes().map(|lane| async move {
            let jobs = db.waiting::<Waiting>(lane, from, now, count).await?;
            Result::<_>::Ok(jobs.into_iter().map(move |job| (job, lane)))
        });
        let running = async {
            match flow::is_bounded(&stored) {
                true => db.in_flight(&stored, mark.leases_since).await,
                false => {
                    Ok(InFlight { first_taken_at: Some(mark.leases_since), ..InFlight::default() })
                }
            }
        };
        let (waiting, in_flight, mut turns) =
            try_join!(try_join_all(waiting), running, db.first_turns(stored.lane.twin(), 1))?;
        mark.leases_since = in_flight.first_taken_at.unwrap_or(now);
        let (waiting, first_turn) = (Vec::from_iter(waiting.into_iter().flatten()), turns.pop());
        let turn_since = first_turn.map(|turn| turn.due_at).filter(|&due_at| due_at <= now);
        let has_keys =
            turn_since.is_some() || waiting.iter().any(|(job, _)| job.flow_key.is_some());
        let mut due = Vec::from_iter(waiting.into_iter().map(|(job, lane)| (job.position, lane)));
        due.sort_unstable();
        let waiting_since =
            due.first().map(|(first, _)| first.due_at).into_iter().chain(turn_since).min();
        let allowance =
            Allowance::new(&stored, in_flight, waiting_since.unwrap_or(now), want.slots, now);
        let is_keyed = has_keys || !stored.flow.keys.are_none();
        Ok(Self { want, stored, mark, due, first_turn, is_keyed, allowance, has_spent: false })
    }

    /// Each plain lane's part of the jobs that may start.
    fn heads(&self) -> impl Iterator<Item = LaneHead> {
        self.stored.plain_lanes().filter(|_| !self.is_keyed).filter_map(|lane| {
            let mut own = self.due.iter().take(self.allowance.starts).filter(|(_, of)| *of == lane);
            let (from, flow) = (own.next()?.0, Some(self.stored.lane));
            Some(LaneHead { lane, flow, from, slots: self.want.slots, jobs: 1 + own.count() })
        })
    }

    fn conclude(&mut self, mut jobs: Vec<Job>, now: Time) -> LaneClaim {
        jobs.sort_unstable_by_key(|job| job.progress.position());
        let is_left =
            |due: &Position| jobs.binary_search_by_key(due, |job| job.progress.position()).is_err();
        let next = self.due.iter().map(|(position, _)| *position).find(is_left);
        self.mark.jobs_from = next.unwrap_or(Position::first_at(now));
        self.charge(jobs, next, now)
    }

    async fn claim_by_key(&mut self, db: &Db, now: Time, until: Time) -> Result<LaneClaim> {
        let (starts, from) = (self.allowance.starts, self.want.from);
        let (jobs, leftover) = match self.first_turn.filter(|_| self.due.is_empty()) {
            _ if starts > 0 => {
                key_claim::take(db, &self.stored, (starts, self.want.slots), (now, until)).await?
            }
            Some(turn) => (Vec::new(), Leftover::from(Some(turn.due_at), now)),
            None => (Vec::new(), Leftover::from(self.due.first().map(|_| now), now)),
        };
        let mut claim = self.charge(jobs, Some(from), now);
        claim.remainder = match leftover {
            Leftover::Due if claim.jobs.len() >= starts => claim.remainder,
            Leftover::Due => Remainder::MoreFrom(from),
            Leftover::Soon(time) => Remainder::NotBefore(time, from),
            Leftover::Nothing => Remainder::NothingBy(now),
        };
        Ok(claim)
    }

    /// `next` is the due job that is left.
    fn charge(&mut self, jobs: Vec<Job>, next: Option<Position>, now: Time) -> LaneClaim {
        let is_sent = |job: &&Job| {
            !job.is_unreadable()
                && job.members().is_none()
                && !job.progress.is_too_late(&job.spec, now)
        };
        self.has_spent =
            self.allowance.spend(&mut self.stored, jobs.iter().filter(is_sent).count());
        let StoredFlow { lane, flow, .. } = &self.stored;
        let is_awaited =
            self.is_keyed || flow.concurrency.is_some() || flow.breaker.failures.is_some();
        let mut claim = LaneClaim {
            want: self.want,
            jobs,
            remainder: Remainder::Held,
            flow: Some(*lane),
            is_awaited,
        };
        let is_full = claim.slots() >= self.want.slots;
        claim.remainder = self.allowance.remainder(claim.jobs.len(), is_full, next);
        claim
    }
}
