//! A job as callers see it, in answers and in notices. Credentials are redacted.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::time::{DurationText, Timestamp};
use crate::model::destination::Destination;
use crate::model::id::{JobId, KeyId, minted_at};
use crate::model::job::{DeadReason, Job, State};
use crate::model::redact;
use crate::model::retry::RetryPolicy;
use crate::model::spec::{BodyKind, Spec};
use crate::model::when::Doubt;

/// A job, and where it stands.
#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobView<'a> {
    /// Sent as `webhook-id` on every attempt.
    #[schema(value_type = String, examples("job_0djb4n8r00007"))]
    id: JobId,
    state: State,
    /// The caller's own name for the job.
    #[schema(required, examples("order-42"))]
    key: Option<&'a str>,
    run_at: Timestamp,
    /// Null while an attempt runs, and once the job is over.
    #[schema(required)]
    next_attempt_at: Option<Timestamp>,
    /// Attempts that have ended, over all replays.
    attempts: u32,
    /// The status of the latest attempt, if it got an answer.
    #[schema(required)]
    last_status: Option<u16>,
    /// Why the latest attempt got no answer.
    #[schema(required)]
    last_error: Option<&'a str>,
    #[schema(required)]
    dead_reason: Option<DeadReason>,
    created_at: Timestamp,
    #[schema(required)]
    finished_at: Option<Timestamp>,
    /// The schedule that made the job.
    #[schema(required)]
    schedule: Option<&'a str>,
    /// The job to a group of which this is a copy, or the job of which it is a notice or a resend.
    #[schema(required, value_type = Option<String>)]
    parent: Option<JobId>,
    /// Why it is due and has not started: `pause`, `rate`, `concurrency`, `breaker`, `suspension`,
    /// `pull`, or the id of the job ahead of it. The answer to a write leaves it null.
    #[schema(required)]
    held_by: Option<String>,
    /// By when its receiver must report, if it has answered 202.
    #[schema(required)]
    ack_deadline: Option<Timestamp>,
    /// It was cancelled during the attempt that is running. Left out if false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    cancelling: bool,
    /// The id of the API key that made it.
    #[schema(required, value_type = Option<String>)]
    created_by: Option<KeyId>,
    /// The id of the API key that changed it last.
    #[schema(required, value_type = Option<String>)]
    changed_by: Option<KeyId>,
    #[serde(flatten)]
    spec: SpecView<'a>,
    /// In the answer to a write: where the request may not mean what was intended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<String>,
}

impl JobView<'_> {
    /// `doubt` is about the `run_at` of the request that this answers.
    pub fn with_doubt(self, doubt: Option<Doubt>) -> Self {
        self.with_warning(doubt.map(|doubt| format!("run_at: {doubt}")))
    }

    pub fn with_warning(mut self, warning: Option<String>) -> Self {
        self.warnings.extend(warning);
        self
    }
}

impl<'a> From<&'a Job> for JobView<'a> {
    fn from(Job { progress, spec, body, destination, held_by }: &'a Job) -> Self {
        Self {
            id: progress.id,
            state: progress.state(),
            key: progress.key.as_deref(),
            run_at: Timestamp(progress.run_at),
            next_attempt_at: progress.next_attempt_at().map(Timestamp),
            attempts: progress.attempts,
            last_status: progress.last_status,
            last_error: progress.last_error.as_deref(),
            dead_reason: progress.dead_reason(),
            created_at: Timestamp(minted_at(progress.id.0)),
            finished_at: progress.finished_at().map(Timestamp),
            schedule: spec.schedule.as_deref(),
            parent: progress.parent,
            held_by: held_by.map(|hold| hold.to_string()),
            ack_deadline: progress.ack_deadline().map(Timestamp),
            cancelling: progress.is_cancelling(),
            created_by: progress.created_by,
            changed_by: progress.changed_by,
            spec: SpecView::new(spec, destination.as_deref(), body.as_deref()),
            warnings: Vec::new(),
        }
    }
}

/// The request that is sent, and the rules for sending it. The payload reads back in the field in
/// which it was given, and lists leave it out.
#[derive(Serialize, ToSchema)]
#[schema(as = JobSpec)]
pub struct SpecView<'a> {
    /// Credentials read back as `REDACTED`. For a group it is `duehook:destinations/` and the name.
    #[schema(examples("https://shop.example/hooks/order-timeout"))]
    url: Cow<'a, str>,
    #[schema(required)]
    to: Option<&'a str>,
    #[schema(required)]
    path: Option<String>,
    #[schema(examples("POST"))]
    method: &'a str,
    /// Names are in lower case. Credentials read back as `REDACTED`. A destination's are left out.
    headers: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    json: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    body: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    body_base64: Option<String>,
    #[schema(value_type = String, examples("15s"))]
    timeout: DurationText,
    retry: RetryView,
    #[schema(required, value_type = Option<String>)]
    max_lateness: Option<DurationText>,
    #[schema(required, value_type = Option<String>)]
    ack_within: Option<DurationText>,
    #[schema(required, value_type = Option<String>)]
    outage_grace: Option<DurationText>,
    #[schema(required)]
    on_success: Option<String>,
    #[schema(required)]
    on_failure: Option<String>,
    jwt: bool,
    tags: &'a [String],
    #[schema(required)]
    flow: Option<String>,
    #[schema(required)]
    flow_key: Option<&'a str>,
    /// `qstash` if it came through that protocol, and is delivered as that says. Left out otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    profile: Option<&'static str>,
    /// With `to`: the fields that have the destination's value, and follow it when it changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    inherited: Vec<&'static str>,
    /// The stored request cannot be read, so nothing is sent, `url` is empty and the other fields
    /// of the request are the defaults. Left out if false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    damaged: bool,
}

