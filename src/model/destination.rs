//! Destinations: named receivers and groups of them, and what they add to a job.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::credentials::{AwsSigV4, GoogleIdToken, OAuth2};
use super::id::{LaneId, TenantId};
use super::invalid::Invalid;
use super::redact::{self, Restorer};
use super::retry::{RetryParts, RetryPolicy};
use super::spec::{DEFAULT_TIMEOUT, Spec, is_default, origin_of, url_parts};
use super::tenant::Rotating;
use super::time::Time;

/// Stands for the origin of a job to a group, or to a destination that is gone.
pub const NO_ORIGIN: &str = "duehook:destinations";
/// That of the origin which stands for a pulled destination.
pub const PULL_SCHEME: &str = "pull";

#[derive(Clone)]
pub struct Destination {
    pub name: String,
    /// Minted for each change.
    pub revision: i64,
    pub created_at: Time,
    pub kind: Kind,
}

/// It holds credentials, so the store keeps it encrypted. Its JSON is part of the stored format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Receiver(Box<Receiver>),
    Group(Vec<String>),
    /// Stands in for what cannot be read.
    #[serde(skip)]
    Damaged,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Receiver {
    /// Empty if its jobs are pulled.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub retry: RetryParts,
    pub flow: Option<String>,
    pub jwt: bool,
    /// In place of each job's URL.
    pub jwt_audience: Option<String>,
    pub on_success: Option<String>,
    pub on_failure: Option<String>,
    pub oauth2: Option<OAuth2>,
    pub aws_sigv4: Option<AwsSigV4>,
    pub google_id_token: Option<GoogleIdToken>,
    pub client_certificate: Option<ClientCertificate>,
    pub ca: Option<String>,
    /// HMAC keys in place of the tenant's.
    pub signing: Option<Rotating>,
    /// Its URL before that was put in normal form, if the front that made it signs that text.
    pub given_url: Option<String>,
}

/// Both are PEM.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCertificate {
    pub certificate: String,
    pub key: String,
}

/// The destination that a job names, and those of the job's own values that a [`Spec`] could not
/// tell from a default.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry: RetryParts,
    #[serde(skip_serializing_if = "is_default")]
    pub jwt: Option<bool>,
}

impl Destination {
    pub fn receiver(&self) -> Option<&Receiver> {
        if let Kind::Receiver(receiver) = &self.kind { Some(receiver) } else { None }
    }

    pub fn members(&self) -> Option<&[String]> {
        if let Kind::Group(members) = &self.kind { Some(members) } else { None }
    }

    pub fn is_damaged(&self) -> bool {
        self.kind == Kind::Damaged
    }

    /// Whether callers fetch its jobs.
    pub fn is_pulled(&self) -> bool {
        self.receiver().is_some_and(Receiver::is_pulled)
    }

    /// To which a job's path is appended. A pulled one has a stand-in, which gives its jobs an
    /// origin for lists and alerts to name, and which nothing can call.
    fn base_url(&self) -> Option<Cow<'_, str>> {
        let receiver = self.receiver()?;
        if !receiver.is_pulled() {
            return Some(Cow::Borrowed(&receiver.url));
        }
        let fits_a_host = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let host = self.name.replace(|letter| !fits_a_host(letter), "-").to_ascii_lowercase();
        Some(Cow::Owned(format!("{PULL_SCHEME}://{host}/")))
    }

    pub fn flow(&self) -> Option<&str> {
        self.receiver()?.flow.as_deref()
    }

    pub fn origin_lane(&self, tenant: TenantId) -> Option<LaneId> {
        Some(LaneId::of_origin(tenant, &origin_of(&self.base_url()?)))
    }

    /// How many copies a job to it makes, if it is a group.
    pub fn copies(&self) -> Option<u16> {
        self.members().map(|members| u16::try_from(members.len()).unwrap_or(u16::MAX))
    }

    /// Whether its jobs have the same flow and the same taker as the other's, whatever the flows are.
    pub fn routes_like(&self, other: &Self) -> bool {
        let origin = |of: &Self| of.base_url().map(|url| origin_of(&url));
        origin(self) == origin(other) && self.flow() == other.flow()
    }
}

