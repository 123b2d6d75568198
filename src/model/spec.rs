//! What a job sends, and the rules for sending it.

mod front;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::front::Front;
use super::conduct::Conduct;
use super::destination::Target;
use super::header::TraceContext;
use super::retry::RetryPolicy;
use super::time::{Time, as_millis};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
pub const MAX_HEADERS: usize = 64;
/// Names and values together.
pub const MAX_HEADER_BYTES: usize = 16 * 1024;

/// The request to send and the rules for sending it. It holds credentials, so the store keeps it
/// encrypted, as JSON with defaults left out: the defaults are part of the stored format. A field
/// that this version does not know makes it unreadable, since ignoring one could send it wrongly.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// In the normal form of the `url` crate, with userinfo if the caller gave any. With `to` it is
    /// empty, until [`Self::through`] fills it in.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Box<Target>>,
    #[serde(skip_serializing_if = "is_post")]
    pub method: String,
    /// Names are in lower case, and each stands once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub body_kind: BodyKind,
    /// The payload quotes another job's spec, so the store encrypts it too.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_body: bool,
    #[serde(with = "as_millis", skip_serializing_if = "is_default_timeout")]
    pub timeout: Duration,
    #[serde(skip_serializing_if = "is_default")]
    pub retry: RetryPolicy,
    #[serde(skip_serializing_if = "is_default")]
    pub max_lateness: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub on_success: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ack_within: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub outage_grace: Option<Duration>,
    /// With `outage_grace`: when the job was last set or extended.
    #[serde(skip_serializing_if = "is_default")]
    pub set_at: Option<Time>,
    /// It tells of trouble, so its own failures raise no alert.
    #[serde(skip_serializing_if = "is_default")]
    pub is_alert: bool,
    /// It tries a destination out, so it takes neither its flow nor its notices, and raises no alert.
    #[serde(skip_serializing_if = "is_default")]
    pub is_test: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub jwt: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub flow: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub flow_key: Option<String>,
    /// The name of the schedule that made the job.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<String>,
    /// The creator's W3C trace context.
    #[serde(skip_serializing_if = "is_default")]
    pub traceparent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tracestate: Option<String>,
    /// See [`Self::conduct`].
    #[serde(rename = "profile", skip_serializing_if = "is_default")]
    pub front: Front,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            url: String::new(),
            to: None,
            method: "POST".to_owned(),
            headers: Vec::new(),
            body_kind: BodyKind::default(),
            secret_body: false,
            timeout: DEFAULT_TIMEOUT,
            retry: RetryPolicy::default(),
            max_lateness: None,
            on_failure: None,
            on_success: None,
            ack_within: None,
            outage_grace: None,
            set_at: None,
            is_alert: false,
            is_test: false,
            jwt: false,
            tags: Vec::new(),
            flow: None,
            flow_key: None,
            schedule: None,
            traceparent: None,
            tracestate: None,
            front: Front::default(),
        }
    }
}

impl Spec {
    pub fn trace(&self) -> TraceContext {
        TraceContext { traceparent: self.traceparent.clone(), tracestate: self.tracestate.clone() }
    }

    pub fn set_trace(&mut self, trace: TraceContext) {
        self.traceparent = trace.traceparent;
        self.tracestate = trace.tracestate;
    }

    /// Stands in for a stored spec that cannot be read.
    pub fn damaged() -> Self {
        Self::default()
    }

    /// No valid spec lacks both a URL and a destination.
    pub fn is_damaged(&self) -> bool {
        self.url.is_empty() && self.to.is_none()
    }

    /// The name of the destination to which it goes.
    pub fn destination(&self) -> Option<&str> {
        self.to.as_ref().map(|to| to.name.as_str())
    }

    /// How its front has it sent, retried, reported and shown.
    pub fn conduct(&self) -> Conduct<'_> {
        self.front.conduct()
    }

    pub(super) fn address_to(&mut self, destination: &str, given_url: Option<&str>) {
        self.front.address_to(destination, given_url);
    }

    /// For a spec that replaces `old`.
    pub fn take_front_of(&mut self, old: &Self) {
        self.front.clone_from(&old.front);
        if self.url != old.url {
            self.front.note_new_url();
        }
    }

    /// Whether a notice will hold the response that has this status.
    pub fn tells_of(&self, status: u16) -> bool {
        match self.conduct().notice_format {
            Some(format) => format.quotes_response(),
            None => self.on_success.is_some() && (200..300).contains(&status),
        }
    }

    pub fn note_set_at(&mut self, now: Time) {
        self.set_at = self.outage_grace.map(|_| now);
    }

    /// `scheme://host[:port]`, as `url::Origin::ascii_serialization` writes it.
    pub fn origin(&self) -> String {
        origin_of(&self.url)
    }

    /// Points the URL at another origin, and keeps its userinfo, path and query.
    pub fn set_origin(&mut self, origin: &str) {
        let (_, userinfo, _, path) = url_parts(&self.url);
        let (scheme, host) = origin.split_at(origin.find("://").map_or(0, |at| at + 3));
        self.url = [scheme, userinfo, host, path].concat();
    }

    /// How many of userinfo, a header and `jwt` ask to fill `Authorization`. Only one may.
    pub fn authorizations(&self) -> usize {
        let (_, userinfo, _, _) = url_parts(&self.url);
        let header = self.headers.iter().any(|(name, _)| name == "authorization");
        usize::from(!userinfo.is_empty()) + usize::from(header) + usize::from(self.jwt)
    }
}

/// The origin of a URL in normal form.
pub fn origin_of(url: &str) -> String {
    let (scheme, _, host, _) = url_parts(url);
    [scheme, host].concat()
}

/// The normal form escapes `/` and `@` in userinfo, so no second parse is needed.
pub(super) fn url_parts(url: &str) -> (&str, &str, &str, &str) {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (userinfo, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    (scheme, userinfo, host, path)
}

/// Shows no path, query or header, because any of them may hold a credential.
impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spec").field("origin", &self.origin()).finish_non_exhaustive()
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn is_post(method: &str) -> bool {
    method == "POST"
}

fn is_default_timeout(timeout: &Duration) -> bool {
    *timeout == DEFAULT_TIMEOUT
}

/// The field in which the payload was given, and in which it reads back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyKind {
    #[default]
    None,
    Json,
    Text,
    Binary,
}
