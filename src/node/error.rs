//! Why a node did not start, or stopped by itself.

use std::io;
use std::net::SocketAddr;

use super::admin_token::WeakToken;
use super::data_dir::DataDirError;
use crate::limits::RedisUrlError;
use crate::secrets::SecretError;
use crate::store::StoreError;

/// Why a node did not start, or stopped by itself.
///
/// The message names the setting to change, and [`source`](std::error::Error::source) gives the
/// cause beneath it. Neither quotes a secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(super) NodeError);

pub type Result<T, E = NodeError> = std::result::Result<T, E>;

/// The error of a part, which is only ever shown.
type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("{0} is not a setting of a node: docs/configuration.md lists them")]
    UnknownSetting(String),
    #[error("{name} is not valid: {reason}")]
    InvalidSetting { name: String, reason: String },
    #[error("DUEHOOK_AMQP_DELAY=plugin needs RabbitMQ: set DUEHOOK_AMQP_URL too")]
    PluginWithoutBroker,
    #[error("DUEHOOK_TLS_CERT and DUEHOOK_TLS_KEY go together: set both, or neither")]
    HalfAnIdentity,
    #[error("DUEHOOK_TLS_CERT and DUEHOOK_TLS_KEY are not a usable pair")]
    Identity(#[source] Cause),
    #[error("DUEHOOK_ADMIN_TOKEN is weak")]
    WeakAdminToken(#[from] WeakToken),
    #[error(
        "PostgreSQL needs DUEHOOK_ADMIN_TOKEN, the same on every node: make one with \
         `openssl rand -base64 32`"
    )]
    NoAdminToken,
    #[error("DUEHOOK_MASTER_KEY is not valid")]
    MasterKey(#[source] SecretError),
    #[error("DUEHOOK_MASTER_KEY_PREVIOUS is not valid")]
    PreviousMasterKey(#[source] SecretError),
    #[error(
        "PostgreSQL needs DUEHOOK_MASTER_KEY, the same on every node: make one with \
         `openssl rand -base64 32`, and keep it safe"
    )]
    NoMasterKey,
    #[error("DUEHOOK_PROXY is not a URL like http://user:password@host:3128")]
    Proxy,
    #[error("cannot read the open-file limit")]
    OpenFiles(#[source] io::Error),
    #[error("cannot listen on {address} (set {setting} to another address)")]
    Listen { setting: &'static str, address: SocketAddr, source: io::Error },
    #[error("cannot set up deliveries with DUEHOOK_CA_FILE and DUEHOOK_PROXY")]
    Courier(#[source] Cause),
    #[error(transparent)]
    DataDir(#[from] DataDirError),
    #[error(transparent)]
    Sqlite(StoreError),
    #[error("cannot open the database in DUEHOOK_DATABASE_URL")]
    Postgres(#[source] StoreError),
    #[error(transparent)]
    Broker(Cause),
    #[error(transparent)]
    Redis(#[from] RedisUrlError),
    #[error("the node has stopped: {0}")]
    Failed(String),
}
