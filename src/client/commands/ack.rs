//! `duehook ack`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::api::Request;
use crate::client::connection::Connection;
use crate::client::failure::Failure;

#[derive(Args)]
pub struct Ack {
    word: Word,
    /// The `duehook-ack-url` header of the webhook
    url: String,
    /// With `done`: a JSON result, of which `on_success` is told
    #[arg(long, short, value_name = "JSON")]
    data: Option<String>,
    /// With `fail`: what went wrong
    #[arg(long, value_name = "TEXT", conflicts_with = "data")]
    error: Option<String>,
    /// With `fail`: let the job die at once
    #[arg(long, conflicts_with = "data")]
    no_retry: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Word {
    /// The job is delivered
    Done,
    /// The attempt has failed
    Fail,
    /// The work goes on
    Extend,
}

impl Ack {
    pub async fn run(self, connection: &Connection) -> Result<()> {
        let not_one = || Failure::input("give the URL as it came in the `duehook-ack-url` header");
        let (server, token) = self.url.trim().rsplit_once("/v1/acks/").ok_or_else(not_one)?;
        let at = |word: &str| Request::post(&[&"acks", &token, &word]);
        let request = match (self.word, self.data, self.error.is_some() || self.no_retry) {
            (Word::Done, None, false) => at("done"),
            (Word::Done, Some(data), _) => {
                let result = RawValue::from_string(data);
                at("done").json(result.map_err(|error| {
                    Failure::input(format_args!("--data is not JSON: {error}"))
                })?)?
            }
            (Word::Fail, None, _) => {
                at("fail").json(json!({ "error": self.error, "retry": !self.no_retry }))?
            }
            (Word::Extend, None, false) => at("extend"),
            _ => {
                return Err(Failure::input(
                    "--data goes with `done`, and --error and --no-retry with `fail`",
                )
                .into());
            }
        };
        connection.as_anyone(server)?.show(request).await
    }
}