impl<'a> SpecView<'a> {
    pub fn new(
        spec: &'a Spec,
        destination: Option<&Destination>,
        payload: Option<&'a [u8]>,
    ) -> Self {
        let conduct = spec.conduct();
        let payload = payload.filter(|_| !conduct.hidden.body);
        let given_as = |kind| payload.filter(|_| spec.body_kind == kind);
        let shown = |name, value| conduct.hidden.header(name, value);
        let (headers, whole) = (spec.headers.iter(), spec.through(destination));
        let hidden = |url: &str| redact::url(url).into_owned();
        Self {
            url: if spec.to.is_some() { hidden(&whole.url).into() } else { spec.shown_url() },
            to: spec.destination(),
            path: spec.to.as_ref().and_then(|to| to.path.as_deref()).map(redact::path),
            method: &spec.method,
            headers: headers.map(|(name, value)| (&**name, shown(name, value))).collect(),
            json: given_as(BodyKind::Json).and_then(|json| serde_json::from_slice(json).ok()),
            body: given_as(BodyKind::Text).map(String::from_utf8_lossy),
            body_base64: given_as(BodyKind::Binary).map(|bytes| BASE64_STANDARD.encode(bytes)),
            timeout: DurationText(whole.timeout),
            retry: RetryView::from(whole.retry),
            max_lateness: spec.max_lateness.map(DurationText),
            ack_within: spec.ack_within.map(DurationText),
            outage_grace: spec.outage_grace.map(DurationText),
            on_success: whole.on_success.as_deref().map(hidden),
            on_failure: whole.on_failure.as_deref().map(hidden),
            jwt: whole.jwt,
            tags: &spec.tags,
            flow: whole.flow.clone(),
            flow_key: spec.flow_key.as_deref(),
            inherited: spec.inherited(),
            profile: conduct.front,
            damaged: spec.is_damaged() || destination.is_some_and(Destination::is_damaged),
        }
    }
}

/// How often and how soon a failed delivery is tried again.
#[derive(Serialize, ToSchema)]
#[schema(as = Retry)]
struct RetryView {
    max_attempts: u32,
    #[schema(value_type = String, examples("5s"))]
    initial_delay: DurationText,
    multiplier: f64,
    #[schema(value_type = String, examples("1h"))]
    max_delay: DurationText,
}

impl From<RetryPolicy> for RetryView {
    fn from(retry: RetryPolicy) -> Self {
        Self {
            max_attempts: retry.max_attempts,
            initial_delay: DurationText(retry.initial_delay),
            multiplier: retry.multiplier,
            max_delay: DurationText(retry.max_delay),
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::model::draft::{Draft, DraftParts};
    use crate::model::id::TenantId;
    use crate::model::job::Progress;

    use crate::model::time::Time;

    fn shown(spec: Spec, body: &'static [u8]) -> String {
        let now = Time(1_800_000_000_000);
        let draft = Draft::unchecked(DraftParts {
            spec,
            body: Bytes::from(body),
            run_at: now,
            ..DraftParts::default()
        });

        let progress = Progress::new(JobId(1), TenantId(1), &draft, now);
        let draft = draft.into_parts();
        let job = Job::new(progress, draft.spec, Some(draft.body));
        serde_json::to_string(&JobView::from(&job)).unwrap()
    }

    #[test]
    fn a_payload_reads_back_unchanged_in_the_field_that_gave_it() {
        let cases: [(_, &[u8], _); 4] = [
            (BodyKind::Json, br#"{"z":1.10, "a":"\u00e9"}"#, r#""json":{"z":1.10, "a":"\u00e9"}"#),
            (BodyKind::Json, b"null", r#""json":null"#),
            (BodyKind::Text, b"a=1", r#""body":"a=1""#),
            (BodyKind::Binary, b"\xff\x00", r#""body_base64":"/wA=""#),
        ];
        for (body_kind, body, field) in cases {
            let text = shown(Spec { body_kind, ..Spec::default() }, body);
            assert!(text.contains(&format!(r#""headers":{{}},{field},"timeout":"15s""#)), "{text}");
        }
    }

    #[test]
    fn no_credential_reads_back() {
        let spec = Spec {
            url: "https://ann:hunter2@shop.example/".into(),
            headers: vec![("x-api-key".into(), "hunter2".into())],
            on_failure: Some("https://hunter2@alerts.example/".into()),
            ..Spec::default()
        };
        let text = shown(spec, b"");
        assert_eq!((text.contains("hunter2"), text.matches(redact::MARK).count()), (false, 3));
    }
}
