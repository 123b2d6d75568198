//! What a claim must know before it takes anything.

use std::sync::LazyLock;

use futures_util::try_join;

use crate::model::id::{LaneId, TenantId};
use crate::model::time::Time;
use crate::store::error::Result;
use crate::store::migrate::{FORMAT, NEWEST_FORMAT};
use crate::store::sql::{Columns, Dialect, POSTGRES_MICROS, Value, args};
use crate::store::{Db, StoredFlow, StoredTenant};

pub struct Outlook {
    /// By the database's own clock.
    pub now: Time,
    pub tenants: Vec<StoredTenant>,
    /// Those that govern one of the lanes.
    pub flows: Vec<StoredFlow>,
}

/// Gives no row if the store has another format.
static AT_A_GLANCE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "SELECT {POSTGRES_MICROS} / 1000, (EXISTS (SELECT FROM flows WHERE lane = ANY($2))
            OR EXISTS (SELECT FROM flows WHERE origin_lane = ANY($2)))::int, {}
        FROM tenants WHERE id = ANY($1) AND deleted_at IS NULL AND ({NEWEST_FORMAT}) = {FORMAT}",
        StoredTenant::list()
    )
});

impl Db {
    /// Fails if a newer node has migrated the store. On PostgreSQL it is mostly one statement.
    pub async fn outlook(&self, owners: Vec<TenantId>, lanes: Vec<LaneId>) -> Result<Outlook> {
        if self.sql.dialect() == Dialect::Postgres {
            let args = args![
                Value::list(owners.iter().copied()),
                Value::list(lanes.iter().flat_map(|lane| [*lane, lane.twin()]))
            ];
            let rows: Vec<(Time, bool, StoredTenant)> = self.sql.all(&AT_A_GLANCE, args).await?;
            if let Some(&(now, has_flows, _)) = rows.first() {
                let flows = if has_flows { self.flows_governing(lanes).await? } else { Vec::new() };
                let tenants = rows.into_iter().map(|(_, _, tenant)| tenant).collect();
                return Ok(Outlook { now, tenants, flows });
            }
        }
        let (tenants, flows, now, ()) = try_join!(
            self.tenants(owners),
            self.flows_governing(lanes),
            self.exact_now(),
            self.check_format(),
        )?;
        Ok(Outlook { now, tenants, flows })
    }
}
