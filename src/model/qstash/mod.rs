//! The profile of a job that was published through QStash's protocol: what it reads back with, and
//! the [`Conduct`] into which it translates.

mod callbacks;
mod signature;
pub mod view;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::callbacks::Callback;
use super::conduct::{Conduct, Fatal};
use super::draft::Draft;
use super::hidden::Hidden;
use super::id::JobId;
use super::job::Progress;
use super::retry::BackOff;
use super::spec::{Spec, is_default};

/// Every setting that this front makes has it before its name.
pub(super) const SETTING_PREFIX: &str = "qstash-";
/// A URL group is a group of destinations that has this before its name.
pub const TOPIC_PREFIX: &str = "qstash-topic:";
pub const DEFAULT_RETRIES: u32 = 3;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(15);
const DEFAULT_RETRY_DELAY: &str = "1000 * exp(2.5 * (retried + 1))";
const WAIT_HEADERS: [&str; 4] =
    ["retry-after", "x-ratelimit-reset", "x-ratelimit-reset-requests", "x-ratelimit-reset-tokens"];

/// Part of a [`Spec`], and so of the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The URL exactly as it was given, which the signature names. It is empty where that is the
    /// job's own.
    #[serde(skip_serializing_if = "is_default")]
    pub given_url: String,
    #[serde(skip_serializing_if = "is_default")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub queue: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub flow_control: Option<FlowControl>,
    #[serde(skip_serializing_if = "is_default")]
    pub caller_ip: Option<String>,
    /// A formula in milliseconds over `retried`.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_delay: Option<String>,
    /// How long after each run of a schedule its message is due.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: Option<Duration>,
    /// Told of every attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub callback: Option<Box<Callback>>,
    #[serde(skip_serializing_if = "is_default")]
    pub failure_callback: Option<Box<Callback>>,
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: Hidden,
    /// Its deliveries have no `Upstash-*` header, and so no signature of QStash's.
    #[serde(skip_serializing_if = "is_default")]
    pub hides_own_headers: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlowControl {
    pub key: String,
    pub parallelism: Option<u32>,
    pub rate: Option<u32>,
    pub period_seconds: u32,
}

impl Default for FlowControl {
    fn default() -> Self {
        Self { key: String::new(), parallelism: None, rate: None, period_seconds: 1 }
    }
}

/// Where one message goes.
pub struct Address {
    /// As it was given.
    pub url: String,
    pub topic: Option<String>,
    pub endpoint: Option<String>,
}

impl Address {
    /// The name of a group's member holds those of its URL group and its endpoint.
    pub fn of_member(member: &str, url: &str) -> Self {
        let (topic, endpoint) = member.trim_start_matches(TOPIC_PREFIX).split_once('/').unzip();
        Self {
            url: url.to_owned(),
            topic: topic.map(str::to_owned),
            endpoint: endpoint.filter(|name| !name.starts_with('#')).map(str::to_owned),
        }
    }
}

impl Profile {
    /// `None` for a job or a schedule that came through another front.
    pub fn of(spec: &Spec) -> Option<&Self> {
        spec.front.0.as_deref()
    }

    pub fn attach_to(self, spec: &mut Spec) {
        spec.front.0 = Some(Box::new(self));
    }

    pub(super) fn conduct(&self) -> Conduct<'_> {
        Conduct {
            front: Some("qstash"),
            fatal: Fatal { status: 489, confirmed_by: Some("upstash-nonretryable-error") },
            back_off: BackOff::Formula(self.retry_delay.as_deref().unwrap_or(DEFAULT_RETRY_DELAY)),
            wait_headers: &WAIT_HEADERS,
            countersigner: Some(self),
            notice_format: Some(self),
            infers_content_type: false,
            hidden: &self.hidden,
            run_delay: self.delay.unwrap_or_default(),
        }
    }

    /// The URL of `spec` as it was given.
    pub fn url_of(spec: &Spec) -> &str {
        let given = Self::of(spec).map(|profile| &profile.given_url);
        given.filter(|url| !url.is_empty()).unwrap_or(&spec.url)
    }

    pub(super) fn address_to_member(&mut self, member: &str, given_url: &str) {
        self.address_to(Address::of_member(member, given_url));
    }

    fn address_to(&mut self, address: Address) {
        self.given_url = address.url;
        self.topic = address.topic;
        self.endpoint = address.endpoint;
    }
}

impl Draft {
    /// Makes it a message. `address` must be that of its URL.
    pub fn with_profile(mut self, mut profile: Profile, address: Address) -> Self {
        profile.address_to(address);
        if profile.given_url == self.spec.url {
            profile.given_url.clear();
        }
        profile.attach_to(self.spec_mut());
        self
    }
}

/// Names one death of a job, so it means nothing once the job has been replayed.
pub fn dlq_id(job: &Progress) -> String {
    format!("{}-{}", job.id, job.attempts)
}

pub fn job_of_dlq_id(dlq_id: &str) -> Option<JobId> {
    dlq_id.split_once('-')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(profile: &Profile, failures: u32, asked: Option<Duration>) -> u64 {
        let back_off = profile.conduct().back_off;
        back_off.wait(&Spec::default().retry, failures, asked, 1.0).as_secs()
    }

    #[test]
    fn the_waits_are_those_of_qstashs_manual() {
        let usual = [1, 2, 3, 4, 5, 99].map(|n| seconds(&Profile::default(), n, None));
        assert_eq!(usual, [12, 148, 1808, 22_026, 86_400, 86_400]);
        let own =
            Profile { retry_delay: Some("pow(2, retried) * 1000".into()), ..Profile::default() };
        assert_eq!([1, 2, 3, 60].map(|n| seconds(&own, n, None)), [1, 2, 4, 86_400]);
        assert_eq!(seconds(&own, 9, Some(Duration::from_secs(3))), 3);
        assert_eq!(seconds(&own, 2, Some(Duration::from_hours(25))), 2);
    }

    #[test]
    fn a_spec_of_store_format_3_keeps_its_conduct() {
        let stored = r#"{"url":"http://a.test/","profile":{"given_url":"http://A.test",
            "retry_delay":"5","delay":{"secs":7,"nanos":0},"hidden":{"body":true}}}"#;
        let spec: Spec = serde_json::from_str(stored).unwrap();
        let conduct = spec.conduct();
        assert_eq!(conduct.fatal.status, 489);
        assert_eq!(conduct.back_off, BackOff::Formula("5"));
        assert_eq!(conduct.run_delay.as_secs(), 7);
        assert!(conduct.hidden.body);
        assert_eq!(view::shown_url(&spec), "http://A.test");
    }
}
