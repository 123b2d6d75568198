//! The four tables in which a job is kept.

use std::time::Duration;

use bytes::Bytes;

use crate::model::attempt::Attempt;
use crate::model::id::{JobId, LaneId, TenantId};
use crate::model::job::{Position, Progress};
use crate::model::placement::Placement;
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::store::sealing::StoredBody;
use crate::store::sql::{columns, table};

/// Unfinished and not on a shelf: the condition of the two indexes by due time.
pub const NEAR: &str = "due_at IS NOT NULL AND shelf IS NULL";

/// Its receiver has answered 202, and is to report: the condition of the two indexes of such jobs.
pub const AWAITS: &str = "phase = 5";

columns!(Position { due_at, id });
columns!(Waiting { position, flow_key });
columns!(WakeUp { due_at, lane, tenant as "tenant_id" });
columns!(Placement { lane, origin, schedule, destination, flow_key, is_adopted, weight });
columns!(Progress {
    id, tenant as "tenant_id", key, placement,
    stage,
    sequence,
    parent,
    created_by,
    changed_by,
    revision, phase, lease, cancelling, claims, attempts,
    attempts_before_replay,
    snoozes,
    run_at, replayed_at, due_at, finished_at, last_status, last_error,
    dead_reason,
});
columns!(Attempt { number, started_at, lateness, duration, status, error, response, ack });

/// As much of a waiting job as a flow's claim must know beforehand.
pub struct Waiting {
    pub position: Position,
    pub flow_key: Option<i64>,
}

/// The narrow, changing part of a job.
pub struct JobRow {
    pub progress: Progress,
    pub key_hash: Option<i64>,
    pub shelf: Option<i64>,
    pub stage_at: Option<Time>,
    pub success: Success,
}
table!(JobRow in "jobs" by (id, tenant_id) { progress, key_hash, shelf, stage_at, success });

/// The attempt that delivered a job. Most jobs have no other, and so need no [`AttemptRow`].
#[derive(Default)]
pub struct Success {
    started_at: Option<Time>,
    lateness: Option<Duration>,
    duration: Option<Duration>,
    pub response: Option<Bytes>,
}
columns!(Success { started_at, lateness, duration, response });

impl Success {
    pub fn new(attempt: Attempt) -> Self {
        Self {
            started_at: Some(attempt.started_at),
            lateness: Some(attempt.lateness),
            duration: Some(attempt.duration),
            response: Some(attempt.response),
        }
    }

    pub fn into_attempt(self, job: &Progress) -> Option<Attempt> {
        Some(Attempt {
            number: job.attempts,
            started_at: self.started_at?,
            lateness: self.lateness?,
            duration: self.duration?,
            status: job.last_status,
            error: job.last_error.clone(),
            response: self.response?,
            ack: None,
        })
    }
}

/// The wide, rarely changing part. It repeats what lists filter by, because PostgreSQL adds to
/// every index of a table when a row changes, and `jobs` changes with every outcome.
pub struct RequestRow {
    job_id: JobId,
    tenant_id: TenantId,
    key_hash: Option<i64>,
    origin: LaneId,
    flow: Option<LaneId>,
    schedule: Option<i64>,
    run_at: Time,
    spec: Bytes,
    body: StoredBody,
}
table!(RequestRow in "requests" by (job_id, tenant_id) {
    job_id, tenant_id, key_hash, origin, flow, schedule, run_at, spec, body,
});

impl RequestRow {
    pub fn new(job: &JobRow, sealed_spec: Bytes, body: StoredBody) -> Self {
        let Progress { id, tenant, placement, run_at, .. } = job.progress;
        Self {
            job_id: id,
            tenant_id: tenant,
            key_hash: job.key_hash,
            origin: placement.origin_lane(),
            flow: placement.flow(),
            schedule: placement.schedule,
            run_at,
            spec: sealed_spec,
            body,
        }
    }
}

/// What a move to another lane changes of a [`RequestRow`].
pub struct PlaceRow {
    pub job_id: JobId,
    pub tenant_id: TenantId,
    pub origin: LaneId,
    pub flow: Option<LaneId>,
}

table!(PlaceRow in "requests" by (job_id, tenant_id) { job_id, tenant_id, origin, flow });

pub struct TagRow {
    pub job_id: JobId,
    pub tag: i64,
    pub tenant_id: TenantId,
}
table!(TagRow in "tags" by (job_id, tag, tenant_id) { job_id, tag, tenant_id });

pub struct AttemptRow {
    pub job_id: JobId,
    pub claim: u32,
    pub tenant_id: TenantId,
    pub attempt: Attempt,
}
table!(AttemptRow in "attempts" by (job_id, claim, tenant_id) { job_id, claim, tenant_id, attempt });
