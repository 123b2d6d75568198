//! `duehook expiries`.

use anyhow::Result;
use clap::Subcommand;

use super::jobs::{self, NewJob};
use crate::client::api::Request;
use crate::client::fields::Timing;
use crate::client::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Set the key's job, in place of any live one. Repeating it is a heartbeat
    #[command(alias = "put", group = Timing::required())]
    Set {
        key: String,
        #[command(flatten)]
        job: Box<NewJob>,
    },
    /// Show the key's latest job
    Get { key: String },
    /// Move the key's job, only if that makes it later
    #[command(group = Timing::required())]
    Extend {
        key: String,
        #[command(flatten)]
        timing: Timing,
        /// Refuse once the job's time has passed, even if it has not started
        #[arg(long)]
        before_due: bool,
        /// Apply it only if this is higher than every version that the key has had
        #[arg(
            long = "version",
            id = "key_version",
            value_name = "NUMBER",
            allow_negative_numbers = true
        )]
        version: Option<i64>,
    },
    /// Cancel the key's job
    Cancel {
        key: String,
        /// Apply it only if this is higher than every version that the key has had
        #[arg(
            long = "version",
            id = "key_version",
            value_name = "NUMBER",
            allow_negative_numbers = true
        )]
        version: Option<i64>,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set { key, job } => {
                session.show(Request::put(&[&"expiries", &key]).json(job.into_body(None)?)?).await
            }
            Self::Get { key } => session.show(Request::get(&[&"expiries", &key])).await,
            Self::Extend { key, timing, before_due, version } => {
                let mut body = serde_json::to_value(timing)?;
                (body["before_due"], body["version"]) = (before_due.into(), version.into());
                session.show(Request::post(&[&"expiries", &key, &"extend"]).json(body)?).await
            }
            Self::Cancel { key, version } => {
                jobs::cancel(
                    session,
                    Request::delete(&[&"expiries", &key])
                        .query(serde_json::json!({ "version": version }))?,
                )
                .await
            }
        }
    }
}
