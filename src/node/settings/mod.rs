//! Every setting of a node, as a flag and as a variable. `docs/configuration.md` is held to it.
//!
//! Whatever may hold a secret stays text here, because clap quotes a value that it refuses.

mod review;
mod traces;
mod values;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::error::ContextKind;
use clap::{ArgAction, Args, ValueEnum};
use ipnet::IpNet;
use url::Url;

use self::traces::TraceSettings;
use super::data_dir::DataDir;
use crate::broker::{DelayMode, RabbitConfig};
use crate::model::duration;
use crate::store::PostgresConfig;
use crate::tls::ServiceTls;

const RETENTION: Duration = Duration::from_hours(7 * 24);
const DEAD_RETENTION: Duration = Duration::from_hours(90 * 24);

#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    pub node: NodeSettings,
    #[command(flatten)]
    pub storage: StorageSettings,
    #[command(flatten)]
    pub cluster: ClusterSettings,
    #[command(flatten)]
    pub delivery: DeliverySettings,
    #[command(flatten)]
    pub traces: TraceSettings,
    /// Only `duehook dev` sets it.
    #[arg(skip)]
    pub has_test_clock: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Node")]
pub struct NodeSettings {
    /// Where the API listens. Port 0 takes any free one
    #[arg(long, env = "DUEHOOK_LISTEN", value_name = "ADDRESS")]
    #[arg(default_value = "127.0.0.1:8080", value_parser = values::address)]
    pub listen: SocketAddr,

    /// What this node does. Every node serves health and metrics
    #[arg(long, env = "DUEHOOK_ROLES", default_value = "api,worker")]
    #[arg(value_delimiter = ',', value_parser = values::role)]
    pub roles: Vec<Role>,

    /// Opens /v1/admin and /metrics. Generated into the data folder when embedded
    #[arg(long, env = "DUEHOOK_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    #[arg(allow_hyphen_values = true)]
    pub admin_token: Option<String>,

    /// A PEM certificate chain, with which the API speaks HTTPS. A renewed one is picked up
    #[arg(long, env = "DUEHOOK_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "DUEHOOK_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// The URL at which others reach the API: the base of a JWT's issuer and of ack URLs
    #[arg(long, env = "DUEHOOK_PUBLIC_URL", value_name = "URL", value_parser = values::base_url)]
    pub public_url: Option<Url>,

    /// A second address, which serves /metrics over HTTP with no token
    #[arg(long, env = "DUEHOOK_METRICS_LISTEN", value_name = "ADDRESS")]
    #[arg(value_parser = values::address)]
    pub metrics_listen: Option<SocketAddr>,

    /// How long requests and deliveries get to finish after SIGTERM
    #[arg(long, env = "DUEHOOK_SHUTDOWN_GRACE", value_name = "DURATION")]
    #[arg(default_value = "20s", value_parser = duration::parse)]
    pub shutdown_grace: Duration,

    /// How long delivered and cancelled jobs are kept. Unset, that is 7 days
    #[arg(long, env = "DUEHOOK_RETENTION", value_name = "DURATION")]
    #[arg(value_parser = duration::parse)]
    retention: Option<Duration>,
    /// How long dead jobs are kept. Unset, it follows --retention if that is set, or else is 90 days
    #[arg(long, env = "DUEHOOK_DEAD_RETENTION", value_name = "DURATION")]
    #[arg(value_parser = duration::parse)]
    dead_retention: Option<Duration>,
    /// How long entries of the audit trail are kept
    #[arg(long, env = "DUEHOOK_AUDIT_RETENTION", value_name = "DURATION")]
    #[arg(default_value = "365d", value_parser = duration::parse)]
    pub audit_retention: Duration,
}

impl NodeSettings {
    pub fn retention(&self) -> Duration {
        self.retention.unwrap_or(RETENTION)
    }

