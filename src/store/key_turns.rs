//! The keys of a flow: whose turn it is, each key's first jobs, and how much of its rate it has used.
//!
//! A **turn** says that a key may have a job to start from some time on. Every write that could let
//! a key's job start adds one, and only a claim, under the flow's lock, takes them away. So a claim
//! never reads past the jobs of a key that must wait, and an idle key has no row at all.

use std::collections::HashMap;

use super::Db;
use super::error::Result;
use super::sql::{Columns, Dialect, FromRow, Value, Write, args, table};
use crate::model::id::{JobId, LaneId, TenantId};
use crate::model::job::Progress;
use crate::model::placement::Stage;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug)]
pub struct KeyTurn {
    pub id: i64,
    pub tenant: TenantId,
    /// The flow's twin lane.
    pub lane: LaneId,
    pub flow_key: i64,
    pub due_at: Time,
}

table!(KeyTurn in "key_turns" by (id, tenant_id) { id, tenant as "tenant_id", lane, flow_key, due_at });

#[derive(Clone, Copy, Debug)]
pub struct KeyPace {
    pub flow_key: i64,
    pub lane: LaneId,
    pub tenant: TenantId,
    pub next_start_micros: i64,
    /// From then on the key is as if it had never started a job.
    pub expires_at: Time,
}

table!(KeyPace in "key_paces" by (flow_key, lane, tenant_id) {
    flow_key, lane, tenant as "tenant_id", next_start_micros, expires_at
});

impl Db {
    /// The earliest turns in a lane, due or not.
    pub async fn first_turns(&self, lane: LaneId, limit: usize) -> Result<Vec<KeyTurn>> {
        let sql = format!(
            "SELECT {} FROM key_turns WHERE lane = $1 ORDER BY due_at, id LIMIT $2",
            KeyTurn::list()
        );
        self.sql.all(&sql, args![lane, limit]).await
    }

    /// Up to `limit` of the turns that each of these keys has: each one's key, and its id.
    pub async fn turns_of(
        &self,
        lane: LaneId,
        keys: &[i64],
        limit: usize,
    ) -> Result<Vec<(i64, i64)>> {
        let select = "SELECT flow_key, id FROM key_turns WHERE flow_key = given.value AND lane + 0 = $2 LIMIT $3";
        self.for_each_key(select, keys, args![lane, limit]).await
    }

    /// The first `limit` jobs of each key, in the key's order, from stage `first` to `last`.
    pub async fn key_fronts(
        &self,
        lane: LaneId,
        keys: &[i64],
        (first, last): (Stage, Stage),
        limit: usize,
    ) -> Result<Vec<Progress>> {
        let select = format!(
            "SELECT {} FROM jobs WHERE lane = $2 AND flow_key = given.value AND stage IS NOT NULL
                AND stage BETWEEN $3 AND $4
             ORDER BY stage, stage_at, sequence, id LIMIT $5",
            Progress::list()
        );
        self.for_each_key(&select, keys, args![lane, first, last, limit]).await
    }

    /// How many running jobs each key has.
    pub async fn running_by_key(&self, lane: LaneId, keys: &[i64]) -> Result<HashMap<i64, u64>> {
        if keys.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = "SELECT given.value, (SELECT count(*) FROM jobs WHERE lane = $2
                       AND flow_key = given.value AND stage IS NOT NULL AND stage = $3)
                   FROM unnest($1::bigint[]) AS given (value)";
        let counts = self.sql.all(sql, args![Value::Ints(keys.to_vec()), lane, Stage::Running]);
        Ok(counts.await?.into_iter().collect())
    }

    /// The `next_start_micros` of those keys that have one.
    pub async fn key_paces(&self, lane: LaneId, keys: &[i64]) -> Result<HashMap<i64, i64>> {
        if keys.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = "SELECT flow_key, next_start_micros FROM key_paces WHERE flow_key = ANY($1) AND lane = $2";
        Ok(self.sql.all(sql, args![Value::Ints(keys.to_vec()), lane]).await?.into_iter().collect())
    }

    pub async fn save_key_paces(&self, paces: Vec<KeyPace>) -> Result<()> {
        self.sql.store(Write::Upsert, paces).await
    }

    pub async fn add_turns(&self, turns: Vec<KeyTurn>) -> Result<()> {
        self.sql.store(Write::Insert, turns).await
    }

    pub async fn delete_turns(&self, ids: Vec<i64>) -> Result<()> {
        self.sql.execute("DELETE FROM key_turns WHERE id = ANY($1)", args![Value::Ints(ids)]).await
    }

    /// The first `limit` keys from `from` on that have a job. It skips from key to key in the index.
    pub async fn keys_from(&self, lane: LaneId, from: i64, limit: usize) -> Result<Vec<i64>> {
        let next = |bound| {
            format!("SELECT flow_key FROM jobs WHERE lane = $1 AND stage IS NOT NULL AND flow_key {bound}
                 ORDER BY flow_key LIMIT 1")
        };
        let sql = format!(
            "WITH RECURSIVE found (visited, step) AS (
                 SELECT ({}), 1
                 UNION ALL SELECT ({}), step + 1 FROM found WHERE visited IS NOT NULL AND step < $3
             ) SELECT visited FROM found WHERE visited IS NOT NULL",
            next(">= $2"),
            next("> visited")
        );
        self.sql.all(&sql, args![lane, from, limit]).await
    }

    /// The oldest of the dead jobs that hold back a key of this flow.
    pub async fn blocking_jobs(&self, flow: LaneId, limit: usize) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE lane = $1 AND stage = 0 ORDER BY lane, id LIMIT $2";
        self.sql.all(sql, args![flow.twin(), limit]).await
    }

    /// Runs `select` with each key as `given.value`. Its own arguments start at `$2`.
    async fn for_each_key<T: FromRow>(
        &self,
        select: &str,
        keys: &[i64],
        rest: Vec<Value>,
    ) -> Result<Vec<T>> {
        let after =
            |first: Value| Vec::from_iter(std::iter::once(first).chain(rest.iter().cloned()));
        if self.sql.dialect() == Dialect::Postgres {
            let sql = format!(
                "SELECT own.* FROM unnest($1::bigint[]) AS given (value), LATERAL ({select}) AS own"
            );
            return self.sql.all(&sql, after(Value::Ints(keys.to_vec()))).await;
        }
        let (sql, mut rows) = (select.replace("given.value", "$1"), Vec::new());
        for &key in keys {
            rows.extend(self.sql.all::<T>(&sql, after(key.into())).await?);
        }
        Ok(rows)
    }
}
