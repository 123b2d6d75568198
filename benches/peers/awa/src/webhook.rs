//! The signed call, as `webhook.js` makes it, but only over plain HTTP.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use awa::JobArgs;
use axum::body::Bytes;
use axum::http::Request;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use ring::hmac;
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub struct Webhook {
    /// Awa's `COPY` does not return the ids that it gives.
    pub id: Uuid,
    pub url: String,
    pub body: String,
}

impl JobArgs for Webhook {
    fn kind() -> &'static str {
        "hook"
    }
}

pub struct Sender {
    http: Client<HttpConnector, Full<Bytes>>,
    secret: hmac::Key,
}

impl Sender {
    pub fn new() -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let secret = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
            .map_err(|_| anyhow!("the system gave no random bytes"))?;
        Ok(Self { http: Client::builder(TokioExecutor::new()).build(connector), secret })
    }

    pub async fn deliver(&self, Webhook { id, url, body }: Webhook) -> Result<()> {
        let timestamp = Utc::now().timestamp();
        let mac = hmac::sign(&self.secret, format!("{id}.{timestamp}.{body}").as_bytes());
        let request = Request::post(url)
            .header("content-type", "application/json")
            .header("webhook-id", id.to_string())
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(mac)))
            .body(Full::from(body))?;
        let exchange = async {
            let (reply, body) = self.http.request(request).await?.into_parts();
            body.collect().await?;
            ensure!(reply.status.is_success(), "status {}", reply.status);
            Ok(())
        };
        tokio::time::timeout(TIMEOUT, exchange).await?
    }
}
