//! A tenant's flows.

use std::collections::HashSet;

use super::error::Result;
use super::jobs::rows::NEAR;
use super::sql::{Access, Columns, Value, Write, args, columns, table};
use super::{Db, Records};
use crate::model::filter::Page;
use crate::model::flow::{Breaker, Flow, FlowLoad, KeyRules};
use crate::model::id::{LaneId, TenantId};
use crate::model::refusal::Refusal;
use crate::model::streak::Streak;
use crate::model::ticket::WakeUp;
use crate::model::time::Time;

columns!(KeyRules {
    rate_per_second as "key_rate_per_second",
    burst as "key_burst",
    concurrency as "key_concurrency",
    ordered as "is_ordered",
    on_dead,
});
columns!(Breaker { failures as "breaker_failures", probe_every });
columns!(Streak { failures, failing_since, is_tripped, turned_at });
columns!(Flow {
    name,
    origin,
    rate_per_second,
    burst,
    is_windowed,
    concurrency,
    keys,
    breaker,
    paused,
    revision,
    created_at
});

#[derive(Clone, Debug)]
pub struct StoredFlow {
    /// The lane of the jobs that name it, which also stands for the flow.
    pub lane: LaneId,
    pub tenant: TenantId,
    pub origin_lane: Option<LaneId>,
    /// The earliest time at which its rate lets another job start.
    pub next_start_micros: i64,
    pub window_end_micros: i64,
    /// Its breaker is open while this is tripped.
    pub streak: Streak,
    /// When an open breaker lets the next job through.
    pub probe_at: Time,
    /// After a change of its key rules: the first key that has not had a turn under them.
    pub review_from: Option<i64>,
    pub flow: Flow,
}
table!(StoredFlow in "flows" by (lane, tenant_id) {
    lane, tenant as "tenant_id", origin_lane, next_start_micros, window_end_micros, streak, probe_at, review_from, flow
});

impl StoredFlow {
    pub fn new(tenant: TenantId, flow: Flow, next_start_micros: i64) -> Self {
        let origin_lane = flow.origin.as_ref().map(|origin| LaneId::of_origin(tenant, origin));
        Self {
            lane: LaneId::of_flow(tenant, &flow.name),
            tenant,
            origin_lane,
            next_start_micros,
            window_end_micros: 0,
            streak: Streak::default(),
            probe_at: Time::EPOCH,
            review_from: None,
            flow,
        }
    }

    /// The lanes that it governs, but for the twin in which keys take turns.
    pub fn plain_lanes(&self) -> impl Iterator<Item = LaneId> + use<> {
        std::iter::once(self.lane).chain(self.origin_lane)
    }

    pub fn lanes(&self) -> impl Iterator<Item = LaneId> + use<> {
        self.plain_lanes().chain([self.lane.twin()])
    }

    fn window(&self, now: Time) -> Option<(Time, u64)> {
        let (end, rate) = (Time(self.window_end_micros / 1000), self.flow.rate_per_second?);
        let left =
            ((self.window_end_micros - self.next_start_micros) as f64 * rate / 1e6).round() as u64;
        (self.flow.is_windowed && now < end)
            .then_some((end, u64::from(self.flow.burst?).saturating_sub(left)))
    }

    /// For whatever it has held back, however old.
    pub fn wake_ups(&self) -> impl Iterator<Item = WakeUp> + use<> {
        let tenant = self.tenant;
        self.plain_lanes().map(move |lane| WakeUp { due_at: Time::EPOCH, lane, tenant })
    }
}

impl Records {
    pub async fn flow(&self, name: &str) -> Result<(Flow, FlowLoad)> {
        let lane = LaneId::of_flow(self.tenant, name);
        self.read(Access::Search, move |db, _| async move {
            let found = db.select_flows("lane = $1", args![lane]).await?.pop();
            db.with_load(found.ok_or(Refusal::NotFound("flow"))?).await
        })
        .await
    }

    /// Whether a schedule or a destination names the flow.
    pub async fn is_flow_named(&self, name: &str) -> Result<bool> {
        let lane = LaneId::of_flow(self.tenant, name);
        self.read(
            Access::Read,
            move |db, tenant| async move { db.is_flow_named(tenant, lane).await },
        )
        .await
    }

    /// Those of `names` that exist, without their load.
    pub async fn flows_named(&self, names: &[&str]) -> Result<Vec<Flow>> {
        let lanes = Vec::from_iter(names.iter().map(|name| LaneId::of_flow(self.tenant, name)));
        let found = self.read(Access::Read, |db, _| async move { db.load_flows(lanes).await });
        Ok(found.await?.into_iter().map(|stored| stored.flow).collect())
    }

    pub async fn flows(
        &self,
        after: Option<String>,
        limit: usize,
    ) -> Result<Page<(Flow, FlowLoad), String>> {
        self.read(Access::Search, move |db, tenant| async move {
            let page = "tenant_id = $1 AND name > $2 ORDER BY name LIMIT $3";
            let mut flows = Vec::new();
            for stored in
                db.select_flows(page, args![tenant, after.unwrap_or_default(), limit + 1]).await?
            {
                flows.push(db.with_load(stored).await?);
            }
            Ok(Page::new(flows, limit, |(flow, _)| flow.name.clone()))
        })
        .await
    }
}

