//! Claiming from a flow whose keys take turns, under the flow's lock.
//!
//! A key's turns are read before its jobs, and only those are deleted. So a write that commits in
//! between leaves its turn behind, and no job is forgotten.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::try_join;

use crate::engine::Result;
use crate::engine::rules::keys::{self, KeyState, Service};
use crate::model::flow::KeyRules;
use crate::model::id::{LaneId, LeaseId};
use crate::model::job::{Job, Position, Progress};
use crate::model::placement::{KeyQueue, Stage};
use crate::model::time::Time;
use crate::store::{Db, KeyPace, Lease, StoredFlow, Writes};

const ADOPTIONS: usize = 250;
/// A claim looks at this many turns even if few jobs may start, since many keys may have to wait.
const LEAST_TURNS: usize = 32;
/// About as many turns as one claim deletes at most. A paused flow can have gathered many.
const MOST_TURNS: usize = 5000;
/// For a key whose job another transaction has locked.
const CONTENDED: Duration = Duration::from_millis(10);
/// A later turn is left to its job's ticket, or to the sweeper, so that no worker keeps the lane.
const SOON: Duration = Duration::from_mins(2);

/// When a key has its next turn.
pub enum Leftover {
    Due,
    Soon(Time),
    Nothing,
}

impl Leftover {
    pub fn from(next_turn: Option<Time>, now: Time) -> Self {
        match next_turn {
            Some(time) if time <= now => Self::Due,
            Some(time) if time <= now + SOON => Self::Soon(time),
            _ => Self::Nothing,
        }
    }
}

/// Takes up to `starts` jobs, of which the last may overshoot `slots`, under a lease.
pub async fn take(
    db: &Db,
    stored: &StoredFlow,
    (starts, slots): (usize, usize),
    (now, until): (Time, Time),
) -> Result<(Vec<Job>, Leftover)> {
    let (flow, lane, tenant, rules) =
        (stored.lane, stored.lane.twin(), stored.tenant, &stored.flow.keys);
    let unfinished = adopt(db, stored, now).await?;
    let look = starts.max(LEAST_TURNS);
    let mut page = db.first_turns(lane, look + 1).await?;
    let beyond = page.split_off(page.partition_point(|turn| turn.due_at <= now).min(look));
    let mut next_turns = Vec::from_iter(beyond.first().map(|turn| turn.due_at));
    next_turns.extend(unfinished.iter().next().map(|_| now));

    let mut seen = if rules.ordered { unfinished } else { HashSet::new() };
    let keys =
        Vec::from_iter(page.iter().map(|turn| turn.flow_key).filter(|&key| seen.insert(key)));
    let share = starts.div_ceil(keys.len().max(1));
    let (mut turns, mut states) = look_at(db, lane, rules, &keys, share).await?;
    let (mut served, mut room) = (HashMap::new(), Room { starts, slots });
    for &key in &keys {
        let state = states.remove(&key).unwrap_or_default();
        match room.starts_for(&state.front).min(share) {
            0 => next_turns.push(now),
            most => drop(served.insert(key, room.less(keys::serve(rules, state, most, now)))),
        }
    }

    let id = LeaseId(db.store.mint_id());
    let chosen = served.values().flat_map(|service| &service.starts).cloned().collect();
    let jobs = db.with_requests(db.take_chosen(chosen, id).await?).await?;
    let taken = HashSet::<_>::from_iter(jobs.iter().map(|job| job.progress.id));
    let (mut writes, mut paces) = (Writes::new(now), Vec::new());
    for (&key, Service { starts, next_turn, pace }) in &mut served {
        if !starts.iter().all(|job| taken.contains(&job.id)) {
            *next_turn = Some(now + CONTENDED);
        }
        next_turn
            .iter()
            .for_each(|&due_at| writes.give_turn(tenant, KeyQueue { flow, key }, due_at));
        next_turns.extend(*next_turn);
        paces.extend(pace.map(|(next_start_micros, expires_at)| KeyPace {
            flow_key: key,
            lane,
            tenant,
            next_start_micros,
            expires_at,
        }));
    }

    turns.extend(page.iter().map(|turn| (turn.flow_key, turn.id)));
    db.delete_turns(
        turns.into_iter().filter(|(key, _)| served.contains_key(key)).map(|(_, id)| id).collect(),
    )
    .await?;
    let job_ids = Vec::from_iter(taken);
    let lease = Lease { id, lane, tenant, flow: Some(flow), taken_at: now, until, job_ids };
    db.insert_leases(Vec::from_iter((!jobs.is_empty()).then_some(lease))).await?;
    db.save_key_paces(paces).await?;
    db.apply(writes).await?;
    Ok((jobs, Leftover::from(next_turns.into_iter().min(), now)))
}

