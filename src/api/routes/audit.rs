//! The audit trail: who changed what.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::alerts::AlertsView;
use super::destination_types::DestinationView;
use super::flow_types::FlowView;
use super::keys::ApiKeyView;
use super::schedules::ScheduleView;
use crate::api::extract::{AdminCall, Call, Limit, Manage, read_cursor};
use crate::api::reply::{self, Answer};
use crate::engine::Engine;
use crate::model::audit::{AuditEntry, AuditFilter, FieldChange, Setting};
use crate::model::flow::FlowLoad;
use crate::model::id::{KeyId, TenantId, minted_at};
use crate::model::invalid::Invalid;
use crate::model::name::Name;
use crate::model::setting::DERIVED_FIELDS;
use crate::wire::{TenantView, Timestamp, When};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_audit)).routes(routes!(list_all_audit))
}

/// The trail takes its fields from the API's own answers, so it hides all that those hide.
pub fn fields_of(setting: &Setting) -> Value {
    let mut fields = match setting {
        Setting::Tenant(tenant) => json!(TenantView::from(tenant)),
        Setting::ApiKey(key) => json!(ApiKeyView::from(key)),
        Setting::Flow(flow) => json!(FlowView::from((flow.clone(), FlowLoad::default()))),
        Setting::Destination(destination) => json!(DestinationView::new(destination, false)),
        Setting::Schedule(schedule) => json!(ScheduleView::brief(schedule, schedule.created_at)),
        Setting::Alerts(alerts) => json!(AlertsView::from(alerts.clone())),
    };
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| !DERIVED_FIELDS.contains(&name.as_str()));
    }
    fields
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AuditQuery {
    /// Such as `flow.put`.
    action: Option<Name>,
    /// The API key that did it.
    #[param(value_type = Option<String>)]
    key_id: Option<KeyId>,
    /// One tenant's entries. A tenant's key can name only its own.
    #[param(value_type = Option<String>)]
    tenant_id: Option<TenantId>,
    /// Only entries from this time or later: RFC 3339, or Unix seconds or milliseconds.
    #[param(value_type = Option<String>)]
    from: Option<When>,
    /// Only entries from before this.
    #[param(value_type = Option<String>)]
    to: Option<When>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// The most items to return. 100 by default.
    #[serde(default)]
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    limit: Limit,
}

/// One change of a setting, or one bulk call. It holds no secret.
#[derive(Serialize, ToSchema)]
#[schema(as = AuditEntry)]
struct EntryView {
    at: Timestamp,
    #[schema(value_type = String, examples("ten_0djb4n8r00007"))]
    tenant_id: TenantId,
    /// As it was at the time.
    #[schema(required)]
    tenant_name: Option<String>,
    #[schema(examples("flow.put"))]
    action: String,
    /// The name or id of what was changed, or a bulk call's filter and count.
    #[schema(examples("mailer"))]
    target: String,
    /// Up to 100 fields of the setting. Secrets are `REDACTED`, and long values are cut.
    changes: Vec<FieldChange>,
    /// Null if the operator did it.
    #[schema(required, value_type = Option<String>)]
    key_id: Option<KeyId>,
    /// It stays when the key is revoked.
    #[schema(required)]
    key_name: Option<String>,
    /// Where the connection came from, which behind a proxy is the proxy.
    #[schema(required)]
    address: Option<String>,
    /// The request's `x-request-id`.
    #[schema(required)]
    request_id: Option<String>,
}

impl From<AuditEntry> for EntryView {
    fn from(entry: AuditEntry) -> Self {
        let names = entry.names.unwrap_or_default();
        Self {
            at: Timestamp(minted_at(entry.id)),
            tenant_id: entry.tenant,
            tenant_name: names.tenant,
            action: entry.action,
            target: entry.target,
            changes: entry.changes,
            key_id: entry.key_id,
            key_name: names.key,
            address: entry.address,
            request_id: entry.request_id,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct AuditList {
    items: Vec<EntryView>,
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List the audit trail
///
/// Every filter that is given must hold. A page can be short, or empty, and still have a `next_cursor`.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", security(("api_key" = ["manage"])), params(AuditQuery),
    responses((status = 200, description = "A page of entries, newest first.", body = AuditList)))]
async fn list_audit(call: Call<Manage, AuditQuery>) -> Answer {
    let own = call.tenant().id;
    if call.query.tenant_id.is_some_and(|named| named != own) {
        let detail = "is not this key's tenant: the operator's list is `GET /v1/admin/audit`";
        return Err(Invalid::new("/tenant_id", detail).into());
    }
    list(&call.engine, Some(own), &call.query).await
}

/// List every tenant's audit trail
///
/// It includes the entries of deleted tenants.
#[utoipa::path(get, path = "/v1/admin/audit", tag = "admin", security(("admin_token" = [])), params(AuditQuery),
    responses((status = 200, description = "A page of entries, newest first.", body = AuditList)))]
async fn list_all_audit(call: AdminCall<AuditQuery>) -> Answer {
    list(&call.engine, call.query.tenant_id, &call.query).await
}

async fn list(engine: &Engine, tenant: Option<TenantId>, query: &AuditQuery) -> Answer {
    let filter = AuditFilter {
        tenant,
        action: query.action.clone().map(String::from),
        key_id: query.key_id,
        from: When::bound(query.from.as_ref(), engine.now(), "/from")?,
        to: When::bound(query.to.as_ref(), engine.now(), "/to")?,
        cursor: read_cursor(query.cursor.as_deref())?,
    };
    let page = engine.audit_trail(filter, query.limit.0).await?;
    reply::ok(AuditList {
        items: page.items.into_iter().map(EntryView::from).collect(),
        next_cursor: page.next_cursor.map(|id| id.to_string()),
    })
}
