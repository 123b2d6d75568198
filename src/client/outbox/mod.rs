//! `duehook outbox`: ties a write to jobs to a transaction in the caller's own PostgreSQL.
//!
//! `install.sql` makes a table and the functions that add to it. The [`relay`] reads that [`table`],
//! sends each [`mod@write`] to the API, and deletes it.

mod gauges;
mod relay;
mod table;
mod write;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use self::table::Table;
use super::connection::Connection;
use super::failure::Failure;
use super::output::{details, json_line, print};
use crate::store::ForeignDatabase;
use crate::tls::ServiceTls;

const INSTALL: &str = include_str!("install.sql");

#[derive(Subcommand)]
pub enum Command {
    /// Add the schema `duehook_outbox` to your database. It needs no superuser
    Install {
        #[command(flatten)]
        source: Source,
        /// Print the SQL instead, for your own migrations
        #[arg(long)]
        print: bool,
    },
    /// Send each committed write to duehook. Any number of relays may run
    Relay {
        #[command(flatten)]
        source: Source,
        /// An address on which to serve /metrics
        #[arg(long, env = "DUEHOOK_OUTBOX_METRICS_LISTEN", value_name = "ADDRESS")]
        metrics_listen: Option<SocketAddr>,
    },
    /// Count the writes that wait, and those that duehook has refused
    Status(Source),
}

#[derive(Args)]
pub struct Source {
    /// Your database, such as postgres://user:password@host/shop
    #[arg(long, env = "DUEHOOK_OUTBOX_URL", value_name = "URL", hide_env_values = true)]
    from: Option<String>,
    /// PEM roots to trust for that database, beside the system's
    #[arg(long, env = "DUEHOOK_SERVICE_CA_FILE", value_name = "FILE")]
    service_ca_file: Option<PathBuf>,
}

impl Source {
    fn database(self) -> Result<ForeignDatabase, Failure> {
        let url = self.from.ok_or_else(|| {
            Failure::input("name your database with --from, or DUEHOOK_OUTBOX_URL")
        })?;
        let tls = ServiceTls { ca_file: self.service_ca_file, ..ServiceTls::default() };
        ForeignDatabase::new(&url, &tls)
            .map_err(|error| Failure::input(format_args!("--from: {error}")))
    }
}

impl Command {
    pub async fn run(self, connection: Connection) -> Result<()> {
        match self {
            Self::Install { print: true, .. } => print(INSTALL.trim_end()),
            Self::Install { source, .. } => {
                Table::open(&source.database()?).await?.install(INSTALL).await?;
                print("The outbox is installed. Now run `duehook outbox relay`.")
            }
            Self::Relay { source, metrics_listen } => {
                relay::run(source.database()?, connection, metrics_listen).await
            }
            Self::Status(source) => {
                let status = json_line(Table::open(&source.database()?).await?.status().await?)?;
                print(if connection.json {
                    status
                } else {
                    details(&serde_json::from_str(&status)?)
                })
            }
        }
    }
}
