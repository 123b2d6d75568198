//! The audit trail.

use super::Db;
use super::error::Result;
use super::sql::{Columns, Value, Write, args, table};
use crate::model::audit::AuditEntry;
use crate::model::filter::Page;
use crate::model::id::TenantId;

table!(AuditEntry in "audit" by (id, tenant_id) {
    id, tenant as "tenant_id", action, target, key_id, address, request_id
});

impl Db {
    pub async fn record(&self, entry: AuditEntry) -> Result<()> {
        self.sql.store(Write::Insert, vec![entry]).await
    }

    /// Newest first. With no tenant, it has those of all.
    pub async fn audit_page(
        &self,
        tenant: Option<TenantId>,
        below: Option<i64>,
        limit: usize,
    ) -> Result<Page<AuditEntry, i64>> {
        let mut args = args![below.unwrap_or(i64::MAX), limit + 1];
        args.extend(tenant.map(|tenant| Value::list([tenant])));
        let rest = match tenant {
            Some(_) => "AND tenant_id = ANY($3) ORDER BY tenant_id DESC, id DESC",
            None => "ORDER BY id DESC",
        };
        let sql = format!("SELECT {} FROM audit WHERE id < $1 {rest} LIMIT $2", AuditEntry::list());
        Ok(Page::new(self.sql.all(&sql, args).await?, limit, |entry: &AuditEntry| entry.id))
    }
}
