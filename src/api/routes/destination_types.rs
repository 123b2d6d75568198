//! A destination as callers give it, and as they see it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::destination_credentials::{AwsSigV4View, GoogleIdTokenView, OAuth2View};
use crate::model::credential_fields::{NewAwsSigV4, NewGoogleIdToken, NewOAuth2};
use crate::model::destination::{ClientCertificate, Destination, Receiver};
use crate::model::destination_fields::{
    DestinationDraft, Droppable, MAX_MEMBERS, ReceiverFields, SigningWish,
};
use crate::model::http_url::{Guard, HttpUrl};
use crate::model::invalid::Invalid;
use crate::model::name::Name;
use crate::model::redact::{self, MARK};
use crate::model::retry::RetryParts;
use crate::secrets::{read_signing_secret, show_signing_secret};
use crate::wire::{AtMost, DurationText, Echo, HeaderObject, NewRetry, Object, Span};

/// A receiver, which has a `url` or `pull`, or a group, which has `members` and nothing else. A
/// job's own values win over a receiver's, and headers merge by name.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"url": "https://shop.example/hooks", "timeout": "30s"})))]
pub struct NewDestination {
    /// The base, to which a job's `path` is appended.
    url: Option<HttpUrl>,
    /// In place of a URL: its due jobs wait until a caller fetches them.
    pull: Option<bool>,
    headers: Option<HeaderObject>,
    timeout: Option<Span>,
    #[schema(value_type = Option<NewRetry>)]
    retry: Option<Object<NewRetry>>,
    flow: Option<Name>,
    jwt: Option<bool>,
    /// The `aud` of its JWTs, in place of each job's URL. It turns `jwt` on.
    jwt_audience: Option<String>,
    on_success: Option<HttpUrl>,
    on_failure: Option<HttpUrl>,
    #[schema(value_type = Option<NewOAuth2>)]
    oauth2: Option<Object<NewOAuth2>>,
    #[schema(value_type = Option<NewAwsSigV4>)]
    aws_sigv4: Option<Object<NewAwsSigV4>>,
    #[schema(value_type = Option<NewGoogleIdToken>)]
    google_id_token: Option<Object<NewGoogleIdToken>>,
    #[schema(value_type = Option<CertificatePair>)]
    client_certificate: Option<Object<CertificatePair>>,
    /// PEM of a private root, or of the receiver's self-signed certificate, trusted here alone.
    ca: Option<String>,
    signing_secret: Option<OwnSecret>,
    /// The fields whose stored credentials may go, such as `oauth2` or `headers.authorization`. To
    /// leave out any other credential is refused.
    #[schema(value_type = Option<Vec<String>>, max_items = 100)]
    drop_credentials: Option<AtMost<String, 100>>,
    /// The destinations that each get a copy of a job to this one. None may be a group.
    #[schema(value_type = Option<Vec<Name>>, max_items = 100)]
    members: Option<AtMost<Name, MAX_MEMBERS>>,
    #[serde(default, rename = "name")]
    #[schema(ignore, value_type = String)]
    _name: Echo,
    #[serde(default, rename = "damaged")]
    #[schema(ignore, value_type = String)]
    _damaged: Echo,
}

/// For mutual TLS. Both are PEM, and the key reads back as `REDACTED`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ClientCertificate)]
struct CertificatePair {
    certificate: String,
    key: String,
}

/// A `whsec_…` that signs in place of the tenant's secret, true to keep one or have one made, or
/// false to remove it. If this is left out, the destination keeps what it has.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "must be a string that starts with `whsec_`, true or false")]
enum OwnSecret {
    Wanted(bool),
    Given(String),
}

impl NewDestination {
    pub fn into_draft(mut self, guard: &impl Guard) -> Result<DestinationDraft, Invalid> {
        let signing = self.signing_secret.take().map(OwnSecret::into_wish).transpose()?;
        let signing = signing.unwrap_or_default();
        let named = self.drop_credentials.take().map(|AtMost(fields)| fields);
        let droppable = Droppable::Named(named.unwrap_or_default());
        if let Some(AtMost(members)) = self.members.take() {
            let wants_secret = !matches!(signing, SigningWish::Unchanged | SigningWish::None);
            if wants_secret || self.has_a_receivers_field() {
                let detail = "makes a group, which has no other field: give those to its members";
                return Err(Invalid::new("/members", detail));
            }
            if members.is_empty() {
                let detail = "must name a destination, or the group's jobs would go to nobody";
                return Err(Invalid::new("/members", detail));
            }
            return Ok(DestinationDraft::group(members, signing, droppable));
        }
        match (&self.url, self.pull.unwrap_or(false)) {
            (None, false) => {
                return Err(Invalid::new("/url", "is required, or else `pull` or `members`"));
            }
            (Some(_), true) => {
                return Err(Invalid::new("/pull", "takes the place of `url`: give one of the two"));
            }
            _ => {}
        }
        let HeaderObject(headers) = self.headers.unwrap_or_default();
        let certificate =
            |Object(CertificatePair { certificate, key })| ClientCertificate { certificate, key };
        let fields = ReceiverFields {
            url: self.url,
            headers,
            timeout: self.timeout.map(Into::into),
            retry: self.retry.map(Into::into).unwrap_or_default(),
            flow: self.flow,
            jwt: self.jwt,
            jwt_audience: self.jwt_audience,
            on_success: self.on_success,
            on_failure: self.on_failure,
            oauth2: self.oauth2.map(|Object(given)| given),
            aws_sigv4: self.aws_sigv4.map(|Object(given)| given),
            google_id_token: self.google_id_token.map(|Object(given)| given),
            client_certificate: self.client_certificate.map(certificate),
            ca: self.ca,
        };
        DestinationDraft::receiver(fields, signing, droppable, guard)
    }

