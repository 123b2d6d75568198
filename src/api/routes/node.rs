//! Health and metrics, which every node serves whatever its roles.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdminCall, PublicCall};
use crate::api::problem::{Code, Problem};
use crate::api::reply::{self, Answer};
use crate::engine::Engine;
use crate::telemetry::OPENMETRICS;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(get_liveness))
        .routes(routes!(get_readiness))
        .routes(routes!(get_metrics))
}

#[derive(Serialize, ToSchema)]
struct Liveness {
    #[schema(examples("0.1.0"))]
    version: &'static str,
}

/// Check that the process answers
#[utoipa::path(get, path = "/healthz", tag = "node",
    responses((status = 200, description = "The process is up.", body = Liveness)),
)]
async fn get_liveness() -> Answer {
    reply::ok(Liveness { version: env!("CARGO_PKG_VERSION") })
}

/// Which services the node can reach.
#[derive(Serialize, ToSchema)]
struct Readiness {
    store: bool,
    broker: bool,
    /// Null where no Redis is configured.
    #[schema(required)]
    redis: Option<bool>,
}

/// Check that the node can take jobs
///
/// Only the store is needed for that: jobs are accepted and delivered without the broker and Redis.
#[utoipa::path(get, path = "/readyz", tag = "node",
    responses(
        (status = 200, description = "The node is ready.", body = Readiness),
        (status = 503, description = "The node cannot reach the store."),
    ),
)]
async fn get_readiness(call: PublicCall) -> Answer {
    let health = call.engine.health();
    if !health.store {
        return Err(Problem::new(
            Code::Unavailable,
            "this node cannot reach the store: see its log",
        ));
    }
    reply::ok(Readiness { store: health.store, broker: health.broker, redis: health.redis })
}

/// Get Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "node", security(("admin_token" = [])),
    responses((status = 200, description = "The node's metrics, as OpenMetrics text.")),
)]
async fn get_metrics(call: AdminCall) -> Answer {
    render_metrics(call.engine).await
}

pub async fn render_metrics(engine: Engine) -> Answer {
    Ok(([(CONTENT_TYPE, OPENMETRICS)], engine.render_metrics().await).into_response())
}
