//! Sends one write, so that it takes effect once however often it is sent.
//!
//! Its token is its `Idempotency-Key`. The API remembers only the requests that it has carried out,
//! so after a refusal the key is used up by an empty batch. Otherwise a copy that a killed relay left
//! on its way could still take effect, after later writes to the same key.

use std::time::Duration;

use anyhow::Result;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::client::api::{Api, Request};
use crate::client::entries::{Entries, text_of};
use crate::client::failure::Failure;
use crate::model::duration;
use crate::model::time::Time;

const REUSED: &str = "idempotency_key_reused";
const REASON_LOST: &str = "it was refused, and the relay was stopped before it could note why";

pub struct Write {
    pub id: i64,
    pub token: String,
    pub action: String,
    pub key: Option<String>,
    pub body: String,
    pub called_at: Time,
    /// When it was read, by the database's clock.
    pub age: Duration,
}

impl Write {
    /// Returns the reason if it was refused. After an error it must be sent again.
    pub async fn send(&self, api: &Api, since_read: Duration) -> Result<Option<String>, Failure> {
        let sent = match self.request(self.age + since_read) {
            Ok(request) => self.send_as(api, request).await,
            Err(error) => return Ok(Some(format!("{error:#}"))),
        };
        let problem = match sent {
            Ok(()) => return Ok(None),
            Err(Failure::Input(reason)) => return Ok(Some(reason)),
            Err(Failure::Refused(problem)) if problem.code == "job_erased" => return Ok(None),
            Err(Failure::Refused(problem)) if matches!(problem.status, 400 | 409 | 413 | 422) => {
                problem
            }
            Err(Failure::Refused(problem))
                if matches!(&*problem.code, "not_found" | "too_many_pending_jobs") =>
            {
                problem
            }
            Err(failure) => return Err(failure),
        };
        let nothing = Request::post(&[&"jobs", &"batch"])
            .json(json!({ "jobs": [] }))
            .map_err(Failure::input)?;
        match self.send_as(api, nothing).await {
            // The write itself has the key: it was carried out, with what was then left of its delay.
            Err(Failure::Refused(other)) if other.code == REUSED => Ok(None),
            Err(failure) => Err(failure),
            Ok(()) if problem.code == REUSED => Ok(Some(REASON_LOST.to_owned())),
            // No job has the key, which is all that a cancel asks.
            Ok(()) if self.action == "cancel" && problem.code == "not_found" => Ok(None),
            Ok(()) => Ok(Some(problem.to_string())),
        }
    }

    async fn send_as(&self, api: &Api, mut request: Request) -> Result<(), Failure> {
        request.idempotency_key = Some(format!("outbox-{}", self.token));
        api.send_patiently(&request).await.map(drop)
    }

    fn request(&self, age: Duration) -> Result<Request> {
        let key = self.key.as_deref().unwrap_or_default();
        let request = match self.action.as_str() {
            "cancel" => {
                return Request::delete(&[&"expiries", &key])
                    .query(serde_json::from_str::<Value>(&self.body)?);
            }
            "put" => Request::put(&[&"expiries", &key]),
            "extend" => Request::post(&[&"expiries", &key, &"extend"]),
            _ => Request::post(&[&"jobs"]),
        };
        let mut body: Entries = serde_json::from_str(&self.body)
            .map_err(|_| Failure::input("the JSON must be an object"))?;
        let has_time = body.get("run_at").and_then(text_of).is_some();
        for (name, value) in body.0.iter_mut().filter(|(name, _)| name == "delay" && !has_time) {
            // One that cannot be read goes as it is, and the API says why.
            let Some(Ok(delay)) = text_of(value).map(|text| duration::parse(&text)) else {
                continue;
            };
            // What is left of it depends on neither machine's clock.
            (*name, *value) = match delay.checked_sub(age) {
                Some(left) => ("delay".to_owned(), to_raw_value(&duration::display(left))?),
                None => ("run_at".to_owned(), to_raw_value(&(self.called_at + delay).to_string())?),
            };
        }
        if body.0.iter().filter(|(name, _)| name == "run_at").count() > 1 {
            body.0.retain(|(name, value)| name != "run_at" || value.get() != "null");
        }
        request.json(body)
    }
}
