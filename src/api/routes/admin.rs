//! The operator's routes: tenants and their limits.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::keys::{self, ApiKeyList, CreatedApiKey, NewApiKey};
use crate::api::extract::{
    Action, AdminCall, Body, Conditions, IdempotencyKey, IfMatch, PageQuery, Segment, Segments,
};
use crate::api::reply::{self, Answer};
use crate::model::id::{KeyId, TenantId};
use crate::model::invalid::{At, Invalid};
use crate::model::name::Name;
use crate::model::number::Number;
use crate::model::precondition::Precondition;
use crate::model::tenant::{Scope, TenantPatch};
use crate::wire::TenantView;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(create_tenant, list_tenants))
        .routes(routes!(get_tenant, update_tenant, delete_tenant))
        .routes(routes!(create_tenant_api_key, list_tenant_api_keys))
        .routes(routes!(revoke_tenant_api_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"name": "shop"})))]
struct NewTenant {
    name: Name,
}

#[derive(Serialize, ToSchema)]
struct CreatedTenant<'a> {
    #[serde(flatten)]
    tenant: TenantView<'a>,
    /// Has the `manage` scope, and is shown only this once.
    api_key: String,
    signing_secret: String,
}

/// Create a tenant
#[utoipa::path(post, path = "/v1/admin/tenants", tag = "admin", security(("admin_token" = [])),
    params(IdempotencyKey), request_body = NewTenant,
    responses((status = 201, description = "The tenant, with its first key.", body = CreatedTenant)),
)]
async fn create_tenant(call: AdminCall, action: Action<NewTenant>) -> Answer {
    let new = call.engine.create_tenant(action.body.name.into(), action.idempotency).await?;
    let (api_key, signing_secret) = (new.api_key, new.signing_secret);
    let tenant = TenantView::from(&new.tenant).beside(new.namesake);
    let created = CreatedTenant { tenant, api_key, signing_secret };
    reply::secret(StatusCode::CREATED, created)
}

#[derive(Serialize, ToSchema)]
struct TenantList<'a> {
    items: Vec<TenantView<'a>>,
    #[schema(required, value_type = Option<String>)]
    next_cursor: Option<TenantId>,
}

/// List tenants
#[utoipa::path(get, path = "/v1/admin/tenants", tag = "admin", security(("admin_token" = [])),
    params(PageQuery),
    responses((status = 200, description = "A page of tenants.", body = TenantList)),
)]
async fn list_tenants(call: AdminCall<PageQuery>) -> Answer {
    let page = call.engine.tenants(call.query.cursor()?, call.query.limit.0).await?;
    let items = page.items.iter().map(TenantView::from).collect();
    reply::ok(TenantList { items, next_cursor: page.next_cursor })
}

/// Get a tenant
#[utoipa::path(get, path = "/v1/admin/tenants/{id}", tag = "admin", security(("admin_token" = [])),
    params(("id" = String, Path)),
    responses((status = 200, description = "The tenant.", body = TenantView)),
)]
async fn get_tenant(call: AdminCall, Segment(id): Segment<TenantId>) -> Answer {
    let tenant = call.engine.records(id).tenant().await?;
    reply::tagged(tenant.entity_tag(), reply::ok(TenantView::from(&tenant)))
}

/// What to change. Whatever is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"requests_per_second": 500})))]
struct TenantChanges {
    name: Option<Name>,
    /// Its requests get 403, and its jobs wait.
    suspended: Option<bool>,
    #[schema(value_type = Option<u64>, minimum = 0, maximum = 1e12)]
    max_pending_jobs: Option<Number>,
    /// Across all nodes where they share a Redis, else on each.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000000)]
    requests_per_second: Option<Number>,
    /// Delivery slots on each node. An attempt takes one for each 32 KiB of its payload.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    max_in_flight: Option<Number>,
    #[schema(value_type = Option<u64>, minimum = 0, maximum = 1e12)]
    max_schedules: Option<Number>,
    #[schema(value_type = Option<u64>, minimum = 0, maximum = 1e12)]
    max_destinations: Option<Number>,
    #[schema(value_type = Option<u64>, minimum = 0, maximum = 1e12)]
    max_flows: Option<Number>,
}

