//! A tenant's destinations.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;

use super::error::Result;
use super::sql::{Access, Columns, Value, Write, args, table};
use super::{Db, Records};
use crate::model::destination::{Destination, Kind};
use crate::model::filter::Page;
use crate::model::id::{JobId, LaneId, TenantId, destination_hash};
use crate::model::job::State;
use crate::model::refusal::Refusal;
use crate::model::spec::Spec;
use crate::model::time::Time;

pub struct DestinationRow {
    name_hash: i64,
    tenant_id: TenantId,
    name: String,
    revision: i64,
    created_at: Time,
    flow: Option<LaneId>,
    is_group: bool,
    moving_phase: Option<State>,
    moved_up_to: JobId,
    sealed: Bytes,
}

table!(DestinationRow in "destinations" by (name_hash, tenant_id) {
    name_hash, tenant_id, name, revision, created_at, flow, is_group, moving_phase, moved_up_to, sealed
});

pub struct StoredDestination {
    pub tenant: TenantId,
    pub destination: Destination,
    /// After a change of its origin or its flow: the last job that has been moved to its new lane.
    pub moving: Option<(State, JobId)>,
}

impl StoredDestination {
    pub fn hash(&self) -> i64 {
        destination_hash(self.tenant, &self.destination.name)
    }
}

/// Those that one operation has read, by the hashes of their names.
#[derive(Default)]
pub struct Destinations(HashMap<i64, Arc<Destination>>);

impl Destinations {
    pub fn get(&self, hash: Option<i64>) -> Option<Arc<Destination>> {
        self.0.get(&hash?).cloned()
    }

    pub fn of(&self, tenant: TenantId, spec: &Spec) -> Option<Arc<Destination>> {
        self.get(spec.destination().map(|name| destination_hash(tenant, name)))
    }
}

impl Records {
    pub async fn destination(&self, name: &str) -> Result<Destination> {
        let hash = destination_hash(self.tenant, name);
        self.read(Access::Read, move |db, _| async move {
            let found = db.select_destinations("name_hash = $1", args![hash]).await?.pop();
            Ok(found.ok_or(Refusal::NotFound("destination"))?.destination)
        })
        .await
    }

    /// Those of `names` that exist, in that order.
    pub async fn destinations_named(&self, names: &[String]) -> Result<Vec<Arc<Destination>>> {
        let hashes = Vec::from_iter(names.iter().map(|name| destination_hash(self.tenant, name)));
        self.read(Access::Read, move |db, _| async move {
            let found = db.destinations(hashes.clone()).await?;
            Ok(hashes.into_iter().filter_map(|hash| found.get(Some(hash))).collect())
        })
        .await
    }

    pub async fn destinations(
        &self,
        after: Option<String>,
        limit: usize,
    ) -> Result<Page<Destination, String>> {
        self.read(Access::Search, move |db, tenant| async move {
            let page = "tenant_id = $1 AND name > $2 ORDER BY name LIMIT $3";
            let found = db
                .select_destinations(page, args![tenant, after.unwrap_or_default(), limit + 1])
                .await?;
            let found = found.into_iter().map(|stored| stored.destination).collect();
            Ok(Page::new(found, limit, |last| last.name.clone()))
        })
        .await
    }
}

impl Db {
    pub async fn destinations(&self, hashes: Vec<i64>) -> Result<Destinations> {
        if hashes.is_empty() {
            return Ok(Destinations::default());
        }
        let hashes = Value::list(HashSet::<_>::from_iter(hashes));
        let found = self.select_destinations("name_hash = ANY($1)", args![hashes]).await?;
        Ok(Destinations(
            found.into_iter().map(|of| (of.hash(), Arc::new(of.destination))).collect(),
        ))
    }

    pub async fn lock_destination(&self, hash: i64) -> Result<Option<StoredDestination>> {
        Ok(self.select_destinations("name_hash = $1 FOR UPDATE", args![hash]).await?.pop())
    }

    /// The next destination whose jobs are being moved, from `after` on and then from the start.
    pub async fn moving_destination(&self, after: i64) -> Result<Option<i64>> {
        let sql = "SELECT name_hash FROM destinations WHERE moving_phase IS NOT NULL
                   ORDER BY name_hash <= $1, name_hash LIMIT 1";
        self.sql.first(sql, args![after]).await
    }

    pub async fn save_destination(&self, stored: &StoredDestination) -> Result<()> {
        let StoredDestination { tenant, destination, moving } = stored;
        let row = DestinationRow {
            name_hash: stored.hash(),
            tenant_id: *tenant,
            name: destination.name.clone(),
            revision: destination.revision,
            created_at: destination.created_at,
            flow: destination.flow().map(|flow| LaneId::of_flow(*tenant, flow)),
            is_group: destination.members().is_some(),
            moving_phase: moving.map(|(phase, _)| phase),
            moved_up_to: moving.map_or(JobId(0), |(_, id)| id),
            sealed: self.store.seal(*tenant, &destination.kind)?,
        };
        self.sql.store(Write::Upsert, vec![row]).await
    }

    pub async fn note_moving(&self, hash: i64, moving: Option<(State, JobId)>) -> Result<()> {
        let (phase, id) = moving.unzip();
        let sql =
            "UPDATE destinations SET moving_phase = $2, moved_up_to = $3 WHERE name_hash = $1";
        self.sql.execute(sql, args![hash, phase, id.unwrap_or(JobId(0))]).await
    }

    pub async fn delete_destination(&self, hash: i64) -> Result<()> {
        self.sql.execute("DELETE FROM destinations WHERE name_hash = $1", args![hash]).await
    }

    /// The name of a group of which the destination is a member.
    pub async fn group_with(&self, tenant: TenantId, member: &str) -> Result<Option<String>> {
        let groups =
            self.select_destinations("tenant_id = $1 AND is_group = 1", args![tenant]).await?;
        let has_it = |group: &Destination| {
            group.members().is_some_and(|all| all.iter().any(|of| of == member))
        };
        Ok(groups.into_iter().map(|stored| stored.destination).find(has_it).map(|group| group.name))
    }

    pub async fn has_schedules_to(&self, destination: i64) -> Result<bool> {
        self.sql
            .exists("SELECT 1 FROM schedules WHERE destination = $1 LIMIT 1", args![destination])
            .await
    }

    /// Its jobs in one phase, in the order of their ids from `after`.
    pub async fn jobs_to(
        &self,
        destination: i64,
        (phase, after): (State, JobId),
        limit: usize,
    ) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE destination = ANY($1) AND destination IS NOT NULL
                      AND phase = $2 AND id > $3 ORDER BY destination, id LIMIT $4";
        self.sql.all(sql, args![Value::list([destination]), phase, after, limit]).await
    }

    async fn select_destinations(
        &self,
        condition: &str,
        args: Vec<Value>,
    ) -> Result<Vec<StoredDestination>> {
        let sql = format!("SELECT {} FROM destinations WHERE {condition}", DestinationRow::list());
        let open = |row: DestinationRow| {
            let DestinationRow { tenant_id: tenant, name, revision, created_at, .. } = row;
            let kind = self.store.unseal(tenant, &row.sealed).unwrap_or(Kind::Damaged);
            let moving = row.moving_phase.map(|phase| (phase, row.moved_up_to));
            StoredDestination {
                tenant,
                destination: Destination { name, revision, created_at, kind },
                moving,
            }
        };
        Ok(self.sql.all(&sql, args).await?.into_iter().map(open).collect())
    }
}
