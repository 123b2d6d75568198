//! Makes the jobs of schedules whose time has come. Every worker does, so none waits for a leader.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::try_join;

use super::rules::catch_up;
use super::{Engine, Result, logged};
use crate::model::id::TenantId;
use crate::model::placement::Placement;
use crate::model::time::Time;
use crate::store::{Access, Db, StoredSchedule, WORKERS, Writes};

/// How soon a schedule that has just been stored is noticed.
const POLL: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Bounds one transaction, in slots of a payload's weight.
const SLOTS_PER_ROUND: usize = 250;

/// The last due time and tenant that a round served. The next starts after all of that tenant's
/// schedules at that time, so that tenants whose runs come at one instant take turns.
pub type Cursor = (Time, TenantId);
pub const START: Cursor = (Time::EPOCH, TenantId::NONE);

pub async fn run(engine: Engine) {
    let store = engine.store();
    loop {
        let next = store.run(Access::WorkerRead, |db| async move { db.next_run().await }).await;
        let wait = logged("reading schedules", next).flatten().map_or(POLL, |run| store.until(run));
        tokio::time::sleep(wait.min(POLL)).await;
        if wait < POLL {
            tokio::time::sleep(run_all_due(&engine).await).await;
        }
    }
}

/// Returns how long to pause.
async fn run_all_due(engine: &Engine) -> Duration {
    let mut cursor = START;
    loop {
        match logged("running schedules", engine.run_due_schedules(cursor).await) {
            Some(Some(next)) => cursor = next,
            // Another node is at it.
            Some(None) if cursor == START => return POLL / 10,
            Some(None) => return Duration::ZERO,
            None => return PAUSE_AFTER_FAILURE,
        }
    }
}

impl Engine {
    /// One round. The jobs and the move to the next run are one transaction under the schedule's
    /// row lock, so a run makes one job however many nodes ask. `None` if nothing was due.
    pub(super) async fn run_due_schedules(&self, after: Cursor) -> Result<Option<Cursor>> {
        let round = self.store().run(Access::DurableWorkerWrite, move |db| async move {
            let now = db.store.now();
            let mut due = db.lock_due_schedules(after, now, SLOTS_PER_ROUND).await?;
            if due.is_empty() && after != START {
                due = db.lock_due_schedules(START, now, SLOTS_PER_ROUND).await?;
            }
            let place = |due: &StoredSchedule| (due.schedule.next_at.unwrap_or(now), due.tenant);
            let Some(last) = due.iter().map(place).max() else { return Ok(None) };
            make_runs(&db, due, now).await.map(|()| Some(last))
        });
        round.await
    }
}

async fn make_runs(db: &Db, mut due: Vec<StoredSchedule>, now: Time) -> Result<()> {
    db.add_destinations(&mut due).await?;
    let owners = HashSet::<_>::from_iter(due.iter().map(|due| due.tenant));
    let (workers, tenants) = try_join!(db.presence(WORKERS), db.tenants(Vec::from_iter(owners)))?;
    let resumed: HashMap<_, _> = tenants.iter().map(|of| (of.tenant.id, of.resumed_at)).collect();

    let (mut writes, mut advanced, mut slots) = (Writes::new(now), Vec::new(), 0);
    for mut stored in due {
        let (tenant, schedule) = (stored.tenant, &mut stored.schedule);
        if schedule.spec.is_damaged() {
            tracing::error!(tenant_id = %tenant, schedule = ?schedule.name, "a schedule cannot be read, and is set aside");
        } else if slots >= SLOTS_PER_ROUND {
            continue;
        } else {
            let since =
                catch_up::served_since(workers, resumed.get(&tenant).copied().flatten(), now);
            let (runs, next_at) =
                catch_up::runs(&schedule.timetable, schedule.next_at.unwrap_or(now), since, now);
            for &run in &runs {
                let (progress, request) = db.store.new_job(
                    tenant,
                    &schedule.draft(run),
                    schedule.destination.as_deref(),
                )?;
                writes.insert(progress, request);
            }
            slots += runs.len() * Placement::weight_of(schedule.body.len());
            schedule.next_at = next_at;
        }
        advanced.push(stored);
    }
    try_join!(db.apply(writes), db.advance_schedules(advanced)).map(drop)
}
