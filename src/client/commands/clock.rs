//! `duehook clock`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::client::api::Request;
use crate::client::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Move it on, and wait until all that falls due meanwhile has had its turn
    Advance { duration: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::Advance { duration } = self;
        session.show(Request::post(&[&"dev", &"clock"]).json(json!({ "advance": duration }))?).await
    }
}
