//! The safety net: finds lanes whose ticket never came.
//!
//! A pass costs the same however many jobs wait and however long they have been held back. It
//! reads each due time once, as the clock passes it, and remembers the lanes that are behind. It
//! looks again at a bounded number of those, and at a bounded number of all other lanes in turn,
//! for a job that was written behind its back.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures_util::try_join;

use super::issue::issue;
use crate::engine::rules::claim::{Clearance, Clearances};
use crate::engine::rules::flow;
use crate::engine::worker::WorkerHandle;
use crate::engine::{Engine, Result, logged};
use crate::model::id::{LaneId, TenantId};
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::store::{Access, Db, Store, StoredFlow};

const PASS: Duration = Duration::from_millis(400);
const OVERDUE: Duration = Duration::from_millis(600);
const PAGE: usize = 2000;
/// In each pass: how many lanes that are behind it looks at again, and how many others it visits.
const RECHECKS: usize = 200;
const VISITS: usize = 100;
const FIRST_LANE: LaneId = LaneId(i64::MIN);

/// Without a worker it only keeps the gauge, which must rise when no worker is left, too.
pub async fn run(engine: Engine, worker: Option<WorkerHandle>) {
    let mut sweeper = Sweeper::default();
    loop {
        let (started, now) = (Instant::now(), engine.store().now());
        if let Some(missed) = logged("sweeping", sweeper.pass(engine.store(), now - OVERDUE).await)
        {
            engine.metrics().set_oldest_overdue(now.since(sweeper.oldest().unwrap_or(now)));
            worker
                .iter()
                .for_each(|worker| missed.iter().for_each(|&lane| worker.wake_missed(lane)));
        }
        tokio::time::sleep((started.elapsed() * 10).clamp(PASS, PASS * 3)).await;
    }
}

/// Issues tickets for whatever a tenant has overdue. If that fails, a pass finds it.
pub async fn wake_tenant(engine: Engine, tenant: TenantId) {
    let lanes = every_overdue_lane(engine.store(), engine.now()).await.unwrap_or_default();
    let own = lanes.into_iter().filter(|(_, owner)| *owner == tenant);
    issue(&engine, own.map(|(lane, _)| WakeUp { due_at: Time::EPOCH, lane, tenant }).collect())
        .await;
}

#[derive(Default)]
pub struct Sweeper {
    /// Every due time up to here has been read.
    frontier: Option<Time>,
    /// One small entry for each lane with an overdue job.
    behind: HashMap<LaneId, Watch>,
    /// Where the round of all lanes goes on.
    visited: Option<LaneId>,
    passes: u64,
}

#[derive(Clone, Copy)]
struct Watch {
    tenant: TenantId,
    /// When its first waiting job fell due, unless the lane is held.
    head: Option<Time>,
    /// Nothing seemed to keep that job from starting.
    is_suspect: bool,
    pass: u64,
}

impl Sweeper {
    /// Returns the lanes that have stood at the same startable job in two passes running. One that
    /// has just been resumed, or given an old job back, has its ticket on the way.
    pub async fn pass(&mut self, store: &Store, due_by: Time) -> Result<Vec<WakeUp>> {
        self.passes += 1;
        let (lanes, mut missed) = (self.candidates(store, due_by).await?, Vec::new());
        for lanes in Vec::from_iter(lanes).chunks(PAGE) {
            let (lanes, pass) = (lanes.to_vec(), self.passes);
            let found = store.run(Access::WorkerRead, move |db| examine(db, lanes, due_by, pass));
            for (lane, watch) in found.await? {
                let before = self.behind.remove(&lane).filter(|before| before.is_suspect);
                let Some(mut watch) = watch else { continue };
                if let Some(due_at) = watch.head
                    && watch.is_suspect
                    && before.is_some_and(|before| before.head == watch.head)
                {
                    missed.push(WakeUp { due_at, lane, tenant: watch.tenant });
                    watch.is_suspect = false;
                }
                self.behind.insert(lane, watch);
            }
        }
        self.frontier = Some(due_by);
        Ok(missed)
    }

    /// When the longest-waiting job that is not held fell due.
    pub fn oldest(&self) -> Option<Time> {
        self.behind.values().filter_map(|watch| watch.head).min()
    }

