//! The delivery profile of a job that was published through QStash's protocol: how it is signed and
//! retried, who is called back, and what it reads back with.

mod expression;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::expression::milliseconds;
use super::id::JobId;
use super::job::Progress;
use super::redact::{self, MARK};
use super::spec::{Spec, is_default};

/// A URL group is a group of destinations that has this before its name.
pub const TOPIC_PREFIX: &str = "qstash-topic:";
/// A callback that does not say has as many retries as a message.
pub const DEFAULT_RETRIES: u32 = 3;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(15);
const LONGEST_WAIT: Duration = Duration::from_hours(24);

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
    /// An expression in milliseconds over `retried`.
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
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlowControl {
    pub key: String,
    pub parallelism: Option<u32>,
    pub rate: Option<u32>,
    pub period_seconds: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Callback {
    /// Of the message that calls back, which has a profile too.
    pub spec: Spec,
    pub delay: Duration,
}

/// What must not be read back, beside credentials.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hidden {
    pub body: bool,
    pub all_headers: bool,
    /// In lower case.
    pub headers: Vec<String>,
}

impl Hidden {
    pub fn header<'a>(&self, name: &str, value: &'a str) -> &'a str {
        let is_hidden = self.all_headers || self.headers.iter().any(|hidden| hidden == name);
        if is_hidden { MARK } else { redact::header(name, value) }
    }
}

impl Profile {
    /// The wait after `failures` failed attempts. What the receiver asks for replaces it.
    pub fn wait(&self, failures: u32, retry_after: Option<Duration>) -> Duration {
        let own = self
            .retry_delay
            .as_deref()
            .and_then(|text| milliseconds(text, failures.saturating_sub(1)).ok());
        let seconds = own.map_or_else(|| (2.5 * f64::from(failures)).exp(), |own| own / 1000.0);
        let wait = retry_after.or_else(|| Duration::try_from_secs_f64(seconds).ok());
        wait.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT)
    }

    pub fn calls_back(&self) -> bool {
        self.callback.is_some() || self.failure_callback.is_some()
    }

    /// Takes the names of its URL group and its endpoint from that of a group's member.
    pub fn address_to(&mut self, member: &str, given_url: &str) {
        let (topic, endpoint) = member.trim_start_matches(TOPIC_PREFIX).split_once('/').unzip();
        self.topic = topic.map(str::to_owned);
        self.endpoint = endpoint.filter(|name| !name.starts_with('#')).map(str::to_owned);
        given_url.clone_into(&mut self.given_url);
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

    #[test]
    fn the_waits_are_those_of_qstashs_manual() {
        let seconds = |profile: &Profile, failures| profile.wait(failures, None).as_secs();
        assert_eq!(
            [1, 2, 3, 4, 5, 99].map(|n| seconds(&Profile::default(), n)),
            [12, 148, 1808, 22_026, 86_400, 86_400]
        );
        let own =
            Profile { retry_delay: Some("pow(2, retried) * 1000".into()), ..Profile::default() };
        assert_eq!([1, 2, 3, 60].map(|n| seconds(&own, n)), [1, 2, 4, 86_400]);
        assert_eq!(own.wait(9, Some(Duration::from_secs(3))).as_secs(), 3);
    }
}
