//! Brings waiting jobs in line with a changed destination or flow, so that the change itself costs
//! the same however many there are. Each round picks one at random, so none waits for another.

use crate::engine::{Engine, Result};
use crate::model::id::{JobId, LaneId};
use crate::model::job::{Progress, State};
use crate::model::placement::KeyQueue;
use crate::model::ticket::WakeUp;
use crate::store::{Access, Writes};

impl Engine {
    /// Looks at up to `limit` jobs of a destination whose origin or flow has changed, and moves them
    /// to their new lane. A job that falls due sooner is moved by its claim. Returns 1 if it did so.
    pub(in crate::engine) async fn move_jobs(&self, limit: usize) -> Result<usize> {
        let found = self.store().run(Access::WorkerRead, |db| async move {
            db.moving_destination(rand::random()).await
        });
        let Some(hash) = found.await? else { return Ok(0) };
        let moving = self.store().run(Access::BulkWrite, move |db| async move {
            let Some(cursor @ (phase, _)) =
                db.lock_destination(hash).await?.and_then(|stored| stored.moving)
            else {
                return Ok(());
            };
            let ids = db.jobs_to(hash, cursor, limit).await?;
            let next = match (ids.get(limit - 1), phase) {
                (Some(&last), _) => Some((phase, last)),
                (None, State::Scheduled) => Some((State::Retrying, JobId(0))),
                (None, State::Retrying) => Some((State::Dead, JobId(0))),
                (None, _) => None,
            };
            let mut writes = Writes::new(db.store.now());
            for job in db.with_specs(db.lock_jobs(ids).await?).await? {
                let mut moved = job.progress.clone();
                moved.place(job.proper_placement());
                if moved != job.progress && moved.may_be_repaired().is_ok() && !job.is_unreadable()
                {
                    writes.advance(&job.progress, moved);
                }
            }
            db.note_moving(hash, next).await?;
            db.apply(writes).await
        });
        moving.await.map(|()| 1)
    }

    /// Gives a turn to up to `limit` keys of a flow whose key rules have changed, and frees those
    /// that a dead job no longer blocks. Returns 1 if it did so.
    pub(in crate::engine) async fn review_keys(&self, limit: usize) -> Result<usize> {
        let found = self.store().run(Access::WorkerRead, |db| async move {
            db.flow_in_review(LaneId(rand::random())).await
        });
        let Some(flow) = found.await? else { return Ok(0) };
        let reviewing = self.store().run(Access::BulkWrite, move |db| async move {
            let Some(mut stored) = db.lock_flows(vec![flow]).await?.pop() else { return Ok(()) };
            let (tenant, lane, mut writes) =
                (stored.tenant, flow.twin(), Writes::new(db.store.now()));
            let freed = db
                .blocking_jobs(flow, if stored.flow.keys.block_on_death() { 0 } else { limit })
                .await?;
            if let Some(from) = stored.review_from.filter(|_| freed.is_empty()) {
                let keys = db.keys_from(lane, from, limit).await?;
                stored.review_from = keys.get(limit - 1).and_then(|last| last.checked_add(1));
                keys.into_iter()
                    .for_each(|key| writes.give_turn(tenant, KeyQueue { flow, key }, writes.now));
                db.wake([WakeUp { due_at: writes.now, lane, tenant }]);
            }
            for job in db.lock_jobs(freed).await?.iter().filter(|job| job.phase == State::Dead) {
                writes.advance(job, Progress { stage: None, ..job.clone() });
            }
            db.save_flows(vec![stored]).await?;
            db.apply(writes).await
        });
        reviewing.await.map(|()| 1)
    }
}
