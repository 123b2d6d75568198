//! Finds the server and a credential: from flags and variables, or else in the data folder of an
//! embedded node on this machine.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::api::{Api, Page, Request, is_loopback};
use super::failure::Failure;
use super::session::Session;
use crate::model::duration;
use crate::model::id::TenantId;
use crate::node::data_dir::{DataDir, URL_FILE};

const DEFAULT_SERVER: &str = "http://127.0.0.1:8080";
const KEY_FILE: &str = "cli.key";

#[derive(Args)]
#[command(next_help_heading = "Server and output")]
#[command(mut_arg("path", |arg| arg.global(true).help("The folder of a local embedded node")))]
pub struct Connection {
    /// The API's address [default: that of the node in the data folder, or http://127.0.0.1:8080]
    #[arg(long, global = true, env = "DUEHOOK_URL", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    /// Not needed beside a local embedded node
    #[arg(
        long,
        global = true,
        env = "DUEHOOK_API_KEY",
        value_name = "KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
    /// For `tenants`. Not needed beside a local embedded node
    #[arg(long, global = true, env = "DUEHOOK_ADMIN_TOKEN", hide_env_values = true)]
    #[arg(value_name = "TOKEN")]
    admin_token: Option<String>,
    #[command(flatten)]
    data_dir: DataDir,
    /// Extra roots (PEM) for the API's certificate
    #[arg(long, global = true, env = "DUEHOOK_SERVER_CA_FILE", value_name = "FILE")]
    server_ca_file: Option<PathBuf>,
    /// How long to repeat a request while the server is busy or restarting
    #[arg(long, global = true, value_name = "DURATION", default_value = "1m")]
    #[arg(value_parser = duration::parse)]
    patience: Duration,
    /// Print JSON for scripts, one object a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Connection {
    pub async fn as_tenant(&self) -> Result<Session> {
        let server = self.server()?;
        let api = match &self.api_key {
            Some(key) => self.api(&server, key)?,
            None => self.sign_in_locally(&server).await?,
        };
        Ok(Session { api, json: self.json })
    }

    /// For a caller that repeats its requests by itself.
    pub async fn into_impatient_tenant(mut self) -> Result<Api> {
        self.patience = Duration::ZERO;
        Ok(self.as_tenant().await?.api)
    }

    /// For a route that takes no credential.
    pub fn as_anyone(&self, server: &str) -> Result<Session> {
        Ok(Session { api: self.api(&parse_server(server)?, "")?, json: self.json })
    }

    pub fn as_admin(&self) -> Result<Session> {
        let server = self.server()?;
        let token = self.admin_token(&server)?;
        let token =
            token.ok_or_else(|| self.lacks("admin token", "DUEHOOK_ADMIN_TOKEN", &server))?;
        Ok(Session { api: self.api(&server, &token)?, json: self.json })
    }

    fn server(&self) -> Result<Url> {
        let known = match &self.server {
            Some(given) => Some(given.clone()),
            None => self.data_dir.read_secret(URL_FILE)?,
        };
        Ok(parse_server(known.as_deref().unwrap_or(DEFAULT_SERVER))?)
    }

    fn api(&self, server: &Url, credential: &str) -> Result<Api> {
        Api::new(server.clone(), credential, self.server_ca_file.as_deref(), self.patience)
    }

    /// The only way to the folder's secrets, which must not leave this machine.
    fn secrets_for(&self, server: &Url) -> Option<&DataDir> {
        Some(&self.data_dir).filter(|folder| is_loopback(server) && folder.has_database())
    }

    fn admin_token(&self, server: &Url) -> Result<Option<String>> {
        match (&self.admin_token, self.secrets_for(server)) {
            (None, Some(folder)) => Ok(folder.kept_admin_token()?),
            (given, _) => Ok(given.clone()),
        }
    }

    /// Uses the key that an earlier run kept. If there is none or it was revoked, makes one.
    async fn sign_in_locally(&self, server: &Url) -> Result<Api> {
        let no_key = || self.lacks("API key", "DUEHOOK_API_KEY", server);
        let folder = self.secrets_for(server).ok_or_else(no_key)?;
        if let Some(key) = folder.read_secret(KEY_FILE)? {
            let api = self.api(server, &key)?;
            match api.send::<IgnoredAny>(&Request::get(&[&"me"])).await {
                Err(error) if is_unauthorized(&error) => {}
                other => return other.map(|_| api),
            }
        }
        let admin = self.api(server, &self.admin_token(server)?.ok_or_else(no_key)?)?;
        let key = new_key_of_first_tenant(&admin).await.map_err(|error| {
            if is_unauthorized(&error) { error.context(no_key().to_string()) } else { error }
        })?;
        self.api(server, &folder.replace_secret(KEY_FILE, key)?)
    }

    fn lacks(&self, what: &str, variable: &str, server: &Url) -> Failure {
        let folder = self.data_dir.path.display();
        Failure::NoCredential(if is_loopback(server) {
            format!(
                "no {what} for {server} in {folder}: set {variable}, or name the data folder of \
                 the node with --data-dir"
            )
        } else {
            format!("no {what} for {server}: set {variable}")
        })
    }
}

fn parse_server(text: &str) -> Result<Url, Failure> {
    let is_plain = |url: &Url| {
        let has_extras =
            !url.username().is_empty() || url.password().is_some() || url.query().is_some();
        matches!(url.scheme(), "http" | "https") && !has_extras
    };
    let mut url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Failure::input("DUEHOOK_URL (--server) must be like https://duehook.example:8080")
    })?;
    if let Some(base) = url.path().trim_end_matches('/').strip_suffix("/v1").map(str::to_owned) {
        url.set_path(&base);
    }
    Ok(url)
}

fn is_unauthorized(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Failure::Refused(problem)) if problem.status == 401)
}

async fn new_key_of_first_tenant(admin: &Api) -> Result<String> {
    #[derive(Deserialize)]
    struct Tenant {
        id: TenantId,
    }
    #[derive(Deserialize)]
    struct NewKey {
        api_key: String,
    }

    let tenants = Request::get(&[&"admin", &"tenants"]).page(None, 1)?;
    let tenants: Page<Tenant> = admin.send(&tenants).await?;
    let first =
        tenants.items.first().context("no tenant yet: run `duehook tenants create NAME`")?;
    let create = Request::post(&[&"admin", &"tenants", &first.id, &"api-keys"]);
    let create = create.json(json!({ "name": "command line", "scope": "manage" }))?;
    Ok(admin.send::<NewKey>(&create).await?.api_key)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::store::DATABASE_FILE;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        connection: Connection,
    }

    #[test]
    fn the_folders_secrets_are_only_for_loopback() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(DATABASE_FILE), "").unwrap();
        let flags = Flags::parse_from(["", "--data-dir", folder.path().to_str().unwrap()]);
        let opens = |url| flags.connection.secrets_for(&parse_server(url).unwrap()).is_some();
        assert!(opens("http://127.0.0.1:9") && opens("https://localhost"));
        assert!(!opens("http://192.0.2.1:8080") && !opens("https://duehook.example"));
    }

    #[test]
    fn the_server_is_a_plain_http_url() {
        let server = |text| parse_server(text).map(String::from).ok();
        assert_eq!(server("https://a.example/hooks/v1/").unwrap(), "https://a.example/hooks");
        let refused = ["localhost:8080", "a.example", "ftp://a.example", "http://u:p@a.example"];
        assert_eq!(refused.map(server), [const { None }; 4]);
    }
}
