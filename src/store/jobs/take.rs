//! Taking due jobs under a lease: the step that makes a job `running`, and one that each database
//! does in its own way.

use std::collections::HashMap;
use std::sync::LazyLock;

use bytes::Bytes;

use super::rows::NEAR;
use crate::model::id::{JobId, LaneId, LeaseId};
use crate::model::job::{Job, Position, Progress};
use crate::model::placement::Stage;
use crate::model::time::Time;
use crate::store::error::Result;
use crate::store::sealing::StoredBody;
use crate::store::sql::{Columns, Dialect, Value, args, columns};
use crate::store::{Db, Destinations, Lease, Store};

/// The due jobs to take from one lane, in due order. The last may overshoot `slots`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneHead {
    pub lane: LaneId,
    /// The flow to whose concurrency they count.
    pub flow: Option<LaneId>,
    pub from: Position,
    pub slots: usize,
    pub jobs: usize,
}

struct TakenJob {
    progress: Progress,
    spec: Option<Bytes>,
    body: StoredBody,
}

columns!(TakenJob { progress, spec, body });

/// Jobs that are now running, with their requests still sealed.
pub struct Taken {
    jobs: Vec<TakenJob>,
    /// Read after the jobs were taken, so none is older than a change that has been answered.
    destinations: Destinations,
}

impl Taken {
    /// Each lane's jobs, in due order.
    pub fn open(mut self, store: &Store) -> HashMap<LaneId, Vec<Job>> {
        self.jobs.sort_unstable_by_key(|job| job.progress.position());
        let mut lanes = HashMap::<_, Vec<_>>::new();
        for TakenJob { progress, spec, body } in self.jobs {
            let own = lanes.entry(progress.placement.lane).or_default();
            own.push(store.open_job(progress, (spec, body), &self.destinations));
        }
        lanes
    }
}

/// One statement, so that it needs no transaction. A job that is changed while this runs is locked
/// in its new revision, but its request is read in the old one. So the update passes it over, and
/// its writer's wake-up brings it. `IS TRUE` keeps the planner from making that check a join.
static TAKE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "WITH picked AS MATERIALIZED (
            SELECT due.id, due.revision
            FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
                AS head (lane, due_at, id, slots, jobs),
            LATERAL (
                SELECT id, revision,
                    sum(weight) OVER (ORDER BY due_at, id ROWS UNBOUNDED PRECEDING) - weight
                    AS slots_before
                FROM (
                    SELECT id, revision, due_at, weight FROM jobs
                    WHERE lane = head.lane AND {NEAR} AND (due_at, id) >= (head.due_at, head.id)
                        AND due_at <= $7 AND lease IS NULL
                    ORDER BY due_at, id LIMIT head.jobs FOR UPDATE SKIP LOCKED
                ) AS locked
            ) AS due
            WHERE due.slots_before < head.slots
        ), taken AS (
            UPDATE jobs SET lease = ($8::bigint[])[array_position($1, lane)], claims = claims + 1
            WHERE id = ANY(ARRAY(SELECT id FROM picked))
                AND ((id, revision) IN (SELECT id, revision FROM picked)) IS TRUE
            RETURNING {progress}
        ), leased AS (
            INSERT INTO leases (id, lane, tenant_id, flow, taken_at, until, job_ids)
            SELECT lease, lane, tenant_id, nullif(($6::bigint[])[array_position($1, lane)], 0), $7, $9,
                string_agg(int8send(id), '')
            FROM taken GROUP BY lease, lane, tenant_id
        )
        SELECT taken.*, r.* FROM taken
        LEFT JOIN LATERAL (SELECT spec, body, is_sealed FROM requests WHERE job_id = taken.id LIMIT 1) AS r ON true",
        progress = Progress::list()
    )
});

