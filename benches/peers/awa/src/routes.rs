//! duehook's routes for creating, replacing and cancelling jobs.

use std::sync::Arc;

use awa::{InsertOpts, InsertParams};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::routing::{post, put};
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::QUEUE;
use crate::webhook::Webhook;
use crate::writer::Writer;

pub fn router(writer: Writer) -> Router {
    Router::new()
        .route("/v1/jobs", post(create))
        .route("/v1/jobs/batch", post(create_batch))
        .route("/v1/expiries/{key}", put(replace).delete(cancel))
        .layer(DefaultBodyLimit::max(64 << 20))
        .with_state(Arc::new(writer))
}

type Shared = State<Arc<Writer>>;
type Failure = (StatusCode, String);
type Answer<T> = Result<(StatusCode, Json<T>), Failure>;

#[derive(Deserialize)]
struct Job {
    url: String,
    run_at: DateTime<Utc>,
    json: Box<RawValue>,
}

#[derive(Serialize)]
struct Stored {
    id: Uuid,
}

#[derive(Serialize, Deserialize)]
struct Batch<T> {
    jobs: Vec<T>,
}

async fn create(writer: Shared, Json(job): Json<Job>) -> Answer<Stored> {
    let (stored, job) = prepare(job)?;
    writer.create(job).await.map_err(failed)?;
    Ok((StatusCode::CREATED, Json(stored)))
}

async fn create_batch(writer: Shared, Json(batch): Json<Batch<Job>>) -> Answer<Batch<Stored>> {
    let prepared: Result<(Vec<_>, Vec<_>), _> = batch.jobs.into_iter().map(prepare).collect();
    let (stored, jobs) = prepared?;
    writer.create_batch(&jobs).await.map_err(failed)?;
    Ok((StatusCode::CREATED, Json(Batch { jobs: stored })))
}

async fn replace(writer: Shared, key: Path<String>, Json(job): Json<Job>) -> Answer<Stored> {
    let (stored, job) = prepare(job)?;
    writer.set(&key, Some(job)).await.map_err(failed)?;
    Ok((StatusCode::OK, Json(stored)))
}

async fn cancel(writer: Shared, key: Path<String>) -> Result<&'static str, Failure> {
    writer.set(&key, None).await.map_err(failed)?;
    Ok("{}")
}

fn prepare(Job { url, run_at, json }: Job) -> Result<(Stored, InsertParams), Failure> {
    let id = Uuid::new_v4();
    let options = InsertOpts {
        queue: QUEUE.to_owned(),
        max_attempts: 8,
        // A job with a time waits to be promoted, even if that time has passed.
        run_at: (run_at > Utc::now()).then_some(run_at),
        ..InsertOpts::default()
    };
    let webhook = Webhook { id, url, body: json.get().to_owned() };
    let job = awa::model::insert::params_with(&webhook, options).map_err(failed)?;
    Ok((Stored { id }, job))
}

fn failed(error: impl ToString) -> Failure {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
