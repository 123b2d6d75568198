//! The headers with which QStash's protocol delivers a message.

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderValue};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use super::request::Parcel;
use crate::model::qstash::Profile;
use crate::secrets::sha256;

const LIFETIME_SECONDS: i64 = 300;
/// The Python SDK refuses a token from ahead of its own clock.
const CLOCK_SKEW_SECONDS: i64 = 30;

pub fn add_headers(
    parcel: &Parcel<'_>,
    profile: &Profile,
    key: &str,
    headers: &mut HeaderMap,
) -> Option<()> {
    let now = parcel.now.unix_seconds();
    let claims = json!({
        "iss": "Upstash",
        "sub": if profile.given_url.is_empty() { &parcel.spec.url } else { &profile.given_url },
        "exp": now + LIFETIME_SECONDS,
        "nbf": 0,
        "iat": now - CLOCK_SKEW_SECONDS,
        "jti": format!("jwt_{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 16]>())),
        "body": URL_SAFE.encode(sha256(&parcel.body)),
    });
    let signature = jsonwebtoken::encode(
        &Header::default(),
        &claims,
        &EncodingKey::from_secret(key.as_bytes()).ok()?,
    );
    for (name, value) in [
        ("upstash-signature", Some(&signature.ok()?)),
        ("upstash-message-id", Some(&parcel.id.to_string())),
        ("upstash-retried", Some(&parcel.retried.to_string())),
        ("upstash-schedule-id", parcel.spec.schedule.as_ref()),
        ("upstash-topic-name", profile.topic.as_ref()),
        ("upstash-caller-ip", profile.caller_ip.as_ref()),
    ] {
        match value {
            Some(value) => headers.insert(name, HeaderValue::try_from(value).ok()?),
            None => headers.remove(name),
        };
    }
    Some(())
}