    /// An operator who has chosen how long jobs are kept may have promised that of all jobs.
    pub fn dead_retention(&self) -> Duration {
        self.dead_retention.or(self.retention).unwrap_or(DEAD_RETENTION)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Role {
    Api,
    Worker,
}

#[derive(Args)]
#[command(next_help_heading = "Store")]
pub struct StorageSettings {
    #[command(flatten)]
    pub data_dir: DataDir,

    /// PostgreSQL in place of SQLite. Migrations run at start
    #[arg(long, env = "DUEHOOK_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,

    /// The PostgreSQL schema that holds the store. Unset, it is `duehook`
    #[arg(long, env = "DUEHOOK_DATABASE_SCHEMA", value_name = "NAME")]
    #[arg(value_parser = values::schema)]
    pub database_schema: Option<String>,

    /// The most connections that this node opens to PostgreSQL
    #[arg(long, env = "DUEHOOK_DATABASE_CONNECTIONS", value_name = "COUNT", default_value = "14")]
    #[arg(value_parser = clap::value_parser!(u16).range(4..=100))]
    pub database_connections: u16,

    /// 32 bytes in base64, which encrypt stored secrets. Generated into the data folder when embedded
    #[arg(long, env = "DUEHOOK_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    pub master_key: Option<String>,
    /// The master key before that one, which opens what `duehook reseal` has not reached yet
    #[arg(long, env = "DUEHOOK_MASTER_KEY_PREVIOUS", value_name = "KEY", hide_env_values = true)]
    pub master_key_previous: Option<String>,
    /// Encrypt payloads and response excerpts too. `false` turns that off
    #[arg(long, env = "DUEHOOK_ENCRYPT_PAYLOADS", value_parser = BoolishValueParser::new())]
    #[arg(action = ArgAction::Set, value_name = "BOOL", default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub encrypt_payloads: bool,

    /// PEM roots to trust for PostgreSQL, RabbitMQ and Redis, beside the system's
    #[arg(long, env = "DUEHOOK_SERVICE_CA_FILE", value_name = "FILE")]
    pub service_ca_file: Option<PathBuf>,

    /// A PEM client certificate, shown to PostgreSQL, RabbitMQ and Redis when they ask for one
    #[arg(long, env = "DUEHOOK_SERVICE_CERT", value_name = "FILE")]
    pub service_cert: Option<PathBuf>,

    /// The client certificate's PEM private key, unless it is in the same file
    #[arg(long, env = "DUEHOOK_SERVICE_KEY", value_name = "FILE", requires = "service_cert")]
    pub service_key: Option<PathBuf>,
}

impl StorageSettings {
    pub fn postgres(&self, url: &str) -> PostgresConfig {
        PostgresConfig {
            url: url.to_owned(),
            schema: self.database_schema.clone(),
            tls: self.service_tls(),
            connections: self.database_connections.into(),
        }
    }

    pub fn service_tls(&self) -> ServiceTls {
        ServiceTls {
            ca_file: self.service_ca_file.clone(),
            certificate: self.service_cert.clone(),
            key: self.service_key.clone(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterSettings {
    /// RabbitMQ in place of the broker in the process. Separate a cluster's URLs with commas
    #[arg(long, env = "DUEHOOK_AMQP_URL", value_name = "URL", hide_env_values = true)]
    pub amqp_url: Option<String>,

    /// The delayed exchange: `ttl` works on a stock broker, `plugin` uses x-delayed-message
    #[arg(long, env = "DUEHOOK_AMQP_DELAY", value_name = "MODE", default_value = "ttl")]
    pub amqp_delay: DelayMode,

    /// Starts the name of every exchange and queue
    #[arg(long, env = "DUEHOOK_AMQP_PREFIX", value_name = "NAME", default_value = "duehook")]
    pub amqp_prefix: String,

    /// Redis, through which nodes share request rates and word of revoked keys
    #[arg(long, env = "DUEHOOK_REDIS_URL", value_name = "URL", hide_env_values = true)]
    pub redis_url: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Deliveries")]
pub struct DeliverySettings {
    /// Private networks that deliveries may reach, separated by commas
    #[arg(long, env = "DUEHOOK_ALLOW_NETS", value_name = "CIDRS")]
    #[arg(value_delimiter = ',', value_parser = values::network)]
    pub allow_nets: Vec<IpNet>,

    /// Refuse `http` URLs
    #[arg(long, env = "DUEHOOK_HTTPS_ONLY", value_parser = BoolishValueParser::new())]
    pub https_only: bool,

    /// PEM roots to trust for deliveries, beside the system's
    #[arg(long, env = "DUEHOOK_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,

    /// An HTTP proxy for every delivery
    #[arg(long, env = "DUEHOOK_PROXY", value_name = "URL", hide_env_values = true)]
    pub proxy: Option<String>,

    /// The most deliveries under way on this node. It is lowered to fit the open-file limit
    #[arg(long, env = "DUEHOOK_MAX_IN_FLIGHT", value_name = "COUNT", default_value = "8192")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub max_in_flight: u32,
}

impl Settings {
    /// The variable of the flag whose value was refused.
    pub fn blamed_by(error: &clap::Error) -> Option<String> {
        let usage = error.get(ContextKind::InvalidArg)?.to_string();
        let flag = usage.split([' ', '[']).next()?.strip_prefix("--")?;
        Some(format!("DUEHOOK_{}", flag.to_uppercase().replace('-', "_")))
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.node.roles.contains(&role)
    }

    pub fn is_embedded(&self) -> bool {
        self.storage.database_url.is_none()
    }

    pub fn rabbit(&self) -> Option<RabbitConfig> {
        Some(RabbitConfig {
            url: self.cluster.amqp_url.clone()?,
            delay: self.cluster.amqp_delay,
            prefix: self.cluster.amqp_prefix.clone(),
            tls: self.storage.service_tls(),
        })
    }
}
