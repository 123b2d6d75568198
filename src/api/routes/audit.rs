//! The audit trail: who changed what.

use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdminCall, Call, Manage, PageQuery};
use crate::api::reply::{self, Answer};
use crate::engine::Engine;
use crate::model::audit::AuditEntry;
use crate::model::id::{KeyId, TenantId, minted_at};
use crate::wire::Timestamp;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_audit)).routes(routes!(list_all_audit))
}

/// One change of a setting, or one bulk call. It holds no secret.
#[derive(Serialize, ToSchema)]
#[schema(as = AuditEntry)]
struct EntryView {
    at: Timestamp,
    #[schema(value_type = String, examples("ten_0djb4n8r00007"))]
    tenant_id: TenantId,
    #[schema(examples("flow.put"))]
    action: String,
    /// The name or id of what was changed, or a bulk call's filter and count.
    #[schema(examples("mailer"))]
    target: String,
    /// Null if the operator did it.
    #[schema(required, value_type = Option<String>)]
    key_id: Option<KeyId>,
    /// Where the connection came from, which behind a proxy is the proxy.
    #[schema(required)]
    address: Option<String>,
    /// The request's `x-request-id`.
    #[schema(required)]
    request_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct AuditList {
    items: Vec<EntryView>,
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List the audit trail
#[utoipa::path(get, path = "/v1/audit", tag = "audit", security(("api_key" = ["manage"])), params(PageQuery),
    responses((status = 200, description = "A page of entries, newest first.", body = AuditList)))]
async fn list_audit(call: Call<Manage, PageQuery>) -> Answer {
    list(&call.engine, Some(call.tenant().id), &call.query).await
}

/// List every tenant's audit trail
///
/// It includes the entries of deleted tenants.
#[utoipa::path(get, path = "/v1/admin/audit", tag = "admin", security(("admin_token" = [])), params(PageQuery),
    responses((status = 200, description = "A page of entries, newest first.", body = AuditList)))]
async fn list_all_audit(call: AdminCall<PageQuery>) -> Answer {
    list(&call.engine, None, &call.query).await
}

async fn list(engine: &Engine, tenant: Option<TenantId>, query: &PageQuery) -> Answer {
    let page = engine.audit_trail(tenant, query.cursor()?, query.limit.0).await?;
    let view = |AuditEntry { id, tenant, action, target, key_id, address, request_id }| EntryView {
        at: Timestamp(minted_at(id)),
        tenant_id: tenant,
        action,
        target,
        key_id,
        address,
        request_id,
    };
    let next_cursor = page.next_cursor.map(|id| id.to_string());
    reply::ok(AuditList { items: page.items.into_iter().map(view).collect(), next_cursor })
}