/// Shows nothing that could be a credential.
impl std::fmt::Debug for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Destination").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Receiver {
    pub fn is_pulled(&self) -> bool {
        self.url.is_empty()
    }

    /// Where it gets its token, if it needs one.
    pub fn token_url(&self) -> Option<&str> {
        let of_google = self.google_id_token.as_ref().map(|of| &*of.service_account.token_uri);
        self.oauth2.as_ref().map(|of| &*of.token_url).or(of_google)
    }

    /// The fields that hold something which cannot be read back, but for the signing secret.
    pub fn credential_fields(&self) -> Vec<String> {
        let hides = |url: Option<&str>| url.is_some_and(|url| redact::url(url) != url);
        let oauth2 = self.oauth2.as_ref();
        let fields = [
            ("url", hides(Some(&self.url))),
            ("on_success", hides(self.on_success.as_deref())),
            ("on_failure", hides(self.on_failure.as_deref())),
            ("oauth2.client_secret", oauth2.is_some_and(|of| of.client_secret.is_some())),
            ("oauth2.private_key", oauth2.is_some_and(|of| of.private_key.is_some())),
            ("aws_sigv4", self.aws_sigv4.is_some()),
            ("google_id_token", self.google_id_token.is_some()),
            ("client_certificate", self.client_certificate.is_some()),
        ];
        let held = fields.into_iter().filter(|(_, is_held)| *is_held).map(|(name, _)| name.into());
        let headers =
            self.headers.iter().filter(|(name, value)| redact::header(name, value) != value);
        held.chain(headers.map(|(name, _)| format!("headers.{name}"))).collect()
    }

    /// Puts the secrets of `old` in place of redaction marks, where they still go to the same origin.
    pub fn restore(&mut self, old: Option<&Self>) -> Result<(), Invalid> {
        let none = Self::default();
        let old = old.unwrap_or(&none);
        redact::restore_url(&mut self.url, Some(&old.url), "/url")?;
        redact::restore_optional_url(&mut self.on_success, &old.on_success, "/on_success")?;
        redact::restore_optional_url(&mut self.on_failure, &old.on_failure, "/on_failure")?;
        let at_receiver = Restorer::between(&old.url, &self.url);
        at_receiver.headers(&mut self.headers, &old.headers)?;
        if let Some(own) = &mut self.client_certificate {
            let key = old.client_certificate.as_ref().map(|old| &old.key);
            at_receiver.value(&mut own.key, key, "/client_certificate/key")?;
        }
        if let Some(own) = &mut self.oauth2 {
            own.restore(old.oauth2.as_ref(), at_receiver)?;
        }
        if let Some(own) = &mut self.aws_sigv4 {
            own.restore(old.aws_sigv4.as_ref(), at_receiver)?;
        }
        if let Some(own) = &mut self.google_id_token {
            own.restore(old.google_id_token.as_ref(), at_receiver)?;
        }
        Ok(())
    }
}

