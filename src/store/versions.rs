//! The highest version that each job key has had.

use std::collections::HashMap;

use super::Db;
use super::error::Result;
use super::sql::{Columns, Value, Write, args, table};
use crate::model::id::{TenantId, key_hash};
use crate::model::time::Time;

pub struct VersionRow {
    key_hash: i64,
    tenant_id: TenantId,
    key: String,
    version: i64,
    seen_at: Time,
}

table!(VersionRow in "versions" by (key_hash, tenant_id, key) {
    key_hash, tenant_id, key, version, seen_at
});

/// Those that bear on one transaction, each with whether that transaction has raised it.
pub struct Versions(HashMap<(TenantId, String), (i64, bool)>);

impl Versions {
    pub fn of(&self, tenant: TenantId, key: &str) -> Option<i64> {
        self.0.get(&(tenant, key.to_owned())).map(|(version, _)| *version)
    }

    pub fn raise(&mut self, tenant: TenantId, key: &str, version: i64) {
        self.0.insert((tenant, key.to_owned()), (version, true));
    }
}

impl Db {
    /// The keys must have been locked.
    pub async fn load_versions(&self, key_hashes: Vec<i64>) -> Result<Versions> {
        let mut rows = Vec::<VersionRow>::new();
        if !key_hashes.is_empty() {
            let sql =
                format!("SELECT {} FROM versions WHERE key_hash = ANY($1)", VersionRow::list());
            rows = self.sql.all(&sql, args![Value::Ints(key_hashes)]).await?;
        }
        Ok(Versions(
            rows.into_iter().map(|row| ((row.tenant_id, row.key), (row.version, false))).collect(),
        ))
    }

    pub async fn save_versions(&self, Versions(versions): Versions) -> Result<()> {
        let (raised, seen_at) =
            (versions.into_iter().filter(|(_, (_, is_raised))| *is_raised), self.store.now());
        let rows = raised.map(|((tenant_id, key), (version, _))| VersionRow {
            key_hash: key_hash(tenant_id, &key),
            tenant_id,
            key,
            version,
            seen_at,
        });
        self.sql.store(Write::Upsert, rows.collect()).await
    }

    /// For keys whose jobs were purged. A key that some kept job still has keeps its version.
    pub async fn forget_versions(&self, key_hashes: Vec<i64>) -> Result<()> {
        if key_hashes.is_empty() {
            return Ok(());
        }
        let sql =
            format!("DELETE FROM versions WHERE key_hash = ANY($1) AND {}", self.has_no_job());
        self.sql.execute(&sql, args![Value::Ints(key_hashes)]).await
    }

    /// Looks at `limit` versions from before `cutoff`, and erases those whose key no kept job has.
    /// The others count as seen now. Returns how many it looked at.
    pub async fn erase_versions(&self, cutoff: Time, limit: usize) -> Result<usize> {
        let sql = "SELECT key_hash FROM versions WHERE seen_at < $1 ORDER BY seen_at LIMIT $2";
        let old: Vec<i64> = self.sql.all(sql, args![cutoff, limit]).await?;
        let (count, old) = (old.len(), Value::Ints(old));
        if count > 0 {
            let erase = format!(
                "DELETE FROM versions WHERE key_hash = ANY($1) AND seen_at + 0 < $2 AND {}",
                self.has_no_job()
            );
            self.sql.execute(&erase, args![old.clone(), cutoff]).await?;
            let keep = "UPDATE versions SET seen_at = $2 WHERE key_hash = ANY($1)";
            self.sql.execute(keep, args![old, self.store.now()]).await?;
        }
        Ok(count)
    }

    /// A condition on `versions`.
    fn has_no_job(&self) -> String {
        format!(
            "(SELECT job_id FROM requests WHERE requests.key_hash = versions.key_hash AND {} LIMIT 1) IS NULL",
            self.is_unexpired()
        )
    }
}
