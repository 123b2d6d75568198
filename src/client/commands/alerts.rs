//! `duehook alerts`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::client::api::Request;
use crate::client::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Send alerts to this URL
    #[command(alias = "put")]
    Set {
        url: String,
        #[arg(long, default_value = "json", value_parser = ["json", "slack"])]
        format: String,
    },
    /// Show where alerts go
    Get,
    /// Turn alerts off
    Delete,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set { url, format } => {
                session
                    .show(Request::put(&[&"alerts"]).json(json!({ "url": url, "format": format }))?)
                    .await
            }
            Self::Get => session.show(Request::get(&[&"alerts"])).await,
            Self::Delete => session.perform(Request::delete(&[&"alerts"]), "Alerts are off.").await,
        }
    }
}
