//! Leases: which jobs are running, and until when their worker is trusted to be at it.

use super::error::Result;
use super::jobs::rows::AWAITS;
use super::sql::{Columns, Value, Write, args, columns, table};
use super::{Db, StoredFlow};
use crate::model::id::{JobId, LaneId, LeaseId, TenantId};
use crate::model::time::Time;

/// The jobs of one lane that one claim took, and whose outcomes are not stored yet.
#[derive(Clone, Debug)]
pub struct Lease {
    pub id: LeaseId,
    pub lane: LaneId,
    pub tenant: TenantId,
    /// The flow to whose concurrency they count.
    pub flow: Option<LaneId>,
    pub taken_at: Time,
    pub until: Time,
    pub job_ids: Vec<JobId>,
}
table!(Lease in "leases" by (id, tenant_id) {
    id, lane, tenant as "tenant_id", flow, taken_at, until, job_ids,
});

/// A flow's running jobs.
#[derive(Clone, Copy, Default)]
pub struct InFlight {
    pub leased: u64,
    pub first_taken_at: Option<Time>,
    pub awaiting: u64,
}

columns!(InFlight { leased, first_taken_at, awaiting });

impl InFlight {
    pub fn all(self) -> u64 {
        self.leased + self.awaiting
    }
}

impl Db {
    pub async fn lock_leases(&self, ids: Vec<LeaseId>) -> Result<Vec<Lease>> {
        self.leases_by_id(ids, "FOR UPDATE").await
    }

    /// Leaves out those that another transaction has locked.
    pub async fn try_lock_leases(&self, ids: Vec<LeaseId>) -> Result<Vec<Lease>> {
        self.leases_by_id(ids, "FOR UPDATE SKIP LOCKED").await
    }

    async fn leases_by_id(&self, ids: Vec<LeaseId>, lock: &str) -> Result<Vec<Lease>> {
        let sql =
            format!("SELECT {} FROM leases WHERE id = ANY($1) ORDER BY id {lock}", Lease::list());
        self.sql.all(&sql, args![Value::list(ids)]).await
    }

    /// Stores locked leases from which jobs were taken off. One that has none left goes.
    pub async fn shorten_leases(&self, leases: Vec<Lease>) -> Result<()> {
        let (ended, left): (Vec<_>, _) =
            leases.into_iter().partition(|lease| lease.job_ids.is_empty());
        let ended = Value::list(ended.iter().map(|lease| lease.id));
        self.sql.execute("DELETE FROM leases WHERE id = ANY($1)", args![ended]).await?;
        self.sql.store(Write::Upsert, left).await
    }

    /// Returns those that are still there. The others were given up for lost.
    pub async fn renew_leases(&self, ids: Vec<LeaseId>, until: Time) -> Result<Vec<LeaseId>> {
        let sql = "UPDATE leases SET until = $2 WHERE id = ANY($1) RETURNING id";
        self.sql.all(sql, args![Value::list(ids), until]).await
    }

    pub async fn expired_leases(&self, now: Time, limit: usize) -> Result<Vec<Lease>> {
        let sql =
            format!("SELECT {} FROM leases WHERE until < $1 ORDER BY id LIMIT $2", Lease::list());
        self.sql.all(&sql, args![now, limit]).await
    }

    /// It looks only at the leases that were taken from `since` on. It is one statement, so that a
    /// job which has just been answered with 202 counts once.
    pub async fn in_flight(&self, flow: &StoredFlow, since: Time) -> Result<InFlight> {
        let sql = format!(
            "SELECT coalesce(sum(length(job_ids)), 0) / 8, min(taken_at + 0),
                    (SELECT count(*) FROM jobs WHERE lane = ANY($3) AND {AWAITS})
             FROM leases WHERE flow = $1 AND taken_at >= $2"
        );
        Ok(self
            .sql
            .first(&sql, args![flow.lane, since, Value::list(flow.lanes())])
            .await?
            .unwrap_or_default())
    }

    pub async fn has_leases(&self) -> Result<bool> {
        self.sql.exists("SELECT id FROM leases LIMIT 1", args![]).await
    }

    pub async fn insert_leases(&self, leases: Vec<Lease>) -> Result<()> {
        self.sql.store(Write::Insert, leases).await
    }

    pub(super) async fn leased_jobs(&self, tenant: TenantId) -> Result<Vec<JobId>> {
        let sql = "SELECT job_ids FROM leases WHERE tenant_id = $1";
        Ok(self.sql.all::<Vec<JobId>>(sql, args![tenant]).await?.concat())
    }
}
