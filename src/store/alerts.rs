//! What has been failing for the tenants that have alerts.

use std::collections::HashSet;

use super::Db;
use super::error::Result;
use super::sql::{Columns, Lock, Value, Write, args, table};
use crate::model::id::TenantId;
use crate::model::streak::Streak;
use crate::model::time::Time;

#[derive(Clone, Copy)]
pub struct StoredTrouble {
    /// The hash of an origin, a flow or a schedule.
    pub subject: i64,
    pub tenant: TenantId,
    pub streak: Streak,
    pub seen_at: Time,
}

table!(StoredTrouble in "troubles" by (subject, tenant_id) {
    subject, tenant as "tenant_id", streak, seen_at
});

impl Db {
    pub async fn troubles(&self, subjects: &[i64]) -> Result<Vec<StoredTrouble>> {
        let sql = format!("SELECT {} FROM troubles WHERE subject = ANY($1)", StoredTrouble::list());
        self.sql.all(&sql, args![Value::Ints(subjects.to_vec())]).await
    }

    /// `subjects` must be in order. These locks come after all others.
    pub async fn lock_troubles(&self, subjects: &[i64]) -> Result<Vec<StoredTrouble>> {
        self.sql.lock(&Vec::from_iter(subjects.iter().copied().map(Lock::exclusive))).await?;
        self.troubles(subjects).await
    }

    /// Never waits. Returns those of `subjects` that another transaction has locked.
    pub async fn try_lock_troubles(&self, subjects: HashSet<i64>) -> Result<Vec<i64>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        self.sql.try_lock(&Vec::from_iter(subjects.into_iter().map(Lock::exclusive))).await
    }

    pub async fn save_troubles(&self, troubles: Vec<StoredTrouble>) -> Result<()> {
        self.sql.store(Write::Upsert, troubles).await
    }

    pub async fn forget_troubles(&self, tenant: TenantId) -> Result<()> {
        self.sql.execute("DELETE FROM troubles WHERE tenant_id = $1", args![tenant]).await
    }
}
