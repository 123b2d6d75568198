//! A destination as callers give it, and as they see it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::destination::{ClientAuth, ClientCertificate, Destination, OAuth2, Receiver};
use crate::model::destination_fields::{
    DestinationDraft, MAX_MEMBERS, OAuth2Fields, ReceiverFields, SigningWish,
};
use crate::model::http_url::{Guard, HttpUrl};
use crate::model::invalid::Invalid;
use crate::model::name::Name;
use crate::model::redact::{self, MARK};
use crate::model::retry::RetryParts;
use crate::secrets::{read_signing_secret, show_signing_secret};
use crate::wire::{AtMost, DurationText, Echo, HeaderObject, NewRetry, Object, Span};

/// A receiver, which has a `url`, or a group, which has `members` and nothing else. A job's own
/// values win over a receiver's, and headers merge by name.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"url": "https://shop.example/hooks", "timeout": "30s"})))]
pub struct NewDestination {
    /// The base, to which a job's `path` is appended.
    url: Option<HttpUrl>,
    headers: Option<HeaderObject>,
    timeout: Option<Span>,
    #[schema(value_type = Option<NewRetry>)]
    retry: Option<Object<NewRetry>>,
    flow: Option<Name>,
    jwt: Option<bool>,
    on_success: Option<HttpUrl>,
    on_failure: Option<HttpUrl>,
    #[schema(value_type = Option<NewOAuth2>)]
    oauth2: Option<Object<NewOAuth2>>,
    #[schema(value_type = Option<CertificatePair>)]
    client_certificate: Option<Object<CertificatePair>>,
    /// PEM of a private root, or of the receiver's self-signed certificate, trusted here alone.
    ca: Option<String>,
    signing_secret: Option<OwnSecret>,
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

/// OAuth 2.0's client-credentials grant. Each delivery carries its token.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOAuth2 {
    token_url: HttpUrl,
    client_id: String,
    client_secret: String,
    scope: Option<String>,
    audience: Option<String>,
    /// `basic` by default.
    client_auth: Option<ClientAuth>,
}

/// For mutual TLS. Both are PEM, and the key reads back as `REDACTED`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ClientCertificate)]
struct CertificatePair {
    certificate: String,
    key: String,
}

/// A `whsec_…` that signs in place of the tenant's secret, or true to keep one or have one made.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "must be a string that starts with `whsec_`, or true")]
enum OwnSecret {
    Wanted(bool),
    Given(String),
}

impl NewDestination {
    pub fn into_draft(mut self, guard: &impl Guard) -> Result<DestinationDraft, Invalid> {
        let (HeaderObject(headers), jwt) =
            (self.headers.take().unwrap_or_default(), self.jwt.unwrap_or(false));
        let signing =
            self.signing_secret.take().map(OwnSecret::into_wish).transpose()?.unwrap_or_default();
        if let Some(AtMost(members)) = self.members.take() {
            let has_more = jwt
                || !headers.is_empty()
                || !matches!(signing, SigningWish::None)
                || self.has_a_receivers_field();
            let detail = "makes a group, which has no other field: give those to its members";
            return if has_more {
                Err(Invalid::new("/members", detail))
            } else if members.is_empty() {
                Err(Invalid::new(
                    "/members",
                    "must name a destination, or the group's jobs would go to nobody",
                ))
            } else {
                Ok(DestinationDraft::group(members))
            };
        }
        let fields = ReceiverFields {
            url: self.url.ok_or_else(|| Invalid::new("/url", "is required, or else `members`"))?,
            headers,
            timeout: self.timeout.map(Into::into),
            retry: self.retry.map(Into::into).unwrap_or_default(),
            flow: self.flow,
            jwt,
            on_success: self.on_success,
            on_failure: self.on_failure,
            oauth2: self.oauth2.map(
                |Object(NewOAuth2 {
                     token_url,
                     client_id,
                     client_secret,
                     scope,
                     audience,
                     client_auth,
                 })| {
                    OAuth2Fields {
                        token_url,
                        client_id,
                        client_secret,
                        scope,
                        audience,
                        client_auth: client_auth.unwrap_or_default(),
                    }
                },
            ),
            client_certificate: self.client_certificate.map(
                |Object(CertificatePair { certificate, key })| ClientCertificate {
                    certificate,
                    key,
                },
            ),
            ca: self.ca,
        };
        DestinationDraft::receiver(fields, signing, guard)
    }

    fn has_a_receivers_field(&self) -> bool {
        [&self.url, &self.on_success, &self.on_failure].iter().any(|url| url.is_some())
            || self.timeout.is_some()
            || self.retry.is_some()
            || self.flow.is_some()
            || self.oauth2.is_some()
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
    /// Null for a group.
    #[schema(required, examples("https://shop.example/hooks"))]
    url: Option<Cow<'a, str>>,
    headers: BTreeMap<&'a str, &'a str>,
    #[schema(required, value_type = Option<String>)]
    timeout: Option<DurationText>,
    #[schema(required)]
    retry: Option<RetryDefaults>,
    #[schema(required)]
    flow: Option<&'a str>,
    jwt: bool,
    #[schema(required)]
    on_success: Option<Cow<'a, str>>,
    #[schema(required)]
    on_failure: Option<Cow<'a, str>>,
    #[schema(required)]
    oauth2: Option<OAuth2View<'a>>,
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

#[derive(Serialize, ToSchema)]
#[schema(as = OAuth2)]
struct OAuth2View<'a> {
    token_url: Cow<'a, str>,
    client_id: &'a str,
    #[schema(examples("REDACTED"))]
    client_secret: &'a str,
    #[schema(required)]
    scope: Option<&'a str>,
    #[schema(required)]
    audience: Option<&'a str>,
    client_auth: ClientAuth,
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
            url: Some(redact::url(&receiver.url)),
            headers: receiver
                .headers
                .iter()
                .map(|(name, value)| (&**name, redact::header(name, value)))
                .collect(),
            timeout: receiver.timeout.map(DurationText),
            retry: (receiver.retry != RetryParts::default()).then_some(retry),
            flow: receiver.flow.as_deref(),
            jwt: receiver.jwt,
            on_success: receiver.on_success.as_deref().map(redact::url),
            on_failure: receiver.on_failure.as_deref().map(redact::url),
            oauth2: receiver.oauth2.as_ref().map(OAuth2View::from),
            client_certificate: receiver.client_certificate.as_ref().map(pair),
            ca: receiver.ca.as_deref(),
            signing_secret: receiver.signing.as_ref().map(|signing| secret(&signing.current)),
            ..Self::default()
        }
    }
}

impl<'a> From<&'a OAuth2> for OAuth2View<'a> {
    fn from(grant: &'a OAuth2) -> Self {
        Self {
            token_url: redact::url(&grant.token_url),
            client_id: &grant.client_id,
            client_secret: MARK,
            scope: grant.scope.as_deref(),
            audience: grant.audience.as_deref(),
            client_auth: grant.client_auth,
        }
    }
}
