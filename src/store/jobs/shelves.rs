//! Unfinished jobs that are kept out of the indexes by due time: the far-off, the damaged,
//! and those that await a report.
//!
//! An index by due time would have each far-off job dirty a random page. So those lie on shelves of
//! 2^27 ms, about 37 hours, each of which is only appended to.

use std::time::Duration;

use super::rows::AWAITS;
use crate::model::id::{JobId, TenantId};
use crate::model::time::Time;
use crate::store::Db;
use crate::store::error::Result;
use crate::store::sql::args;

const SHELF_BITS: u32 = 27;
/// A shelf is moved into the due indexes this long before its first job can be due.
const LEAD: Duration = Duration::from_hours(1);
/// The shelf of damaged jobs, whose time never comes.
pub const ASIDE: i64 = i32::MAX as i64;
/// The shelf of the jobs that await a report, which no claim may take.
pub const AWAITING: i64 = ASIDE - 1;

pub fn shelf_of(time: Time) -> i64 {
    time.0 >> SHELF_BITS
}

/// `None` for a job that is near at `now`.
pub fn shelf_for(due_at: Time, now: Time) -> Option<i64> {
    Some(shelf_of(due_at)).filter(|&shelf| shelf > shelf_of(now + LEAD))
}

impl Db {
    /// Jobs on the shelves that come near at `now`.
    pub async fn jobs_to_unshelve(&self, now: Time, limit: usize) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE shelf <= $1 ORDER BY shelf, tenant_id LIMIT $2";
        self.sql.all(sql, args![shelf_of(now + LEAD), limit]).await
    }

    /// The jobs whose report has not come by `now`.
    pub async fn unreported_jobs(&self, now: Time, limit: usize) -> Result<Vec<JobId>> {
        let sql =
            format!("SELECT id FROM jobs WHERE {AWAITS} AND due_at <= $1 ORDER BY due_at LIMIT $2");
        self.sql.all(&sql, args![now, limit]).await
    }

    /// The jobs that are set aside, in order from `after`.
    pub async fn jobs_aside(
        &self,
        after: (TenantId, JobId),
        limit: usize,
    ) -> Result<Vec<(TenantId, JobId)>> {
        let sql =
            "SELECT tenant_id, id FROM jobs WHERE shelf = $1 AND (tenant_id, id + 0) > ($2, $3)
            ORDER BY tenant_id + 0, id + 0 LIMIT $4";
        self.sql.all(sql, args![ASIDE, after.0, after.1, limit]).await
    }
}