impl TenantChanges {
    fn into_patch(self, precondition: Precondition) -> Result<TenantPatch, Invalid> {
        let count =
            |given: Option<Number>| given.map(|n| n.whole(0..=1_000_000_000_000)).transpose();
        let rate = self.requests_per_second.map(|rate| rate.whole(1..=1_000_000_000));
        let in_flight = self.max_in_flight.map(|attempts| attempts.whole(1..=1_000_000));
        Ok(TenantPatch {
            name: self.name.map(String::from),
            suspended: self.suspended,
            max_pending_jobs: count(self.max_pending_jobs).at("/max_pending_jobs")?,
            requests_per_second: rate.transpose().at("/requests_per_second")?,
            max_in_flight: in_flight.transpose().at("/max_in_flight")?,
            max_schedules: count(self.max_schedules).at("/max_schedules")?,
            max_destinations: count(self.max_destinations).at("/max_destinations")?,
            max_flows: count(self.max_flows).at("/max_flows")?,
            precondition,
        })
    }
}

/// Change or suspend a tenant
#[utoipa::path(patch, path = "/v1/admin/tenants/{id}", tag = "admin", security(("admin_token" = [])),
    params(("id" = String, Path), IfMatch), request_body = TenantChanges,
    responses((status = 200, description = "The changed tenant.", body = TenantView)),
)]
async fn update_tenant(
    call: AdminCall,
    Segment(id): Segment<TenantId>,
    Conditions(precondition): Conditions,
    Body(changes): Body<TenantChanges>,
) -> Answer {
    let (tenant, namesake) =
        call.engine.update_tenant(id, changes.into_patch(precondition)?).await?;
    reply::tagged(tenant.entity_tag(), reply::ok(TenantView::from(&tenant).beside(namesake)))
}

/// Delete a tenant
///
/// Its keys stop working, and all its data is erased.
#[utoipa::path(delete, path = "/v1/admin/tenants/{id}", tag = "admin", security(("admin_token" = [])),
    params(("id" = String, Path)),
    responses((status = 204, description = "Deleted.")),
)]
async fn delete_tenant(call: AdminCall, Segment(id): Segment<TenantId>) -> Answer {
    call.engine.delete_tenant(id).await?;
    reply::no_content()
}

/// Create an API key for a tenant
///
/// For a tenant that has lost or revoked its own keys.
#[utoipa::path(post, path = "/v1/admin/tenants/{id}/api-keys", tag = "admin", security(("admin_token" = [])),
    params(("id" = String, Path), IdempotencyKey), request_body = Option<NewApiKey>,
    responses(
        (status = 201, description = "The new key.", body = CreatedApiKey),
        (status = 409, description = "The tenant has as many keys as it may."),
    ),
)]
async fn create_tenant_api_key(
    call: AdminCall,
    Segment(id): Segment<TenantId>,
    action: Action<NewApiKey>,
) -> Answer {
    keys::create(&call.engine, id, action, Scope::Manage).await
}

/// List a tenant's API keys
#[utoipa::path(get, path = "/v1/admin/tenants/{id}/api-keys", tag = "admin",
    security(("admin_token" = [])), params(("id" = String, Path), PageQuery),
    responses((status = 200, description = "A page of keys.", body = ApiKeyList)))]
async fn list_tenant_api_keys(
    call: AdminCall<PageQuery>,
    Segment(id): Segment<TenantId>,
) -> Answer {
    call.engine.records(id).tenant().await?;
    keys::list(call.engine.records(id), &call.query).await
}

/// Revoke a tenant's API key
#[utoipa::path(delete, path = "/v1/admin/tenants/{id}/api-keys/{key_id}", tag = "admin",
    security(("admin_token" = [])), params(("id" = String, Path), ("key_id" = String, Path)),
    responses((status = 204, description = "Revoked.")))]
async fn revoke_tenant_api_key(
    call: AdminCall,
    Segments(tenant, key): Segments<TenantId, KeyId>,
) -> Answer {
    call.engine.revoke_api_key(tenant, key).await?;
    reply::no_content()
}
