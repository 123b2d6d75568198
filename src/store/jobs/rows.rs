//! The tables in which a job is kept.
//!
//! Its narrow row is in `queue` while it is unfinished, and in `history` afterwards. Its request, its
//! tags and its failed attempts stay where they were first written.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;

use crate::model::attempt::{Attempt, Ending};
use crate::model::id::{JobId, LaneId, TenantId};
use crate::model::job::Progress;
use crate::model::placement::{Line, Placement, Position};
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::store::sealing::StoredBody;
use crate::store::sql::{Stored, columns, table};

/// What to select for a [`Progress`] from `queue`.
pub static QUEUED: LazyLock<String> = LazyLock::new(|| QueueRow::table().selection::<Progress>());
/// What to select for a [`Progress`] from `history`.
pub static FINISHED: LazyLock<String> =
    LazyLock::new(|| HistoryRow::table().selection::<Progress>());

columns!(Position { at as "line_at", sequence });
columns!(Line { lane, key as "flow_key" });
columns!(WakeUp { due_at, lane, tenant as "tenant_id" });
columns!(Placement { flow, destination, origin, flow_key, schedule, weight, copies });
columns!(Progress {
    id, tenant as "tenant_id", key, placement, position, standing, parent, created_by, changed_by,
    changed_at, revision, claims, attempts, attempts_before_replay, snoozes, run_at, replayed_at,
    last_status, last_error,
});
columns!(Attempt { number, started_at, lateness, duration, status, error, response, ack, sent_to });

pub struct QueueRow {
    progress: Progress,
    lane: LaneId,
    key_hash: Option<i64>,
}

table!(QueueRow in "queue" by (id, tenant_id) without (finished_at, dead_reason) {
    progress, lane, key_hash,
});

impl QueueRow {
    pub fn new(progress: Progress) -> Self {
        Self { lane: progress.placement.lane(), key_hash: progress.key_hash(), progress }
    }
}

pub struct HistoryRow {
    progress: Progress,
    lane: LaneId,
    success: Success,
}

table!(HistoryRow in "history" by (id, tenant_id) without (due_at, lease, sequel) {
    progress, lane, success,
});

impl HistoryRow {
    pub fn new(progress: Progress, success: Option<Attempt>) -> Self {
        let success = success.map(|attempt| Success::new(attempt, &progress)).unwrap_or_default();
        Self { lane: progress.placement.lane(), progress, success }
    }
}

/// A row of PostgreSQL's partition for dead jobs. An upsert must name it, since the partitions of
/// `history` share no key.
pub struct DeadRow {
    pub row: HistoryRow,
}

table!(DeadRow in "dead_history" by (id, tenant_id) without (due_at, lease, sequel) { row });

/// The attempt that delivered a job. Most jobs have no other, and so need no [`AttemptRow`].
#[derive(Default)]
pub struct Success {
    started_at: Option<Time>,
    lateness: Option<Duration>,
    duration: Option<Duration>,
    response: Option<Bytes>,
    sent_to: Option<String>,
}

columns!(Success { started_at, lateness, duration, response, sent_to });

impl Success {
    /// One that is stored later than this after its start gets an [`AttemptRow`]. So the index by
    /// start also finds the jobs that finished in some range.
    pub const LONGEST: Duration = Duration::from_mins(1);

    fn new(attempt: Attempt, job: &Progress) -> Self {
        Self {
            started_at: Some(attempt.started_at),
            lateness: Some(attempt.lateness),
            duration: Some(attempt.duration),
            response: Some(attempt.response),
            // A delivered job's own URL never changes, but a destination's does.
            sent_to: attempt.sent_to.filter(|_| job.placement.destination.is_some()),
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
            sent_to: self.sent_to,
        })
    }
}

/// The wide part, which only a caller changes. It repeats what lists filter by, so that a claim and
/// an outcome touch none of those indexes.
pub struct RequestRow {
    job_id: JobId,
    tenant_id: TenantId,
    key_hash: Option<i64>,
    target: LaneId,
    flow: Option<LaneId>,
    schedule: Option<i64>,
    parent: Option<JobId>,
    run_at: Time,
    spec: Bytes,
    body: StoredBody,
}

table!(RequestRow in "requests" by (job_id, tenant_id) {
    job_id, tenant_id, key_hash, target, flow, schedule, parent, run_at, spec, body,
});

impl RequestRow {
    pub fn new(job: &Progress, sealed_spec: Bytes, body: StoredBody) -> Self {
        Self {
            job_id: job.id,
            tenant_id: job.tenant,
            key_hash: job.key_hash(),
            target: job.placement.target(),
            flow: job.placement.flow,
            schedule: job.placement.schedule,
            parent: job.parent,
            run_at: job.run_at,
            spec: sealed_spec,
            body,
        }
    }
}

pub struct TagRow {
    pub job_id: JobId,
    pub tag: i64,
    pub tenant_id: TenantId,
}

table!(TagRow in "tags" by (job_id, tag, tenant_id) { job_id, tag, tenant_id });

/// It repeats what the job named at the time, by which the log of attempts filters.
pub struct AttemptRow {
    job_id: JobId,
    claim: u32,
    pub tenant_id: TenantId,
    ending: Ending,
    flow: Option<LaneId>,
    destination: Option<i64>,
    origin: Option<LaneId>,
    schedule: Option<i64>,
    pub attempt: Attempt,
}

table!(AttemptRow in "attempts" by (job_id, claim, tenant_id) {
    job_id, claim, tenant_id, ending, flow, destination, origin, schedule, attempt,
});

impl AttemptRow {
    pub fn new(job: &Progress, claim: u32, ending: Ending, attempt: Attempt) -> Self {
        let Placement { flow, destination, origin, schedule, .. } = job.placement;
        Self {
            job_id: job.id,
            claim,
            tenant_id: job.tenant,
            ending,
            flow,
            destination,
            origin,
            schedule,
            attempt,
        }
    }
}
