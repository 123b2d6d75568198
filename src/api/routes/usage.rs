//! Each tenant's load, for the operator.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::stats::checked_window;
use crate::api::extract::{AdminCall, Limit, PageQuery};
use crate::api::reply::{self, Answer};
use crate::model::id::TenantId;
use crate::model::stats::Usage;
use crate::wire::Span;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_usage))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct UsageQuery {
    /// How far back `delivered` and `failed` count: a duration from 1 min to 24 h. 1 h by default.
    #[param(value_type = Option<String>, example = "6h")]
    window: Option<Span>,
    /// A count sorts the highest first. `pending` by default.
    #[param(inline)]
    sort: Option<Sort>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// The most items to return. 100 by default.
    #[serde(default)]
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    limit: Limit,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Sort {
    Name,
    Pending,
    Overdue,
    Dead,
    Delivered,
    Failed,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Usage)]
struct UsageView<'a> {
    #[schema(value_type = String, examples("ten_0djb4n8r00007"))]
    tenant_id: TenantId,
    name: &'a str,
    suspended: bool,
    /// Jobs with attempts ahead of them.
    pending: u64,
    /// Jobs that have been due for a second and have not started. All tenants' oldest million count.
    overdue: u64,
    dead: u64,
    delivered: u64,
    /// Attempts that failed, whether or not another followed.
    failed: u64,
}

impl<'a> From<&'a Usage> for UsageView<'a> {
    fn from(usage: &'a Usage) -> Self {
        let Usage {
            tenant: tenant_id,
            ref name,
            suspended,
            pending,
            overdue,
            dead,
            delivered,
            failed,
        } = *usage;
        Self { tenant_id, name, suspended, pending, overdue, dead, delivered, failed }
    }
}

#[derive(Serialize, ToSchema)]
struct UsageList<'a> {
    items: Vec<UsageView<'a>>,
    #[schema(required)]
    next_cursor: Option<String>,
}

/// List tenants by load
///
/// Each page is sorted afresh, so a tenant whose figures move can stand on two pages.
#[utoipa::path(get, path = "/v1/admin/usage", tag = "admin", security(("admin_token" = [])), params(UsageQuery),
    responses((status = 200, description = "A page of tenants, with their figures.", body = UsageList)))]
async fn list_usage(call: AdminCall<UsageQuery>) -> Answer {
    let UsageQuery { window, sort, cursor, limit } = call.query;
    let mut all = call.engine.usage(checked_window(window)?).await?;
    match sort.unwrap_or(Sort::Pending) {
        Sort::Name => all.sort_by(|a, b| a.name.cmp(&b.name)),
        Sort::Pending => all.sort_by_key(|usage| Reverse(usage.pending)),
        Sort::Overdue => all.sort_by_key(|usage| Reverse(usage.overdue)),
        Sort::Dead => all.sort_by_key(|usage| Reverse(usage.dead)),
        Sort::Delivered => all.sort_by_key(|usage| Reverse(usage.delivered)),
        Sort::Failed => all.sort_by_key(|usage| Reverse(usage.failed)),
    }
    let (page, next_cursor) = PageQuery { cursor, limit }.page_of(&all)?;
    reply::ok(UsageList { items: page.iter().map(UsageView::from).collect(), next_cursor })
}
