//! Which settings `duehook apply` has made or taken over, and for which set.

use super::error::Result;
use super::sql::{Access, Write, args, table};
use super::{Db, Records};
use crate::model::filter::Page;
use crate::model::id::{TenantId, name_hash};
use crate::model::setting::{AppliedSetting, SettingKind, SettingName};

pub struct AppliedRow {
    setting_hash: i64,
    tenant_id: TenantId,
    name: String,
    set_name: String,
}
table!(AppliedRow in "applied" by (setting_hash, tenant_id) { setting_hash, tenant_id, name, set_name });

fn setting_hash(tenant: TenantId, setting: &SettingName) -> i64 {
    name_hash(tenant, setting.kind.as_str(), &setting.name)
}

impl Records {
    pub async fn applied(
        &self,
        after: Option<SettingName>,
        limit: usize,
    ) -> Result<Page<AppliedSetting, String>> {
        let after = after.map(|setting| setting.path()).unwrap_or_default();
        self.read(Access::Read, move |db, tenant| async move {
            let sql = "SELECT name, set_name FROM applied WHERE tenant_id = $1 AND name > $2
                       ORDER BY name LIMIT $3";
            let rows: Vec<(String, String)> =
                db.sql.all(sql, args![tenant, after, limit + 1]).await?;
            let Page { items, next_cursor } = Page::new(rows, limit, |(path, _)| path.clone());
            let items = items.into_iter().filter_map(|(path, set)| {
                let SettingName { kind, name } = path.parse().ok()?;
                Some(AppliedSetting { kind, name, set })
            });
            Ok(Page { items: items.collect(), next_cursor })
        })
        .await
    }
}

impl Db {
    pub async fn has_setting(&self, tenant: TenantId, setting: &SettingName) -> Result<bool> {
        if setting.kind == SettingKind::Alerts {
            let has_alerts =
                self.tenants(vec![tenant]).await?.iter().any(|it| it.tenant.has_alerts);
            return Ok(has_alerts && setting.name.is_empty());
        }
        let table = setting.kind.plural();
        let sql = format!("SELECT 1 FROM {table} WHERE tenant_id = $1 AND name = $2");
        self.sql.exists(&sql, args![tenant, setting.name.clone()]).await
    }

    /// No setting may stand twice.
    pub async fn mark_applied(
        &self,
        tenant: TenantId,
        set: String,
        settings: Vec<SettingName>,
    ) -> Result<()> {
        let rows = settings.into_iter().map(|setting| AppliedRow {
            setting_hash: setting_hash(tenant, &setting),
            tenant_id: tenant,
            name: setting.path(),
            set_name: set.clone(),
        });
        self.sql.store(Write::Upsert, rows.collect()).await
    }

    pub async fn unmark_applied(&self, tenant: TenantId, setting: &SettingName) -> Result<()> {
        let sql = "DELETE FROM applied WHERE setting_hash = $1 AND tenant_id = $2";
        self.sql.execute(sql, args![setting_hash(tenant, setting), tenant]).await
    }
}
