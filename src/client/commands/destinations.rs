//! `duehook destinations`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::keys::Rotation;
use crate::client::api::Request;
use crate::client::failure::Failure;
use crate::client::fields::{Manner, cannot_read};
use crate::client::session::{Extent, Session};

const DESTINATION: [&str; 5] = ["name", "url", "members", "flow", "timeout"];

#[derive(Subcommand)]
pub enum Command {
    /// Create a destination or a group, or replace it whole
    #[command(alias = "put")]
    Set {
        name: String,
        #[command(flatten)]
        destination: Box<Destination>,
    },
    /// Show a destination
    Get { name: String },
    /// List destinations
    List(Extent),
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
    #[arg(required_unless_present = "members")]
    url: Option<String>,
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
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    oauth2: OAuth2,
}

#[derive(Args, serde::Serialize)]
#[command(next_help_heading = "OAuth 2.0")]
struct OAuth2 {
    /// Where to get a token by the client-credentials grant
    #[arg(long, value_name = "URL", requires_all = ["client_id", "client_secret"])]
    token_url: Option<String>,
    #[arg(long, value_name = "ID", requires = "token_url")]
    client_id: Option<String>,
    #[arg(long, value_name = "SECRET", env = "DUEHOOK_CLIENT_SECRET", hide_env_values = true)]
    client_secret: Option<String>,
    #[arg(long, requires = "token_url")]
    scope: Option<String>,
    #[arg(long, requires = "token_url")]
    audience: Option<String>,
    /// Where the id and the secret go [default: basic]
    #[arg(long, value_parser = ["basic", "post"], requires = "token_url")]
    client_auth: Option<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let request = match self {
            Self::Set { name, destination } => {
                Request::put(&[&"destinations", &name]).json(destination.into_body()?)?
            }
            Self::Get { name } => Request::get(&[&"destinations", &name]),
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
        let pem = |file: Option<PathBuf>| file.as_deref().map(read).transpose();
        let pair = pem(self.client_certificate)?.zip(pem(self.client_key)?);
        let mut body = serde_json::to_value(self.manner.into_fields()?)?;
        (body["url"], body["members"], body["ca"]) =
            (json!(self.url), json!(self.members), json!(pem(self.ca)?));
        body["signing_secret"] =
            json!(self.signing_secret.map(|given| given.map_or(Value::Bool(true), Value::String)));
        body["client_certificate"] =
            json!(pair.map(|(certificate, key)| json!({ "certificate": certificate, "key": key })));
        body["oauth2"] = json!(self.oauth2.token_url.is_some().then_some(&self.oauth2));
        Ok(body)
    }
}

fn read(file: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(file).map_err(|error| cannot_read(file, &error))
}
