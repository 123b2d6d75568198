//! The marks by which `duehook apply --prune` knows its own settings from all others.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Body, Call, JOB_BYTES, PageQuery, Read, Write};
use crate::api::reply::{self, Answer};
use crate::model::invalid::At;
use crate::model::name::{Name, check_name};
use crate::model::setting::{AppliedSetting, SettingName};
use crate::wire::{AtMost, Object};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_applied, mark_applied))
}

#[derive(Serialize, ToSchema)]
struct AppliedList {
    items: Vec<AppliedSetting>,
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List the applied settings
///
/// `duehook apply --prune` may delete those of its file's set.
#[utoipa::path(get, path = "/v1/applied", tag = "applied", security(("api_key" = ["read"])),
    params(PageQuery),
    responses((status = 200, description = "A page of settings.", body = AppliedList)))]
async fn list_applied(call: Call<Read, PageQuery>) -> Answer {
    let page = call.records().applied(call.query.cursor()?, call.query.limit.0).await?;
    reply::ok(AppliedList { items: page.items, next_cursor: page.next_cursor })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"set": "shop", "settings": [{"kind": "flow", "name": "mailer"}]})))]
struct NewApplied {
    /// The set into which they go, out of any other.
    set: Name,
    #[serde(default)]
    #[schema(value_type = Option<Vec<SettingName>>, max_items = 1000)]
    settings: Option<AtMost<Object<SettingName>, 1000>>,
}

/// Mark settings as applied
///
/// A setting keeps its mark until it is deleted. One that does not exist gets none.
#[utoipa::path(post, path = "/v1/applied", tag = "applied", security(("api_key" = ["write"])),
    request_body = NewApplied,
    responses((status = 204, description = "Marked.")))]
async fn mark_applied(call: Call<Write>, Body(body): Body<NewApplied, JOB_BYTES>) -> Answer {
    let given = body.settings.map(|AtMost(settings)| settings).unwrap_or_default();
    for (place, Object(setting)) in given.iter().enumerate() {
        if !setting.name.is_empty() {
            check_name(&setting.name).at(&format!("/settings/{place}/name"))?;
        }
    }
    let settings = given.into_iter().map(|Object(setting)| setting).collect();
    call.engine.mark_applied(call.tenant().id, body.set.into(), settings).await?;
    reply::no_content()
}
