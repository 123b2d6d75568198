//! Starts a node, for the command line and for any other program alike.
//!
//! [`settings`] says what a node is to be, [`parts`] opens what it needs, and [`supervisor`] takes
//! it down in order. Signals, the logger, the environment and the open-file limit belong to the
//! process, so they are left to whoever owns it.

mod admin_token;
mod builder;
pub mod capacity;
pub mod data_dir;
mod error;
pub mod parts;
pub mod settings;
mod supervisor;

use std::fmt;
use std::net::SocketAddr;

use tracing::{info, warn};

pub use self::builder::NodeBuilder;
use self::capacity::Capacity;
use self::error::Result;
pub use self::error::{Error, NodeError};
use self::settings::{Role, Settings};
use self::supervisor::{Supervisor, Tasks};
use crate::api::{self, ApiConfig, ServerLimits};
use crate::engine::Engine;

/// A running node, which serves the HTTP API and delivers jobs on the tokio runtime that started it.
///
/// Dropping it stops the node in the background. [`shutdown`](Self::shutdown) also waits for that.
#[must_use = "a node stops when it is dropped"]
pub struct Node {
    pub(crate) engine: Engine,
    address: SocketAddr,
    url: String,
    admin_token: String,
    supervisor: Supervisor,
}

impl Node {
    /// The settings of a new node, which are at first the defaults of `duehook serve`.
    pub fn builder() -> NodeBuilder {
        NodeBuilder::default()
    }

    /// The address that the API listens on. If port 0 was asked for, this has the port it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base of the API's URLs, such as `http://127.0.0.1:8080`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The bearer token for `/v1/admin`, where tenants and their API keys are made.
    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    /// Waits until the node has stopped by itself, and says why. A healthy node never does.
    ///
    /// An outage of the database, the broker or Redis is no failure: the node waits for its end.
    pub async fn failed(&self) -> Error {
        Error(NodeError::Failed(self.supervisor.failed().await))
    }

    /// Stops the node and closes its store. Requests and deliveries that are under way get
    /// `DUEHOOK_SHUTDOWN_GRACE` to finish.
    ///
    /// # Errors
    ///
    /// If the node had [failed](Self::failed) already.
    pub async fn shutdown(self) -> Result<(), Error> {
        self.supervisor.stop().await.map_err(|cause| Error(NodeError::Failed(cause)))
    }

    /// Whatever can fail comes before the engine, which starts delivering at once.
    pub(crate) async fn start(settings: &Settings) -> Result<Self> {
        settings.check()?;
        if settings.is_embedded() {
            settings.storage.data_dir.note_restore()?;
        }
        let capacity = Capacity::of_process(settings.delivery.max_in_flight)?;
        let shortfall = capacity.shortfall(settings.delivery.max_in_flight);
        for advice in settings.advice().into_iter().chain(shortfall) {
            warn!("{advice}");
        }
        let limits = ServerLimits { connections: capacity.connections, ..ServerLimits::default() };
        let server = parts::api_server(settings, limits)?;
        let metrics_server = parts::metrics_server(settings)?;
        let (address, url) = (server.address(), server.url());
        let courier = parts::courier(settings, url.clone())?;
        let admin_token = settings.admin_token()?;
        let engine = Engine::start(parts::open(settings, address, courier, capacity).await?);

        if settings.is_embedded()
            && let Err(error) = settings.storage.data_dir.record_url(&url)
        {
            warn!(%error, "the command line will need DUEHOOK_URL");
        }
        if settings.is_embedded()
            && !settings.has_test_clock
            && let Err(error) = settings.storage.data_dir.mark_served()
        {
            warn!(%error, "`duehook dev` may take this store for its own");
        }
        let mut tasks = Tasks::new(engine.clone(), settings.node.shutdown_grace);
        let config = ApiConfig {
            admin_token: admin_token.clone(),
            serve_api: settings.has_role(Role::Api),
            has_test_clock: settings.has_test_clock,
        };
        tasks.serve(server, api::router(engine.clone(), config));
        if let Some(server) = metrics_server {
            info!(url = server.url(), "serving metrics");
            tasks.serve(server, api::metrics_router(engine.clone()));
        }
        let supervisor = Supervisor::start(tasks);
        Ok(Self { engine, address, url, admin_token, supervisor })
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("url", &self.url).finish_non_exhaustive()
    }
}
