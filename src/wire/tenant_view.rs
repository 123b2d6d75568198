//! A tenant as callers see it.

use serde::Serialize;
use utoipa::ToSchema;

use super::time::Timestamp;
use crate::model::id::{TenantId, minted_at};
use crate::model::tenant::Tenant;

/// A team or a customer, with jobs, keys and limits of its own.
#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
pub struct TenantView<'a> {
    #[schema(value_type = String, examples("ten_0djb4n8r00007"))]
    id: TenantId,
    #[schema(examples("shop"))]
    name: &'a str,
    /// Its requests get 403, and its jobs wait.
    suspended: bool,
    max_pending_jobs: u64,
    requests_per_second: u32,
    /// Delivery slots on each node. An attempt takes one for each 32 KiB of its payload.
    max_in_flight: u32,
    max_schedules: u64,
    max_destinations: u64,
    max_flows: u64,
    created_at: Timestamp,
    /// Its stored secrets cannot be read, so its jobs wait. Left out if false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    damaged: bool,
    /// What may not be meant in the request that this answers. Left out if there is nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<String>,
}

impl TenantView<'_> {
    /// Warns of another tenant that has the same name.
    pub fn beside(self, namesake: Option<TenantId>) -> Self {
        let warning = |other| {
            format!("the tenant {other} has the same name: tell them apart by id, or rename one")
        };
        Self { warnings: Vec::from_iter(namesake.map(warning)), ..self }
    }
}

impl<'a> From<&'a Tenant> for TenantView<'a> {
    fn from(tenant: &'a Tenant) -> Self {
        Self {
            id: tenant.id,
            name: &tenant.name,
            suspended: tenant.suspended,
            max_pending_jobs: tenant.max_pending_jobs,
            requests_per_second: tenant.requests_per_second,
            max_in_flight: tenant.max_in_flight,
            max_schedules: tenant.max_schedules,
            max_destinations: tenant.max_destinations,
            max_flows: tenant.max_flows,
            created_at: Timestamp(minted_at(tenant.id.0)),
            damaged: tenant.damaged,
            warnings: Vec::new(),
        }
    }
}
