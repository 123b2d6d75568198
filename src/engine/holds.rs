//! Works out why a job that is due has not started.

use super::rules::flow;
use super::{Engine, Result};
use crate::model::flow::Hold;
use crate::model::job::{Job, Progress};
use crate::model::placement::Stage;
use crate::model::time::Time;
use crate::store::{Access, Db, StoredFlow};

impl Engine {
    /// Fills in `held_by` for jobs of one tenant. It reads nothing unless one of them is due.
    pub async fn explain_holds(&self, jobs: &mut [Job]) -> Result<()> {
        let now = self.store().now();
        let mut due = Vec::from_iter(
            jobs.iter_mut()
                .filter(|job| job.progress.next_attempt_at().is_some_and(|at| at <= now)),
        );
        let waiting = Vec::from_iter(due.iter().map(|job| job.progress.clone()));
        let Some(tenant) = waiting.first().map(|job| job.tenant) else { return Ok(()) };
        let holds = self.store().run_for(tenant, Access::Read, move |db| async move {
            if db.tenants(vec![tenant]).await?.iter().any(|stored| stored.tenant.suspended) {
                return Ok(vec![Some(Hold::Suspension); waiting.len()]);
            }
            let mut flows =
                db.flows_governing(waiting.iter().map(|job| job.placement.lane).collect()).await?;
            flows.sort_unstable_by_key(|stored| stored.lane);
            flows.dedup_by_key(|stored| stored.lane);
            let mut holds = vec![None; waiting.len()];
            for stored in &flows {
                let is_governed =
                    |job: &Progress| stored.lanes().any(|lane| lane == job.placement.lane);
                let own = waiting.iter().zip(&mut holds).filter(|(job, _)| is_governed(job));
                explain(&db, stored, own.collect(), now).await?;
            }
            Ok(holds)
        });
        due.iter_mut().zip(holds.await?).for_each(|(job, hold)| job.held_by = hold);
        Ok(())
    }
}

async fn explain(
    db: &Db,
    stored: &StoredFlow,
    jobs: Vec<(&Progress, &mut Option<Hold>)>,
    now: Time,
) -> Result<()> {
    let (lane, rules) = (stored.lane.twin(), &stored.flow.keys);
    let key_of = |job: &Progress| {
        job.placement.adopted(job.tenant, stored.lane).flow_key.unwrap_or_default()
    };
    let mut keys =
        Vec::from_iter(jobs.iter().filter(|_| !rules.are_none()).map(|(job, _)| key_of(job)));
    keys.sort_unstable();
    keys.dedup();
    let first = if rules.block_on_death() { Stage::Blocking } else { Stage::Running };
    let fronts = db.key_fronts(lane, &keys, (first, Stage::Waiting), 1).await?;
    let (running, paces) =
        (db.running_by_key(lane, &keys).await?, db.key_paces(lane, &keys).await?);
    let is_full = flow::room(stored, db.in_flight(stored, Time::EPOCH).await?) == 0;
    for (job, hold) in jobs {
        let key = key_of(job);
        let ahead = fronts.iter().find(|first| key_of(first) == key && first.id != job.id);
        let is_key_full =
            rules.concurrency.is_some_and(|most| running.get(&key) >= Some(&most.into()));
        let is_key_paced =
            rules.rate_per_second.is_some() && paces.get(&key) > Some(&(now.0 * 1000));
        let causes = [
            stored.flow.paused.then_some(Hold::Pause),
            stored.streak.is_tripped.then_some(Hold::Breaker),
            ahead.filter(|_| rules.ordered).map(|first| Hold::Behind(first.id)),
            (is_full || is_key_full).then_some(Hold::Concurrency),
            (is_key_paced || stored.flow.rate_per_second.is_some()).then_some(Hold::Rate),
        ];
        *hold = causes.into_iter().flatten().next();
    }
    Ok(())
}