    fn has_a_receivers_field(&self) -> bool {
        [&self.url, &self.on_success, &self.on_failure].iter().any(|url| url.is_some())
            || self.headers.as_ref().is_some_and(|HeaderObject(headers)| !headers.is_empty())
            || self.pull == Some(true)
            || self.timeout.is_some()
            || self.retry.is_some()
            || self.flow.is_some()
            || self.jwt == Some(true)
            || self.jwt_audience.is_some()
            || self.oauth2.is_some()
            || self.aws_sigv4.is_some()
            || self.google_id_token.is_some()
            || self.client_certificate.is_some()
            || self.ca.is_some()
    }
}

impl OwnSecret {
    fn into_wish(self) -> Result<SigningWish, Invalid> {
        Ok(match self {
            Self::Wanted(false) => SigningWish::None,
            Self::Wanted(true) => SigningWish::Any,
            Self::Given(text) if text == MARK => SigningWish::Kept,
            Self::Given(text) => {
                let secret = read_signing_secret(text.trim())
                    .filter(|secret| (24..=64).contains(&secret.len()));
                let detail =
                    "must be `whsec_` and then 24 to 64 bytes in base64, or true to have one made";
                SigningWish::Given(secret.ok_or_else(|| Invalid::new("/signing_secret", detail))?)
            }
        })
    }
}

/// A named receiver, or a group of them. Credentials read back as `REDACTED`.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Destination)]
pub struct DestinationView<'a> {
    #[schema(examples("shop"))]
    name: &'a str,
    /// Null for a group, and if its jobs are pulled.
    #[schema(required, examples("https://shop.example/hooks"))]
    url: Option<Cow<'a, str>>,
    pull: bool,
    headers: BTreeMap<&'a str, &'a str>,
    #[schema(required, value_type = Option<String>)]
    timeout: Option<DurationText>,
    #[schema(required)]
    retry: Option<RetryDefaults>,
    #[schema(required)]
    flow: Option<&'a str>,
    jwt: bool,
    #[schema(required)]
    jwt_audience: Option<&'a str>,
    #[schema(required)]
    on_success: Option<Cow<'a, str>>,
    #[schema(required)]
    on_failure: Option<Cow<'a, str>>,
    #[schema(required)]
    oauth2: Option<OAuth2View<'a>>,
    #[schema(required)]
    aws_sigv4: Option<AwsSigV4View<'a>>,
    #[schema(required)]
    google_id_token: Option<GoogleIdTokenView<'a>>,
    #[schema(required)]
    client_certificate: Option<CertificatePair>,
    #[schema(required)]
    ca: Option<&'a str>,
    /// Its own secret. Only a key with the `manage` scope gets the value, and never in a list.
    #[schema(required)]
    signing_secret: Option<String>,
    /// Null unless it is a group.
    #[schema(required)]
    members: Option<&'a [String]>,
    /// What is stored cannot be read, so its jobs wait. Left out if false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    damaged: bool,
}

/// The parts of a retry policy that a destination gives.
#[derive(Serialize, ToSchema)]
struct RetryDefaults {
    #[schema(required)]
    max_attempts: Option<u32>,
    #[schema(required, value_type = Option<String>)]
    initial_delay: Option<DurationText>,
    #[schema(required)]
    multiplier: Option<f64>,
    #[schema(required, value_type = Option<String>)]
    max_delay: Option<DurationText>,
}

impl<'a> DestinationView<'a> {
    pub fn new(destination: &'a Destination, shows_signing_secret: bool) -> Self {
        let own = destination.receiver().map(|receiver| Self::of(receiver, shows_signing_secret));
        Self {
            name: &destination.name,
            members: destination.members(),
            damaged: destination.is_damaged(),
            ..own.unwrap_or_default()
        }
    }

    fn of(receiver: &'a Receiver, shows_signing_secret: bool) -> Self {
        let RetryParts { max_attempts, initial_delay, multiplier, max_delay } = receiver.retry;
        let retry = RetryDefaults {
            max_attempts,
            initial_delay: initial_delay.map(DurationText),
            multiplier,
            max_delay: max_delay.map(DurationText),
        };
        let pair = |own: &ClientCertificate| CertificatePair {
            certificate: own.certificate.clone(),
            key: MARK.to_owned(),
        };
        let secret = |current| {
            if shows_signing_secret { show_signing_secret(current) } else { MARK.to_owned() }
        };
        Self {
            url: (!receiver.is_pulled()).then(|| redact::url(&receiver.url)),
            pull: receiver.is_pulled(),
            headers: receiver
                .headers
                .iter()
                .map(|(name, value)| (&**name, redact::header(name, value)))
                .collect(),
            timeout: receiver.timeout.map(DurationText),
            retry: (receiver.retry != RetryParts::default()).then_some(retry),
            flow: receiver.flow.as_deref(),
            jwt: receiver.jwt,
            jwt_audience: receiver.jwt_audience.as_deref(),
            on_success: receiver.on_success.as_deref().map(redact::url),
            on_failure: receiver.on_failure.as_deref().map(redact::url),
            oauth2: receiver.oauth2.as_ref().map(OAuth2View::from),
            aws_sigv4: receiver.aws_sigv4.as_ref().map(AwsSigV4View::from),
            google_id_token: receiver.google_id_token.as_ref().map(GoogleIdTokenView::from),
            client_certificate: receiver.client_certificate.as_ref().map(pair),
            ca: receiver.ca.as_deref(),
            signing_secret: receiver.signing.as_ref().map(|signing| secret(&signing.current)),
            ..Self::default()
        }
    }
}
