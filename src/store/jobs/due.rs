//! Reading the two indexes by due time: over all lanes, and within one.

use super::rows::NEAR;
use crate::model::id::{JobId, LaneId, TenantId};
use crate::model::job::{Position, Progress};
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::store::Db;
use crate::store::error::Result;
use crate::store::sql::{Columns, Dialect, Value, args};

impl Db {
    /// The first `limit` due times after `after` and up to `until`, in order. Those of running jobs
    /// are among them, since telling would take a read of each job.
    pub async fn wake_ups(
        &self,
        after: (Time, LaneId),
        until: Time,
        limit: usize,
    ) -> Result<Vec<WakeUp>> {
        let sql = format!(
            "SELECT DISTINCT due_at, lane, tenant_id FROM jobs
            WHERE {NEAR} AND (due_at, lane) > ($1, $2) AND due_at <= $3
            ORDER BY due_at, lane, tenant_id LIMIT $4"
        );
        self.sql.all(&sql, args![after.0, after.1, until, limit]).await
    }

    /// The next `limit` lanes after `after`, each with its tenant if it has a job due by `due_by`.
    /// It skips from lane to lane in the index, so a lane's jobs cost nothing.
    pub async fn lanes_after(
        &self,
        after: LaneId,
        due_by: Time,
        limit: usize,
    ) -> Result<Vec<(LaneId, Option<TenantId>)>> {
        let next = |after| {
            format!(
                "SELECT lane FROM jobs WHERE {NEAR} AND lane > {after} ORDER BY lane, due_at LIMIT 1"
            )
        };
        let sql = format!(
            "WITH RECURSIVE lanes (visited, step) AS (
                SELECT ({}), 1 UNION ALL
                SELECT ({}), step + 1 FROM lanes WHERE visited IS NOT NULL AND step < $3
            )
            SELECT visited, (
                SELECT tenant_id FROM jobs WHERE lane = visited AND {NEAR} AND due_at <= $2
                ORDER BY due_at, id LIMIT 1
            ) FROM lanes WHERE visited IS NOT NULL",
            next("$1"),
            next("visited"),
        );
        self.sql.all(&sql, args![after, due_by, limit]).await
    }

    /// The first job of each lane that was due by `due_by` and has not started.
    pub async fn first_waiting(&self, lanes: Vec<LaneId>, due_by: Time) -> Result<Vec<Progress>> {
        let sql = format!(
            "SELECT (
                SELECT id FROM jobs WHERE lane = given.value AND {NEAR} AND due_at <= $2 AND lease IS NULL
                ORDER BY due_at, id LIMIT 1
            ) FROM unnest($1::bigint[]) AS given (value)"
        );
        let ids: Vec<Option<JobId>> = self.sql.all(&sql, args![Value::list(lanes), due_by]).await?;
        let mut jobs = self.load_jobs(Vec::from_iter(ids.into_iter().flatten())).await?;
        jobs.retain(|job| job.next_attempt_at().is_some_and(|at| at <= due_by));
        Ok(jobs)
    }

    /// The first `limit` jobs of a lane from `from` on that were due by `due_by` and have not started.
    pub async fn waiting<T: Columns>(
        &self,
        lane: LaneId,
        from: Position,
        due_by: Time,
        limit: usize,
    ) -> Result<Vec<T>> {
        let (index, start) = match self.sql.dialect() {
            Dialect::Sqlite => {
                ("INDEXED BY jobs_due_in_lane", "due_at >= $2 AND (due_at > $2 OR id >= $3)")
            }
            Dialect::Postgres => ("", "(due_at, id) >= ($2, $3)"),
        };
        let sql = format!(
            "SELECT {} FROM jobs {index}
            WHERE lane = $1 AND {NEAR} AND {start} AND due_at <= $4 AND lease IS NULL
            ORDER BY due_at, id LIMIT $5",
            T::list()
        );
        self.sql.all(&sql, args![lane, from.due_at, from.id, due_by, limit]).await
    }
}
