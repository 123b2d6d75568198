//! `duehook destinations`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::credentials::{Aws, Google, OAuth2, text_in};
use super::keys::Rotation;
use super::set::{self, Set};
use crate::client::api::Request;
use crate::client::fields::Inheritable;
use crate::client::session::{Extent, Session};

const DESTINATION: [&str; 6] = ["name", "url", "pull", "members", "flow", "timeout"];

#[derive(Subcommand)]
pub enum Command {
    /// Create a destination or a group, or change the fields that are named
    #[command(alias = "put")]
    Set {
        name: String,
        #[command(flatten)]
        destination: Box<Destination>,
        #[command(flatten)]
        set: Set,
    },
    /// Show a destination
    Get { name: String },
    /// List destinations
    List(Extent),
    /// Send a job with one attempt, which no flow governs and which raises no alert
    Test {
        name: String,
        /// What to append to the destination's URL
        #[arg(long)]
        path: Option<String>,
    },
    /// Replace a destination's own signing secret
    RotateSecret {
        name: String,
        #[command(flatten)]
        rotation: Rotation,
    },
    /// Delete a destination that no waiting job, schedule or group names
    Delete { name: String },
}

#[derive(Args)]
pub struct Destination {
    /// The base, to which a job's path is appended
    url: Option<String>,
    /// In place of a URL: have its jobs wait until they are fetched
    #[arg(long, conflicts_with_all = ["url", "members"])]
    pull: bool,
    /// In place of a URL: make it a group of these destinations
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "url")]
    members: Option<Vec<String>>,
    /// Sign with this whsec_ secret in place of the tenant's. With no value, keep one or make one
    #[arg(long, value_name = "SECRET", num_args = 0..=1, require_equals = true)]
    signing_secret: Option<Option<String>>,
    /// A PEM root, or the receiver's self-signed certificate, to trust here alone
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A PEM certificate to show to the receiver
    #[arg(long, value_name = "FILE", requires = "client_key")]
    client_certificate: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "client_certificate")]
    client_key: Option<PathBuf>,
    /// Send a JWT with this audience, in place of each job's URL
    #[arg(long, value_name = "AUDIENCE")]
    jwt_audience: Option<String>,
    #[command(flatten)]
    inheritable: Inheritable,
    #[command(flatten)]
    oauth2: OAuth2,
    #[command(flatten)]
    aws: Aws,
    #[command(flatten)]
    google: Google,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let request = match self {
            Self::Set { name, destination, set } => {
                let put = Request::put(&[&"destinations", &name]);
                let mut flags = destination.into_body()?;
                flags["drop_credentials"] = json!(set.unset_fields());
                return set.run(session, put, set::of_setting, flags).await;
            }
            Self::Get { name } => Request::get(&[&"destinations", &name]),
            Self::Test { name, path } => Request::post(&[&"destinations", &name, &"test"])
                .json(json!({ "path": path, "json": { "test": true } }))?,
            Self::RotateSecret { name, rotation } => {
                Request::post(&[&"destinations", &name, &"signing-secret", &"rotate"])
                    .json(rotation)?
            }
            Self::List(extent) => {
                return session.list(Request::get(&[&"destinations"]), &DESTINATION, extent).await;
            }
            Self::Delete { name } => {
                return session
                    .perform(Request::delete(&[&"destinations", &name]), "Deleted.")
                    .await;
            }
        };
        session.show(request).await
    }
}

impl Destination {
    fn into_body(self) -> Result<Value> {
        let pair = text_in(self.client_certificate)?.zip(text_in(self.client_key)?);
        let mut body = serde_json::to_value(self.inheritable.0)?;
        body["url"] = json!(self.url);
        body["pull"] = json!(self.pull.then_some(true));
        body["members"] = json!(self.members);
        body["ca"] = json!(text_in(self.ca)?);
        body["signing_secret"] =
            json!(self.signing_secret.map(|given| given.map_or(Value::Bool(true), Value::String)));
        body["client_certificate"] =
            json!(pair.map(|(certificate, key)| json!({ "certificate": certificate, "key": key })));
        body["jwt_audience"] = json!(self.jwt_audience);
        body["oauth2"] = self.oauth2.into_field()?;
        body["aws_sigv4"] = self.aws.into_field();
        body["google_id_token"] = self.google.into_field()?;
        Ok(body)
    }
}
