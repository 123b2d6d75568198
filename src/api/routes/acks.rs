//! How a receiver that has answered 202 reports. The URL of its attempt is all the key it needs.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AckCall, JOB_BYTES, OptionalBody, RawBody};
use crate::api::reply::{self, Answer};
use crate::engine::{Heard, Word};
use crate::model::attempt::{RESPONSE_BYTES, Response};
use crate::model::id::JobId;
use crate::model::invalid::shortened;
use crate::model::outcome::ACCEPTED;
use crate::wire::{Nothing, Timestamp};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(report_done))
        .routes(routes!(report_failure))
        .routes(routes!(extend_attempt))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Ack)]
struct AckView {
    #[schema(value_type = String, examples("job_0djb4n8r00007"))]
    job_id: JobId,
    /// The job has been cancelled, so the receiver may stop its work.
    cancelled: bool,
    /// By when the next report must come. Null once the attempt is over.
    #[schema(required)]
    deadline: Option<Timestamp>,
}

/// Report that the work is done
///
/// The job is delivered. A body is the response of which `on_success` is told.
#[utoipa::path(post, path = "/v1/acks/{token}/done", tag = "acks", params(("token" = String, Path)),
    request_body(content = Option<serde_json::Value>, description = "The result, of any type."),
    responses(
        (status = 200, description = "Heard, now or before.", body = AckView),
        (status = 409, description = "The attempt has ended in another way."),
    ))]
async fn report_done(
    call: AckCall,
    given: HeaderMap,
    RawBody(mut body): RawBody<JOB_BYTES>,
) -> Answer {
    let content_type = given.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let headers =
        Vec::from_iter(content_type.map(|value| (CONTENT_TYPE.to_string(), value.to_owned())));
    let is_truncated = body.len() > RESPONSE_BYTES;
    body.truncate(RESPONSE_BYTES);
    hear(call, Word::Done(Response { status: ACCEPTED, headers, body: body.into(), is_truncated }))
        .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"error": "the export ran out of disk"})))]
struct Failure {
    /// Becomes the attempt's `error`, cut to 500 bytes.
    error: Option<String>,
    /// With false, the job dies at once, as `gone`.
    retry: Option<bool>,
}

/// Report that the work has failed
#[utoipa::path(post, path = "/v1/acks/{token}/fail", tag = "acks", params(("token" = String, Path)),
    request_body = Option<Failure>,
    responses(
        (status = 200, description = "Heard, now or before.", body = AckView),
        (status = 409, description = "The attempt has ended in another way."),
    ))]
async fn report_failure(call: AckCall, OptionalBody(failure): OptionalBody<Failure>) -> Answer {
    let error = failure
        .error
        .as_deref()
        .filter(|error| !error.is_empty())
        .unwrap_or("the receiver reported a failure");
    let error = shortened(error).replace('\0', "\u{fffd}");
    hear(call, Word::Fail { error, retry: failure.retry.unwrap_or(true) }).await
}

/// Report that the work goes on
///
/// The deadline is then the job's `ack_within` from now.
#[utoipa::path(post, path = "/v1/acks/{token}/extend", tag = "acks", params(("token" = String, Path)),
    responses(
        (status = 200, description = "Heard, now or before.", body = AckView),
        (status = 409, description = "The attempt has ended in another way."),
    ))]
async fn extend_attempt(call: AckCall, _: OptionalBody<Nothing>) -> Answer {
    hear(call, Word::Extend).await
}

async fn hear(call: AckCall, word: Word) -> Answer {
    let Heard { job, is_cancelled, deadline } = call.engine.hear(&call.token, word).await?;
    reply::ok(AckView { job_id: job, cancelled: is_cancelled, deadline: deadline.map(Timestamp) })
}
