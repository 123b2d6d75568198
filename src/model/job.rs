//! A job, and where it stands.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::destination::Destination;
use super::flow::Hold;
use super::id::{JobId, KeyId, LeaseId, TenantId, key_hash};
use super::placement::{Placement, Stage};
use super::spec::Spec;
use super::time::Time;

/// A stored job.
#[derive(Clone, Debug)]
pub struct Job {
    pub progress: Progress,
    pub spec: Spec,
    /// `None` where the payload was not loaded, as in lists.
    pub body: Option<Bytes>,
    /// What `spec.to` names, unless that has been deleted.
    pub destination: Option<Arc<Destination>>,
    /// Why it is due and has not started. Only a caller's read works it out.
    pub held_by: Option<Hold>,
}

impl Job {
    pub fn new(progress: Progress, spec: Spec, body: Option<Bytes>) -> Self {
        Self { progress, spec, body, destination: None, held_by: None }
    }

    /// Its spec with all that its destination adds.
    pub fn whole_spec(&self) -> Cow<'_, Spec> {
        self.spec.through(self.destination.as_deref())
    }

    /// Where it should wait, as its spec and its destination now are.
    pub fn proper_placement(&self) -> Placement {
        Placement::new(self.progress.tenant, &self.whole_spec(), self.progress.placement.weight)
    }

    /// The destinations for which it makes copies, if it goes to a group.
    pub fn members(&self) -> Option<&[String]> {
        self.destination.as_ref()?.members()
    }

    /// Whether its request, or its destination, cannot be read.
    pub fn is_unreadable(&self) -> bool {
        self.spec.is_damaged() || self.destination.as_deref().is_some_and(Destination::is_damaged)
    }
}

/// What became of a draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accepted {
    pub id: JobId,
    pub run_at: Time,
    pub result: Acceptance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Acceptance {
    Created,
    Replaced,
    Skipped,
}

/// The narrow, changing part of a job. Only [`super::lifecycle`] moves it between states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub id: JobId,
    pub tenant: TenantId,
    pub key: Option<String>,
    pub placement: Placement,
    /// Set while it is in a flow's twin lane and has a part to play there.
    pub stage: Option<Stage>,
    /// Orders the jobs of a key that have the same `run_at`.
    pub sequence: Option<i64>,
    /// The job to a group of which this is a copy, or the one of which it tells.
    pub parent: Option<JobId>,
    pub created_by: Option<KeyId>,
    pub changed_by: Option<KeyId>,
    /// Changes with each write other than a claim.
    pub revision: u32,
    /// `Running` only while it awaits a report: a claim sets just `lease`, which no index holds.
    pub phase: State,
    /// Set while a worker has the job.
    pub lease: Option<LeaseId>,
    /// A cancel came during the attempt that is running.
    pub cancelling: bool,
    /// How often the job was claimed. It is never reset, so it fences a stale worker's outcome.
    pub claims: u32,
    /// Attempts that ended with an answer or an error, over all replays.
    pub attempts: u32,
    pub attempts_before_replay: u32,
    pub snoozes: u32,
    pub run_at: Time,
    pub replayed_at: Option<Time>,
    /// When the next attempt or the awaited report is due, or the running attempt was. `None` once
    /// the job is over.
    pub due_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub last_status: Option<u16>,
    pub last_error: Option<String>,
    pub dead_reason: Option<DeadReason>,
}

impl Progress {
    pub fn state(&self) -> State {
        if self.lease.is_some() { State::Running } else { self.phase }
    }

    /// When an attempt will start next, if one is waiting to.
    pub fn next_attempt_at(&self) -> Option<Time> {
        self.due_at.filter(|_| self.state() != State::Running)
    }

    /// By when its receiver must report, if it has answered 202.
    pub fn ack_deadline(&self) -> Option<Time> {
        self.due_at.filter(|_| self.phase == State::Running)
    }

    /// A revision only has to differ from the last few, so it may start over.
    pub fn next_revision(&self) -> u32 {
        (self.revision + 1) % (1 << 31)
    }

    /// What `If-Match` compares. It has the id, since a key passes from job to job.
    pub fn entity_tag(&self) -> String {
        format!("{}.{}", self.id, self.revision)
    }

    /// Whether the job has attempts ahead of it. Only such a job holds its key.
    pub fn is_live(&self) -> bool {
        self.due_at.is_some() && !self.cancelling
    }

    pub fn key_hash(&self) -> Option<i64> {
        self.key.as_deref().map(|key| key_hash(self.tenant, key))
    }

    pub fn position(&self) -> Position {
        Position { due_at: self.due_at.unwrap_or_default(), id: self.id }
    }
}

/// A place in the order in which a lane's jobs start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub due_at: Time,
    pub id: JobId,
}

impl Position {
    pub const START: Self = Self::first_at(Time::EPOCH);

    /// Before every job that is due at `due_at`.
    pub const fn first_at(due_at: Time) -> Self {
        Self { due_at, id: JobId(0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Scheduled,
    Running,
    Retrying,
    Delivered,
    Dead,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Scheduled,
        Self::Running,
        Self::Retrying,
        Self::Delivered,
        Self::Dead,
        Self::Cancelled,
    ];

    pub const UNFINISHED: [Self; 3] = [Self::Scheduled, Self::Running, Self::Retrying];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::Running => "running",
            Self::Retrying => "retrying",
            Self::Delivered => "delivered",
            Self::Dead => "dead",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeadReason {
    AttemptsExhausted,
    Gone,
    TooLate,
    AddressBlocked,
}

impl DeadReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::AttemptsExhausted => "attempts_exhausted",
            Self::Gone => "gone",
            Self::TooLate => "too_late",
            Self::AddressBlocked => "address_blocked",
        }
    }
}

/// How a caller names one job.
#[derive(Clone, Debug)]
pub enum JobRef {
    Id(JobId),
    /// The job that holds the key, or else the latest one that had it.
    Key(String),
}

/// Lets a caller repeat a write safely: the `Idempotency-Key` and a digest of the request.
#[derive(Clone, Debug)]
pub struct Idempotency {
    pub key: String,
    pub fingerprint: [u8; 32],
    pub kept_for: Duration,
}

impl Idempotency {
    pub fn new(key: String, fingerprint: [u8; 32]) -> Self {
        Self { key, fingerprint, kept_for: Duration::from_hours(24) }
    }
}
