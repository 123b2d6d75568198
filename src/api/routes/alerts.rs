//! Where a tenant hears of trouble.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Body, Call, PutQuery, Read, Write};
use crate::api::reply::{self, Answer};
use crate::engine::Error;
use crate::model::alert::{AlertFormat, Alerts};
use crate::model::http_url::HttpUrl;
use crate::model::refusal::Refusal;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(put_alerts, get_alerts, delete_alerts))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"url": "https://shop.example/hooks/alerts"})))]
struct NewAlerts {
    url: HttpUrl,
    /// `json` by default.
    format: Option<AlertFormat>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Alerts)]
struct AlertsView {
    /// Userinfo reads back as `REDACTED`, and so does the path in the `slack` format.
    url: String,
    format: AlertFormat,
}

impl From<Alerts> for AlertsView {
    fn from(alerts: Alerts) -> Self {
        Self { url: alerts.shown_url(), format: alerts.format }
    }
}

/// Set where alerts go
///
/// The URL hears once of each failing origin and of its recovery, of a flow with a blocked key, and
/// of a schedule whose runs die.
#[utoipa::path(put, path = "/v1/alerts", tag = "alerts", security(("api_key" = ["write"])),
    params(PutQuery), request_body = NewAlerts,
    responses(
        (status = 200, description = "The setting.", body = AlertsView),
        (status = 204, description = "In a dry run: nothing would change."),
    ))]
async fn put_alerts(call: Call<Write, PutQuery>, Body(body): Body<NewAlerts>) -> Answer {
    let mut alerts = Alerts {
        url: body.url.admitted(&call.engine, "/url")?,
        format: body.format.unwrap_or_default(),
    };
    if call.query.is_dry_run() {
        let old = call.records().alerts().await.ok().flatten();
        alerts.restore(old.as_ref())?;
        return reply::preview(false, old.as_ref() == Some(&alerts), AlertsView::from(alerts));
    }
    reply::ok(AlertsView::from(call.engine.put_alerts(call.tenant().id, alerts).await?))
}

/// Get where alerts go
#[utoipa::path(get, path = "/v1/alerts", tag = "alerts", security(("api_key" = ["read"])),
    responses(
        (status = 200, description = "The setting.", body = AlertsView),
        (status = 404, description = "Alerts are off."),
    ))]
async fn get_alerts(call: Call<Read>) -> Answer {
    let alerts = call.records().alerts().await?;
    reply::ok(AlertsView::from(
        alerts
            .ok_or(Error::from(Refusal::NotFound("setting: `PUT /v1/alerts` turns alerts on")))?,
    ))
}

/// Turn alerts off
#[utoipa::path(delete, path = "/v1/alerts", tag = "alerts", security(("api_key" = ["write"])),
    responses((status = 204, description = "Alerts are off.")))]
async fn delete_alerts(call: Call<Write>) -> Answer {
    call.engine.delete_alerts(call.tenant().id).await?;
    reply::no_content()
}