impl Spec {
    /// The spec as it is sent: its own values, and for the rest those of its destination.
    pub fn through(&self, destination: Option<&Destination>) -> Cow<'_, Self> {
        let Some(to) = &self.to else { return Cow::Borrowed(self) };
        let mut spec = self.clone();
        let Some((receiver, base_url)) =
            destination.and_then(|of| of.receiver().zip(of.base_url()))
        else {
            spec.url = format!("{NO_ORIGIN}/{}", to.name);
            return Cow::Owned(spec);
        };
        // A job's own way of filling `Authorization` replaces the destination's.
        let authorizes = self.authorizations() > 0;
        let (scheme, userinfo, host, base) = url_parts(&base_url);
        let path = joined(base, to.path.as_deref().unwrap_or_default());
        spec.url = [scheme, if authorizes { "" } else { userinfo }, host, &path].concat();
        let is_own = |name: &str| {
            self.headers.iter().any(|(own, _)| own == name) || authorizes && name == "authorization"
        };
        spec.headers.extend(receiver.headers.iter().filter(|(name, _)| !is_own(name)).cloned());
        spec.address_to(&to.name, receiver.given_url.as_deref());
        spec.jwt = to.jwt.unwrap_or(receiver.jwt && !authorizes);
        spec.timeout = to.timeout.or(receiver.timeout).unwrap_or(DEFAULT_TIMEOUT);
        spec.retry = to.retry.over(receiver.retry.over(RetryPolicy::default()));
        if spec.is_test {
            return Cow::Owned(spec);
        }
        spec.flow = spec.flow.or_else(|| receiver.flow.clone());
        spec.on_success = spec.on_success.or_else(|| receiver.on_success.clone());
        spec.on_failure = spec.on_failure.or_else(|| receiver.on_failure.clone());
        Cow::Owned(spec)
    }

    /// For a job to a group: the spec of one member's copy.
    pub fn for_member(&self, member: &str) -> Self {
        let to =
            Target { name: member.to_owned(), ..self.to.as_deref().cloned().unwrap_or_default() };
        Self { to: Some(Box::new(to)), outage_grace: None, set_at: None, ..self.clone() }
    }

    /// The fields that it leaves to its destination.
    pub fn inherited(&self) -> Vec<&'static str> {
        let Some(to) = &self.to else { return Vec::new() };
        let fields = [
            ("url", true),
            ("timeout", to.timeout.is_none()),
            ("retry.max_attempts", to.retry.max_attempts.is_none()),
            ("retry.initial_delay", to.retry.initial_delay.is_none()),
            ("retry.multiplier", to.retry.multiplier.is_none()),
            ("retry.max_delay", to.retry.max_delay.is_none()),
            ("jwt", to.jwt.is_none()),
            ("flow", self.flow.is_none()),
            ("on_success", self.on_success.is_none()),
            ("on_failure", self.on_failure.is_none()),
        ];
        fields.into_iter().filter_map(|(name, is_left)| is_left.then_some(name)).collect()
    }

    /// For a spec that was read and is sent back: leaves each of `fields` to the destination again,
    /// unless the caller has changed its value.
    pub fn inherit(&mut self, fields: &[String], destination: &Destination) {
        let hidden = |url: &Option<String>| url.as_deref().map(|url| redact::url(url).into_owned());
        let shown = |spec: &Self| {
            let whole = spec.through(Some(destination));
            let notices = [&whole.on_success, &whole.on_failure].map(hidden);
            (whole.timeout, whole.retry, whole.jwt, whole.flow.clone(), notices)
        };
        for field in fields {
            let mut leaner = self.clone();
            let Some(to) = &mut leaner.to else { return };
            match field.as_str() {
                "timeout" => (to.timeout, leaner.timeout) = (None, DEFAULT_TIMEOUT),
                "retry.max_attempts" => to.retry.max_attempts = None,
                "retry.initial_delay" => to.retry.initial_delay = None,
                "retry.multiplier" => to.retry.multiplier = None,
                "retry.max_delay" => to.retry.max_delay = None,
                "jwt" => (to.jwt, leaner.jwt) = (None, false),
                "flow" => leaner.flow = None,
                "on_success" => leaner.on_success = None,
                "on_failure" => leaner.on_failure = None,
                _ => {}
            }
            leaner.retry = to.retry.over(RetryPolicy::default());
            if shown(&leaner) == shown(self) {
                *self = leaner;
            }
        }
    }
}

/// Appends a job's path to the path of a base, and its query to the base's query.
pub fn joined(base: &str, more: &str) -> String {
    let base = base.split('#').next().unwrap_or(base);
    let [(base, base_query), (more, more_query)] =
        [base, more].map(|text| text.split_once('?').unwrap_or((text, "")));
    let base = if more.is_empty() { base } else { base.trim_end_matches('/') };
    let queries = Vec::from_iter([base_query, more_query].into_iter().filter(|of| !of.is_empty()));
    [base, more, if queries.is_empty() { "" } else { "?" }, &queries.join("&")].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_appended_and_queries_are_merged() {
        for (base, more, whole) in [
            ("/hooks", "/a?v=2", "/hooks/a?v=2"),
            ("/hooks/", "/a", "/hooks/a"),
            ("/hooks/", "", "/hooks/"),
            ("/", "/a", "/a"),
            ("/hooks?code=1#top", "/a?v=2", "/hooks/a?code=1&v=2"),
            ("/hooks/", "?v=2", "/hooks/?v=2"),
        ] {
            assert_eq!(joined(base, more), whole);
        }
    }
}
