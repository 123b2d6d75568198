//! An outcome on its way to the store, with all that must be stored in the same transaction.

use std::sync::Arc;

use crate::engine::Engine;
use crate::model::attempt::{Ending, Response};
use crate::model::draft::Draft;
use crate::model::id::LaneId;
use crate::model::job::{Job, Progress};
use crate::model::outcome::{Outcome, Verdict};
use crate::model::time::Time;
use crate::telemetry::AttemptOutcome;
use crate::wire::notices;

const LIGHT_SLOTS: usize = 2;

#[derive(Clone, Debug)]
pub struct Report {
    pub outcome: Outcome,
    /// The flow that has let the job through.
    pub flow: Option<LaneId>,
    /// They are stored unless a cancel has overtaken the outcome.
    pub notices: Vec<Draft>,
    /// The job, if it is to be copied for each member of its group.
    pub original: Option<Arc<Job>>,
    /// Set if a failure of the job could raise an alert.
    pub subjects: Option<Box<Subjects>>,
    /// The job as it was claimed, if a request has delivered it. Its row then need not be read again.
    pub delivered: Option<Arc<Progress>>,
}

/// The names by which an alert would tell of a job.
#[derive(Clone, Debug)]
pub struct Subjects {
    pub origin: String,
    pub flow_key: Option<String>,
    pub schedule: Option<String>,
}

/// Who must learn of a job's outcome.
#[derive(Clone, Copy, Default)]
pub struct Audience {
    pub flow: Option<LaneId>,
    pub has_alerts: bool,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            flow: None,
            notices: Vec::new(),
            original: None,
            subjects: None,
            delivered: None,
        }
    }
}

impl Report {
    pub fn new(
        job: Job,
        mut outcome: Outcome,
        response: Option<&Response>,
        audience: Audience,
        now: Time,
    ) -> Self {
        if job.members().is_some()
            && outcome.verdict == Verdict::Delivered
            && outcome.attempt.is_none()
        {
            return Self { original: Some(Arc::new(job)), ..outcome.into() };
        }
        // A report keeps the origin of its 202, although the destination may have moved since.
        let sent_to = outcome.attempt.as_ref().and_then(|attempt| attempt.sent_to.clone());
        let origin = sent_to.unwrap_or_else(|| job.whole_spec().origin());
        if let Some(attempt) = &mut outcome.attempt {
            attempt.sent_to = Some(origin.clone());
        }
        let may_alert = audience.has_alerts && !job.spec.is_alert && !job.spec.is_test;
        let subjects = may_alert.then(|| {
            let (flow_key, schedule) = (job.spec.flow_key.clone(), job.spec.schedule.clone());
            Box::new(Subjects { origin, flow_key, schedule })
        });
        let is_delivered = outcome.verdict == Verdict::Delivered && outcome.lease.is_some();
        let delivered = is_delivered.then(|| Arc::new(job.progress.clone()));
        let notices = notices(job, &outcome, response, now);
        Self { flow: audience.flow, notices, subjects, delivered, ..outcome.into() }
    }

    /// Whether it makes so many jobs, or such large ones, that it is stored in its tenant's turn.
    pub fn is_heavy(&self) -> bool {
        self.weight() > LIGHT_SLOTS
    }

    /// The slots that the jobs which it makes would take.
    pub fn weight(&self) -> usize {
        let copies = self
            .original
            .iter()
            .map(|job| job.members().map_or(0, <[_]>::len) * job.progress.placement.weight);
        copies.chain(self.notices.iter().map(Draft::weight)).sum()
    }
}

impl Engine {
    /// Counts and logs an outcome.
    pub(in crate::engine) fn observe(&self, job: &Job, outcome: &Outcome) {
        let (id, tenant) = (job.progress.id, job.progress.tenant);
        let kind = match outcome.verdict.ending() {
            Ending::Delivered => AttemptOutcome::Delivered,
            Ending::Failed => AttemptOutcome::Failed,
            Ending::Snoozed => AttemptOutcome::Snoozed,
            Ending::Interrupted => AttemptOutcome::Interrupted,
            Ending::Awaiting => return,
        };
        if let Some(attempt) = &outcome.attempt {
            self.metrics().attempt(kind, attempt.lateness, attempt.duration);
            let (number, status, error) =
                (attempt.number, attempt.status, attempt.error.as_deref());
            tracing::debug!(job_id = %id, tenant_id = %tenant, number, status, error, "attempt ended");
        }
        if outcome.verdict == Verdict::Unreadable {
            tracing::error!(job_id = %id, tenant_id = %tenant, "a job cannot be read, and is set aside");
        }
        if let Verdict::Dead(reason) = outcome.verdict {
            self.metrics().died(reason);
            tracing::debug!(job_id = %id, tenant_id = %tenant, ?reason, "job is dead");
        }
        self.0.failure_log.note(job, outcome);
    }
}
