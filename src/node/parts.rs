//! Opens each part of a node as its settings say.

use std::net::SocketAddr;
use std::sync::Arc;

use super::capacity::Capacity;
use super::error::{NodeError, Result};
use super::settings::{Role, Settings, StorageSettings};
use crate::api::{Identity, Server, ServerLimits};
use crate::broker::{Broker, LocalBroker, RabbitBroker};
use crate::delivery::{AddressGuard, Courier, CourierConfig};
use crate::engine::Parts;
use crate::limits::Limits;
use crate::store::Store;
use crate::telemetry::Traces;

/// What the engine is made of.
pub async fn open(
    settings: &Settings,
    address: SocketAddr,
    courier: Courier,
    capacity: Capacity,
) -> Result<Parts> {
    let traces = settings.trace_plan().collector.map(Traces::to).unwrap_or_default();
    let is_restored = settings.restore_notice().is_some();
    let store = store(&settings.storage).await?;
    let services = async { Ok((broker(settings).await?, limits(settings).await?)) };
    match services.await {
        Ok((broker, limits)) => Ok(Parts {
            name: name(address),
            store,
            broker,
            limits,
            courier,
            metrics: Arc::default(),
            traces,
            api: settings.has_role(Role::Api),
            audit_retention: settings.node.audit_retention,
            worker: settings.has_role(Role::Worker) && !is_restored,
            is_restored,
            retention: settings.node.retention(),
            dead_retention: settings.node.dead_retention(),
            max_in_flight: capacity.in_flight,
        }),
        Err(error) => {
            // The process may live on, and try the same data folder again.
            store.close().await;
            Err(error)
        }
    }
}

/// Nodes in containers all listen on the same address, and differ only in their host's name.
fn name(address: SocketAddr) -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
        .ok()
        .filter(|_| address.ip().is_unspecified());
    host.map_or(address.to_string(), |host| format!("{}:{}", host.trim(), address.port()))
}

pub fn api_server(settings: &Settings, limits: ServerLimits) -> Result<Server> {
    bind("DUEHOOK_LISTEN", settings.node.listen, settings.identity()?, limits)
}

pub fn metrics_server(settings: &Settings) -> Result<Option<Server>> {
    let bind = |address| bind("DUEHOOK_METRICS_LISTEN", address, None, ServerLimits::default());
    settings.node.metrics_listen.map(bind).transpose()
}

pub fn courier(settings: &Settings, listening_url: String) -> Result<Courier> {
    let config = CourierConfig {
        guard: AddressGuard::new(settings.delivery.allow_nets.clone()),
        extra_roots: settings.delivery.ca_file.clone(),
        proxy: settings.proxy()?,
        https_only: settings.delivery.https_only,
        public_url: settings.node.public_url.clone().map_or(listening_url, String::from),
        ..CourierConfig::default()
    };
    Courier::new(config).map_err(|error| NodeError::Courier(error.into()))
}

fn bind(
    setting: &'static str,
    address: SocketAddr,
    identity: Option<Identity>,
    limits: ServerLimits,
) -> Result<Server> {
    let bound = Server::bind(address, identity, limits);
    bound.map_err(|source| NodeError::Listen { setting, address, source })
}

async fn store(settings: &StorageSettings) -> Result<Store> {
    let key = settings.sealing()?;
    match &settings.database_url {
        Some(url) => {
            Store::postgres(&settings.postgres(url), key).await.map_err(NodeError::Postgres)
        }
        None => Store::sqlite(&settings.data_dir.path, key).await.map_err(NodeError::Sqlite),
    }
}

async fn broker(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let Some(config) = settings.rabbit() else { return Ok(Arc::new(LocalBroker::new())) };
    let connected = RabbitBroker::connect(config).await;
    Ok(Arc::new(connected.map_err(|error| NodeError::Broker(error.into()))?))
}

async fn limits(settings: &Settings) -> Result<Limits> {
    Ok(match &settings.cluster.redis_url {
        Some(url) => Limits::redis(url, &settings.storage.service_tls()).await?,
        None => Limits::local(),
    })
}
