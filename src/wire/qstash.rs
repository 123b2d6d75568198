//! What QStash's protocol shows of a message in more than one place, and its callbacks.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::model::attempt::Response;
use crate::model::draft::Draft;
use crate::model::id::minted_at;
use crate::model::job::{Job, State};
use crate::model::outcome::Outcome;
use crate::model::qstash::{Callback, Hidden, Profile, dlq_id};
use crate::model::redact;
use crate::model::spec::Spec;
use crate::model::time::Time;

/// Names are capitalised as Go does it, and each has a list of values.
pub fn header_map<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    let mut map = BTreeMap::<String, Vec<&str>>::new();
    for (name, value) in headers {
        let capitalised = name.split('-').map(|word| {
            let (first, rest) = word.split_at_checked(1).unwrap_or_default();
            first.to_ascii_uppercase() + rest
        });
        map.entry(Vec::from_iter(capitalised).join("-")).or_default().push(value);
    }
    json!(map)
}

pub fn shown_headers(spec: &Spec, hidden: &Hidden) -> Value {
    header_map(spec.headers.iter().map(|(name, value)| (&**name, hidden.header(name, value))))
}

/// The URL as it was given, but for its userinfo.
pub fn shown_url(spec: &Spec) -> String {
    let given =
        spec.profile.as_ref().map(|profile| &profile.given_url).filter(|url| !url.is_empty());
    redact::url(given.unwrap_or(&spec.url)).into_owned()
}

/// QStash leaves out what it does not have, and its SDKs tell that from null.
pub fn without_nulls(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// The messages that tell of this one's attempt.
pub(super) fn callbacks(
    mut job: Job,
    outcome: &Outcome,
    response: Option<&Response>,
    now: Time,
) -> Vec<Draft> {
    let spec = job.whole_spec().into_owned();
    let Some((profile, attempt)) =
        spec.profile.as_deref().filter(|of| of.calls_back()).zip(outcome.counted_attempt())
    else {
        return Vec::new();
    };
    let retried = job.progress.attempts - job.progress.attempts_before_replay;
    job.progress.settle(outcome, now);
    let Job { progress, body, .. } = &job;
    let headers = response.iter().flat_map(|response| &response.headers);
    let error = attempt.error.as_deref().unwrap_or_default().as_bytes();
    let source_body = body.as_deref().filter(|_| !profile.hidden.body).unwrap_or_default();
    let mut report = without_nulls(json!({
        "status": attempt.status.unwrap_or(0),
        "header": header_map(headers.map(|(name, value)| (&**name, &**value))),
        "body": BASE64_STANDARD.encode(response.map_or(error, |response| &response.body)),
        "retried": retried,
        "maxRetries": spec.retry.max_attempts - 1,
        "sourceMessageId": progress.id,
        "url": shown_url(&spec),
        "method": spec.method,
        "sourceHeader": shown_headers(&spec, &profile.hidden),
        "sourceBody": BASE64_STANDARD.encode(source_body),
        "notBefore": progress.run_at,
        "createdAt": minted_at(progress.id.0),
        "scheduleId": spec.schedule,
        "topicName": profile.topic,
        "endpointName": profile.endpoint,
        "callerIP": profile.caller_ip,
    }));
    let draft = |Callback { spec: own, delay }: &Callback, report: &Value| {
        let mut own =
            Spec { secret_body: true, traceparent: spec.traceparent.clone(), ..own.clone() };
        let mut run_at = now + *delay;
        // In the message's own place, so that the next in its queue waits for it.
        if profile.queue.is_some() && progress.due_at.is_none() && delay.is_zero() {
            (own.flow, own.flow_key, run_at) =
                (spec.flow.clone(), spec.flow_key.clone(), progress.run_at);
        }
        Draft::of_checked_spec(own, report.to_string().into(), run_at).child_of(progress)
    };
    let Profile { callback, failure_callback, .. } = profile;
    let mut drafts = Vec::from_iter(callback.iter().map(|callback| draft(callback, &report)));
    report["dlqId"] = dlq_id(progress).into();
    drafts.extend(
        failure_callback
            .iter()
            .filter(|_| progress.phase == State::Dead)
            .map(|callback| draft(callback, &report)),
    );
    drafts
}