impl Db {
    /// Takes what is due by `now`, under a new lease for each lane that lasts until `until`.
    pub async fn take(&self, heads: &[LaneHead], now: Time, until: Time) -> Result<Taken> {
        let jobs = match self.sql.dialect() {
            _ if heads.is_empty() => Vec::new(),
            Dialect::Sqlite => self.take_one_by_one(heads, now, until).await?,
            Dialect::Postgres => self.take_at_once(heads, now, until).await?,
        };
        let named =
            Vec::from_iter(jobs.iter().filter_map(|job| job.progress.placement.destination));
        Ok(Taken { destinations: self.destinations(named).await?, jobs })
    }

    /// Takes jobs that a claim has read from a twin lane, and returns them as they then are, in due
    /// order. It leaves out those that are locked or have changed. The caller stores the lease.
    pub async fn take_chosen(
        &self,
        mut jobs: Vec<Progress>,
        lease: LeaseId,
    ) -> Result<Vec<Progress>> {
        if jobs.is_empty() {
            return Ok(jobs);
        }
        let ids = |jobs: &[Progress]| Value::list(jobs.iter().map(|job| job.id));
        let lock = "SELECT id, revision FROM jobs WHERE id = ANY($1) FOR UPDATE SKIP LOCKED";
        let locked = self.sql.all(lock, args![ids(&jobs)]).await?;
        let revisions = HashMap::<JobId, _>::from_iter(locked);
        jobs.retain(|job| revisions.get(&job.id) == Some(&job.revision));

        let mark = "UPDATE jobs SET lease = $2, claims = claims + 1, stage = $3, stage_at = due_at,
            shelf = NULL WHERE id = ANY($1)";
        self.sql.execute(mark, args![ids(&jobs), lease, Stage::Running]).await?;
        for job in &mut jobs {
            (job.lease, job.claims, job.stage) =
                (Some(lease), job.claims + 1, Some(Stage::Running));
        }
        jobs.sort_unstable_by_key(Progress::position);
        Ok(jobs)
    }

    async fn take_at_once(
        &self,
        heads: &[LaneHead],
        now: Time,
        until: Time,
    ) -> Result<Vec<TakenJob>> {
        let each = |value: fn(&LaneHead) -> Value| Value::list(heads.iter().map(value));
        let args = args![
            each(|head| head.lane.into()),
            each(|head| head.from.due_at.into()),
            each(|head| head.from.id.into()),
            each(|head| head.slots.into()),
            each(|head| head.jobs.into()),
            each(|head| head.flow.unwrap_or(LaneId(0)).into()),
            now,
            Value::list(heads.iter().map(|_| self.store.mint_id())),
            until,
        ];
        self.sql.all(&TAKE, args).await
    }

    /// SQLite has one writer and no round trips.
    async fn take_one_by_one(
        &self,
        heads: &[LaneHead],
        now: Time,
        until: Time,
    ) -> Result<Vec<TakenJob>> {
        let (mut taken, mut leases) = (Vec::new(), Vec::new());
        for &LaneHead { lane, flow, from, slots, jobs } in heads {
            let mut due = self.waiting::<Progress>(lane, from, now, jobs).await?;
            let Some(tenant) = due.first().map(|job| job.tenant) else { continue };
            let mut slots_before = 0;
            due.retain(|job| {
                slots_before += job.placement.weight;
                slots_before - job.placement.weight < slots
            });
            let (id, job_ids) =
                (LeaseId(self.store.mint_id()), Vec::from_iter(due.iter().map(|job| job.id)));
            let ids = Value::list(job_ids.iter().copied());
            let mut requests = self.requests(ids.clone(), StoredBody::list()).await?;
            let mark = "UPDATE jobs SET lease = $1, claims = claims + 1 WHERE id = ANY($2)";
            self.sql.execute(mark, args![id, ids]).await?;
            taken.extend(due.into_iter().map(|job| {
                let (spec, body) = requests.remove(&job.id).unwrap_or_default();
                let progress = Progress { lease: Some(id), claims: job.claims + 1, ..job };
                TakenJob { progress, spec, body }
            }));
            leases.push(Lease { id, lane, tenant, flow, taken_at: now, until, job_ids });
        }
        self.insert_leases(leases).await.map(|()| taken)
    }
}