/// Moves due jobs from the flow's plain lanes into its twin lane. If more are left, it returns
/// their keys, whose order is not known yet.
async fn adopt(db: &Db, stored: &StoredFlow, now: Time) -> Result<HashSet<i64>> {
    let (mut writes, mut unfinished) = (Writes::new(now), HashSet::new());
    for lane in stored.plain_lanes() {
        let due = db.waiting::<Position>(lane, Position::START, now, ADOPTIONS).await?;
        let locked =
            db.try_lock_for_claim(due.iter().map(|position| position.id).collect()).await?;
        let is_unfinished = due.len() == ADOPTIONS || locked.len() < due.len();
        for job in locked
            .iter()
            .filter(|job| job.placement.lane == lane && job.next_attempt_at().is_some())
        {
            let placement = job.placement.adopted(job.tenant, stored.lane);
            unfinished.extend(placement.flow_key.filter(|_| is_unfinished));
            writes.advance(job, Progress { placement, ..job.clone() });
        }
    }
    db.apply(writes).await.map(|()| unfinished)
}

/// The keys' turns, each as its key and its id, and then the keys themselves.
async fn look_at(
    db: &Db,
    lane: LaneId,
    rules: &KeyRules,
    keys: &[i64],
    share: usize,
) -> Result<(Vec<(i64, i64)>, HashMap<i64, KeyState>)> {
    if keys.is_empty() {
        return Ok(Default::default());
    }
    let turns = db.turns_of(lane, keys, MOST_TURNS / keys.len()).await?;
    let fronts = async {
        if rules.ordered {
            let first = if rules.block_on_death() { Stage::Blocking } else { Stage::Running };
            return db.key_fronts(lane, keys, (first, Stage::Waiting), 1).await;
        }
        let limit = share.min(rules.concurrency.map_or(share, |most| most as usize)) + 1;
        let of = |stage| db.key_fronts(lane, keys, (stage, stage), limit);
        try_join!(of(Stage::Started), of(Stage::Waiting))
            .map(|(started, waiting)| [started, waiting].concat())
    };
    let only_if = |is_needed: bool| if is_needed { keys } else { &[] };
    let (fronts, running, paces) = try_join!(
        fronts,
        db.running_by_key(lane, only_if(rules.concurrency.is_some() && !rules.ordered)),
        db.key_paces(lane, only_if(rules.rate_per_second.is_some()))
    )?;
    let mut states = HashMap::<i64, KeyState>::new();
    for job in fronts {
        let key = job.placement.flow_key.unwrap_or_default();
        let (running, next_start_micros) =
            (running.get(&key).copied().unwrap_or(0), paces.get(&key).copied().unwrap_or(0));
        states
            .entry(key)
            .or_insert(KeyState { front: Vec::new(), running, next_start_micros })
            .front
            .push(job);
    }
    Ok((turns, states))
}

/// What the claim has left to give.
struct Room {
    starts: usize,
    slots: usize,
}

impl Room {
    fn starts_for(&self, front: &[Progress]) -> usize {
        let heaviest = front.iter().map(|job| job.placement.weight).max().unwrap_or(1);
        self.starts.min(self.slots.div_ceil(heaviest))
    }

    fn less(&mut self, service: Service) -> Service {
        self.starts -= service.starts.len();
        self.slots =
            self.slots.saturating_sub(service.starts.iter().map(|job| job.placement.weight).sum());
        service
    }
}
