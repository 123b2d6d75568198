//! Access tokens by OAuth 2.0's client-credentials grant (RFC 6749, section 4.4).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use url::{Url, form_urlencoded};

use super::identities::Fingerprint;
use super::request::{DUEHOOK, Request, take_userinfo};
use crate::model::destination::{ClientAuth, OAuth2};

/// Beyond this, those that no attempt is using are forgotten.
const MOST_KEPT: usize = 10_000;
const MAX_ANSWER_BYTES: usize = 64 * 1024;
/// For a token whose server does not say.
const LIFETIME: Duration = Duration::from_hours(1);
const LONGEST_LIFETIME: Duration = Duration::from_hours(24);
/// A token is renewed this long before it ends, or else after three quarters of its life.
const MARGIN: Duration = Duration::from_mins(1);
/// The errors of RFC 6749. Any other text from the server could quote the secret.
const ERRORS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<(OAuth2, Fingerprint), Arc<Grant>>>);

/// Attempts take turns at it, so that one fetches for all.
#[derive(Default)]
pub struct Grant(tokio::sync::Mutex<Option<Fetched>>);

struct Fetched {
    /// An `Authorization` header, or why there is none.
    result: Result<HeaderValue, String>,
    /// It serves the attempts that began to wait before this.
    until: Instant,
}

impl Tokens {
    /// A token may be bound to the client certificate with which it was fetched.
    pub fn grant(&self, oauth2: &OAuth2, identity: Fingerprint) -> Arc<Grant> {
        let mut grants = self.0.lock();
        if grants.len() > MOST_KEPT {
            grants.retain(|_, grant| Arc::strong_count(grant) > 1);
        }
        grants.entry((oauth2.clone(), identity)).or_default().clone()
    }
}

impl Grant {
    pub async fn authorization(
        &self,
        fetch: impl Future<Output = Result<(HeaderValue, Duration), String>>,
    ) -> Result<HeaderValue, String> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some(fetched) = last.as_ref().filter(|fetched| asked < fetched.until) {
            return fetched.result.clone();
        }
        let answer = fetch.await;
        let life =
            answer.as_ref().map_or(Duration::ZERO, |(_, life)| *life - MARGIN.min(*life / 4));
        let result = answer.map(|(header, _)| header);
        last.insert(Fetched { result, until: Instant::now() + life }).result.clone()
    }

    /// For a token that a receiver has refused. One that has replaced it meanwhile stays.
    pub fn forget(&self, refused: &HeaderValue) {
        if let Ok(mut last) = self.0.try_lock() {
            last.take_if(|fetched| fetched.result.as_ref() == Ok(refused));
        }
    }
}

/// It leaves `url` as it is sent.
pub fn request(oauth2: &OAuth2, url: &mut Url) -> Option<Request> {
    let OAuth2 { client_id, client_secret, scope, audience, .. } = oauth2;
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    form.extend_pairs(
        [("scope", scope), ("audience", audience)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?))),
    );
    let mut authorization = take_userinfo(url);
    match oauth2.client_auth {
        ClientAuth::Post => {
            form.extend_pairs([("client_id", client_id), ("client_secret", client_secret)]);
        }
        ClientAuth::Basic => {
            let pair = [client_id, client_secret]
                .map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
            // Servers that decode these take `%20`, and only some take `+`.
            authorization = Some(
                format!("Basic {}", STANDARD.encode(pair.join(":").replace('+', "%20")))
                    .try_into()
                    .ok()?,
            );
        }
    }
    url.set_fragment(None);
    let mut request = http::Request::post(url.as_str())
        .header(USER_AGENT, DUEHOOK)
        .header(ACCEPT, "application/json")
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    request.headers_mut()?.extend(authorization.map(|value| (AUTHORIZATION, value)));
    request.body(Full::from(form.finish())).ok()
}

/// The header for a token, and how long the token lasts.
pub async fn read(response: Response<Incoming>) -> Result<(HeaderValue, Duration), String> {
    let status = response.status();
    let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await;
    let answer: Value = body
        .ok()
        .and_then(|body| serde_json::from_slice(&body.to_bytes()).ok())
        .unwrap_or_default();
    if !status.is_success() {
        let error = ERRORS.into_iter().find(|error| answer["error"] == *error);
        return Err(format!(
            "its server answered {}{}",
            status.as_u16(),
            error.map(|error| format!(" ({error})")).unwrap_or_default()
        ));
    }
    let token = answer["access_token"].as_str().filter(|token| !token.is_empty());
    let header = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    // Some servers send the number as a string.
    let seconds =
        answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let life =
        seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(LIFETIME);
    Ok((header.ok_or("its server's answer has no `access_token`")?, life.min(LONGEST_LIFETIME)))
}
