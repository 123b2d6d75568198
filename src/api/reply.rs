//! Successful answers.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::problem::Problem;

/// What every handler returns.
pub type Answer = Result<Response, Problem>;

/// Room for a typical job, so that the buffer seldom grows.
const TYPICAL_BYTES: usize = 1024;

/// Serialises at once, so that `value` may borrow from the handler's locals.
pub fn json(status: StatusCode, value: impl Serialize) -> Answer {
    let mut body = Vec::with_capacity(TYPICAL_BYTES);
    serde_json::to_writer(&mut body, &value).map_err(Problem::internal)?;
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

pub fn ok(value: impl Serialize) -> Answer {
    json(StatusCode::OK, value)
}

/// 201 if the write made something new, else 200.
pub fn upserted(created: bool, value: impl Serialize) -> Answer {
    json(if created { StatusCode::CREATED } else { StatusCode::OK }, value)
}

/// For a dry run: 204 if the write would change nothing.
pub fn preview(is_new: bool, is_same: bool, value: impl Serialize) -> Answer {
    if is_same { no_content() } else { upserted(is_new, value) }
}

/// An answer that holds a secret, which no cache may keep.
pub fn secret(status: StatusCode, value: impl Serialize) -> Answer {
    Ok(([(CACHE_CONTROL, "no-store")], json(status, value)?).into_response())
}

/// Adds the `ETag` that `If-Match` compares.
pub fn tagged(tag: String, answer: Answer) -> Answer {
    let mut response = answer?;
    response
        .headers_mut()
        .insert(ETAG, format!("\"{tag}\"").try_into().map_err(Problem::internal)?);
    Ok(response)
}

pub fn no_content() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}