impl Db {
    /// The flows that govern any of these lanes. One may come twice.
    pub async fn flows_governing(&self, lanes: Vec<LaneId>) -> Result<Vec<StoredFlow>> {
        let either = format!(
            "lane = ANY($1) UNION ALL SELECT {} FROM flows WHERE origin_lane = ANY($2)",
            StoredFlow::list()
        );
        let twins = Value::list(lanes.iter().flat_map(|lane| [*lane, lane.twin()]));
        self.select_flows(&either, args![twins, Value::list(lanes)]).await
    }

    /// The lock makes a flow's rate and concurrency exact across nodes.
    pub async fn lock_flows(&self, flows: Vec<LaneId>) -> Result<Vec<StoredFlow>> {
        self.flows_by_lane(flows, "ORDER BY lane FOR UPDATE").await
    }

    /// Leaves out those that another transaction has locked.
    pub async fn try_lock_flows(&self, flows: Vec<LaneId>) -> Result<Vec<StoredFlow>> {
        self.flows_by_lane(flows, "FOR UPDATE SKIP LOCKED").await
    }

    pub async fn load_flows(&self, flows: Vec<LaneId>) -> Result<Vec<StoredFlow>> {
        self.flows_by_lane(flows, "").await
    }

    async fn flows_by_lane(&self, flows: Vec<LaneId>, lock: &str) -> Result<Vec<StoredFlow>> {
        if flows.is_empty() {
            return Ok(Vec::new());
        }
        self.select_flows(&format!("lane = ANY($1) {lock}"), args![Value::list(flows)]).await
    }

    /// The next flow whose keys are to be given a turn, from `after` on and then from the start.
    pub async fn flow_in_review(&self, after: LaneId) -> Result<Option<LaneId>> {
        let sql = "SELECT lane FROM flows WHERE review_from IS NOT NULL ORDER BY lane <= $1, lane LIMIT 1";
        self.sql.first(sql, args![after]).await
    }

    /// Those of `flows` that exist.
    pub async fn existing_flows(&self, flows: HashSet<LaneId>) -> Result<HashSet<LaneId>> {
        if flows.is_empty() {
            return Ok(flows);
        }
        let sql = "SELECT lane FROM flows WHERE lane = ANY($1)";
        Ok(self.sql.all(sql, args![Value::list(flows)]).await?.into_iter().collect())
    }

    pub async fn save_flows(&self, flows: Vec<StoredFlow>) -> Result<()> {
        self.sql.store(Write::Upsert, flows).await
    }

    pub async fn delete_flow(&self, flow: LaneId) -> Result<()> {
        self.sql.execute("DELETE FROM key_turns WHERE lane = $1", args![flow.twin()]).await?;
        self.sql.execute("DELETE FROM flows WHERE lane = $1", args![flow]).await
    }

    /// Whether a schedule or a destination names the flow.
    pub async fn is_flow_named(&self, tenant: TenantId, flow: LaneId) -> Result<bool> {
        let sql =
            "SELECT 1 WHERE EXISTS (SELECT 1 FROM schedules WHERE tenant_id = $1 AND flow = $2)
                      OR EXISTS (SELECT 1 FROM destinations WHERE tenant_id = $1 AND flow = $2)";
        self.sql.exists(sql, args![tenant, flow]).await
    }

    /// Whether an unfinished job names the flow, or one of its keys has a job.
    pub async fn has_jobs_in(&self, flow: LaneId) -> Result<bool> {
        let sql = format!(
            "SELECT 1 WHERE
                (SELECT id FROM jobs WHERE lane = $1 AND {NEAR} ORDER BY due_at, id LIMIT 1) IS NOT NULL
                OR EXISTS (SELECT 1 FROM jobs WHERE lane = ANY($3) AND shelf IS NOT NULL AND origin IS NOT NULL)
                OR (SELECT id FROM jobs WHERE lane = $2 AND stage IS NOT NULL
                    ORDER BY flow_key, stage, stage_at, sequence, id LIMIT 1) IS NOT NULL"
        );
        self.sql.exists(&sql, args![flow, flow.twin(), Value::list([flow, flow.twin()])]).await
    }

    pub async fn with_load(&self, stored: StoredFlow) -> Result<(Flow, FlowLoad)> {
        let sql = format!(
            "SELECT count(*) FROM (
                SELECT 1 FROM jobs WHERE lane = $1 AND {NEAR} AND due_at <= $2 AND lease IS NULL
                ORDER BY due_at, id LIMIT $3
            ) AS due"
        );
        let (now, mut backlog) = (self.store.now(), 0);
        for lane in stored.lanes() {
            backlog +=
                self.sql.count(&sql, args![lane, now, FlowLoad::MAX_BACKLOG - backlog]).await?;
        }
        let in_flight = self.in_flight(&stored, Time::EPOCH).await?.all();
        let blocking = self.blocking_jobs(stored.lane, FlowLoad::MAX_BLOCKING).await?;
        let Streak { failures, is_tripped, .. } = stored.streak;
        let probe_at = is_tripped.then_some(stored.probe_at);
        let window = stored.window(now);
        Ok((stored.flow, FlowLoad { backlog, in_flight, window, blocking, failures, probe_at }))
    }

    async fn select_flows(&self, condition: &str, args: Vec<Value>) -> Result<Vec<StoredFlow>> {
        self.sql
            .all(&format!("SELECT {} FROM flows WHERE {condition}", StoredFlow::list()), args)
            .await
    }
}