    async fn candidates(
        &mut self,
        store: &Store,
        due_by: Time,
    ) -> Result<HashMap<LaneId, TenantId>> {
        let Some(frontier) = self.frontier else { return every_overdue_lane(store, due_by).await };
        let due_after = |after, limit| {
            store.run(Access::WorkerRead, move |db| async move {
                db.wake_ups(after, due_by, limit).await
            })
        };
        let Some(oldest) = due_after((Time::EPOCH, FIRST_LANE), 1).await?.pop() else {
            self.behind.clear();
            return Ok(HashMap::new());
        };
        let mut lanes = HashMap::from([(oldest.lane, oldest.tenant)]);

        let mut after = Some((frontier, LaneId(i64::MAX)));
        while let Some(start) = after {
            let page = due_after(start, PAGE).await?;
            after = page.get(PAGE - 1).map(|last| (last.due_at, last.lane));
            lanes.extend(page.iter().map(|wake_up| (wake_up.lane, wake_up.tenant)));
        }

        let mut watched = Vec::from_iter(&self.behind);
        watched.sort_unstable_by_key(|(_, watch)| (!watch.is_suspect, watch.pass));
        let suspects = watched.partition_point(|(_, watch)| watch.is_suspect);
        lanes.extend(
            watched.iter().take(suspects + RECHECKS).map(|(lane, watch)| (**lane, watch.tenant)),
        );

        self.visited =
            visit(store, self.visited.unwrap_or(FIRST_LANE), due_by, VISITS, &mut lanes).await?;
        Ok(lanes)
    }
}

pub async fn every_overdue_lane(store: &Store, due_by: Time) -> Result<HashMap<LaneId, TenantId>> {
    let (mut lanes, mut visited) = (HashMap::new(), Some(FIRST_LANE));
    while let Some(after) = visited {
        visited = visit(store, after, due_by, PAGE, &mut lanes).await?;
    }
    Ok(lanes)
}

/// Adds the overdue ones among the `count` lanes after `after`. Returns the last, if more may follow.
async fn visit(
    store: &Store,
    after: LaneId,
    due_by: Time,
    count: usize,
    overdue: &mut HashMap<LaneId, TenantId>,
) -> Result<Option<LaneId>> {
    let read = move |db: Db| async move { db.lanes_after(after, due_by, count).await };
    let lanes = store.run(Access::WorkerRead, read).await?;
    overdue.extend(lanes.iter().filter_map(|&(lane, tenant)| Some((lane, tenant?))));
    Ok(lanes.get(count - 1).map(|(lane, _)| *lane))
}

/// `None` for a lane that is not behind.
async fn examine(
    db: Db,
    lanes: Vec<(LaneId, TenantId)>,
    due_by: Time,
    pass: u64,
) -> Result<Vec<(LaneId, Option<Watch>)>> {
    let (ids, owners): (Vec<_>, HashSet<_>) = lanes.iter().copied().unzip();
    let (mut tenants, flows, heads) = try_join!(
        db.tenants(Vec::from_iter(owners)),
        db.flows_governing(ids.clone()),
        db.first_waiting(ids, due_by),
    )?;
    tenants.retain(|stored| !stored.tenant.damaged);
    let clearances = Clearances::new(tenants.iter().map(|stored| &stored.tenant), &flows);
    let heads: HashMap<_, _> = heads.iter().map(|job| (job.placement.lane, job.due_at)).collect();

    let mut found = Vec::new();
    for (lane, tenant) in lanes {
        let Some(&head) = heads.get(&lane) else {
            found.push((lane, None));
            continue;
        };
        let (head, is_suspect) = match clearances.of(tenant, lane) {
            Clearance::Held => (None, false),
            Clearance::Open => (head, true),
            Clearance::Metered(stored) => examine_flow(&db, stored, (lane, head), due_by).await?,
        };
        found.push((lane, Some(Watch { tenant, head, is_suspect, pass })));
    }
    Ok(found)
}

/// Since when the flow could have started a job from this lane, and whether it should have.
async fn examine_flow(
    db: &Db,
    stored: &StoredFlow,
    (lane, mut head): (LaneId, Option<Time>),
    due_by: Time,
) -> Result<(Option<Time>, bool)> {
    if lane == stored.lane.twin() {
        let first_turn = db.first_turns(lane, 1).await?.pop();
        head = first_turn.map(|turn| turn.due_at).filter(|&due_at| due_at <= due_by);
    }
    if head.is_none() || flow::shut_until(stored, due_by).is_some() {
        return Ok((None, false));
    }
    let is_suspect = flow::rate_allowed_by(stored, due_by)
        && (!flow::is_bounded(stored)
            || flow::room(stored, db.in_flight(stored, Time::EPOCH).await?) > 0);
    Ok((head, is_suspect))
}
