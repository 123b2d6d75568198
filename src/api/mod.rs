//! The HTTP API. A request passes [`observe`], is authorised and read by [`extract`], and reaches
//! the engine from a handler in [`routes`].

mod extract;
mod observe;
mod openapi;
mod problem;
mod qstash;
mod reply;
mod routes;
mod server;
mod tls;
mod unread;

use std::sync::Arc;

use axum::Router;
use axum::http::Method;
use axum::middleware::from_fn_with_state;

use self::extract::{AdminToken, ApiState};
use self::problem::{Code, Problem};
pub use self::server::{Server, ServerLimits};
pub use self::tls::Identity;
use crate::dashboard;
use crate::engine::Engine;
use crate::model::http_url::Guard;

pub struct ApiConfig {
    pub admin_token: String,
    /// Without it, as on a worker, only health, metrics and receivers' reports are served.
    pub serve_api: bool,
    pub has_test_clock: bool,
}

pub fn router(engine: Engine, config: ApiConfig) -> Router {
    let routes = if config.serve_api {
        let document = axum::routing::get(openapi::get_openapi_json);
        openapi::documented_routes()
            .route("/openapi.json", document)
            .merge(dashboard::router().into())
            .merge(qstash::router().into())
    } else {
        routes::node::routes().merge(routes::acks::routes())
    };
    let state =
        ApiState::new(engine.clone(), AdminToken::new(&config.admin_token), config.has_test_clock);
    with_fallbacks(routes.with_state(Arc::new(state)).into())
        .layer(from_fn_with_state(engine, observe::observe))
}

/// `/metrics` for a listener of its own, which takes no token.
pub fn metrics_router(engine: Engine) -> Router {
    let metrics = move || routes::node::render_metrics(engine.clone());
    with_fallbacks(Router::new().route("/metrics", axum::routing::get(metrics)))
}

impl Guard for Engine {
    fn check(&self, url: &url::Url) -> Result<(), String> {
        self.admits(url).map_err(|blocked| blocked.to_string())
    }
}

fn with_fallbacks(router: Router) -> Router {
    router
        .method_not_allowed_fallback(async |method: Method| {
            let detail = format!("this route does not take {method}: see the Allow header");
            Problem::new(Code::MethodNotAllowed, detail)
        })
        .fallback(async || Problem::unknown_route())
}
