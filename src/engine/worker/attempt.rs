//! One attempt: send, judge the reply, and hand the outcome to the recorder.

use std::sync::Arc;

use tracing::Instrument;

use super::context::Context;
use super::events::Slots;
use super::lanes::Sample;
use super::leases::Lease;
use super::recorder::Entry;
use crate::delivery::{Kept, Parcel, Signer};
use crate::engine::Engine;
use crate::engine::queue::{Audience, Report, without_sending};
use crate::engine::rules::gate::Taker;
use crate::engine::tasks::survive;
use crate::model::attempt::Attempt;
use crate::model::id::LaneId;
use crate::model::job::Job;
use crate::model::outcome::Outcome;
use crate::model::spec::Spec;
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::store::Presence;

pub struct Claimed {
    pub job: Job,
    /// The lane whose slots it takes.
    pub lane: LaneId,
    pub lease: Arc<Lease>,
    pub audience: Audience,
    /// Its flow may be waiting for it to end.
    pub is_awaited: bool,
    /// Of the nodes that take requests. It is read only for a job with `outage_grace`.
    pub api: Option<Presence>,
}

pub async fn run(context: Arc<Context>, claimed: Box<Claimed>, signer: Arc<Signer>) {
    let job = &claimed.job.progress;
    let slots = Slots {
        worker: context.worker.clone(),
        lane: claimed.lane,
        count: job.placement.weight,
        sample: None,
    };
    let number = job.attempts + 1;
    let span = tracing::info_span!("attempt", job_id = %job.id, tenant_id = %job.tenant, number);
    // Boxed when it starts, so that a claim's many tasks are small while they wait to run.
    let attempt = Box::pin(make(&context, claimed, &signer, slots));
    if survive(attempt.instrument(span)).await.is_none() {
        tracing::error!("an attempt panicked; its job resumes when its lease has run out");
        context.engine.metrics().task_restarted();
    }
}

async fn make(context: &Context, claimed: Box<Claimed>, signer: &Signer, mut slots: Slots) {
    let Claimed { job, lane, lease, audience, is_awaited, api } = *claimed;
    let engine = &context.engine;
    let (spec, started) =
        (job.whole_spec(), engine.store().now().max(job.progress.due_at().unwrap_or_default()));
    let (outcome, kept) = match without_sending(&job, &spec, Taker::Worker, api, started) {
        Some(verdict) => (job.progress.unsent(verdict), None),
        None => send(engine, (&job, &spec), signer, &lease, started).await,
    };
    engine.observe(&job, &outcome);
    slots.sample = outcome.attempt.as_ref().map(|attempt| sample_of(attempt, &spec));
    let now = engine.store().now();
    // A job that only seems to run would refuse an extension.
    let is_urgent = is_awaited || outcome.attempt.is_none();
    let tenant = job.progress.tenant;
    let then_wake = is_urgent.then_some(WakeUp { due_at: now, lane, tenant });
    let (response, room) = kept.map(|Kept { response, room }| (response, room)).unzip();
    let report = Report::new(job, outcome, response.as_ref(), audience, now);
    let entry = Entry { report, tenant, _lease: lease, then_wake, _room: room.flatten() };
    context.recorder.record(entry, slots).await;
}

fn sample_of(attempt: &Attempt, spec: &Spec) -> Sample {
    Sample {
        started_at: attempt.started_at,
        duration: attempt.duration,
        timeout: spec.timeout,
        is_overloaded: attempt.status.is_none_or(|status| status == 429 || status >= 500),
    }
}

async fn send(
    engine: &Engine,
    (job, spec): (&Job, &Spec),
    signer: &Signer,
    lease: &Lease,
    started: Time,
) -> (Outcome, Option<Kept>) {
    let progress = &job.progress;
    let span = engine.traces().start_attempt(spec);
    let traceparent = span.as_ref().map(|span| span.traceparent());
    let parcel = Parcel { traceparent, ..engine.parcel(job, spec, started) };
    let request = std::pin::pin!(engine.0.parts.courier.exchange(parcel, signer));
    let answer = engine.0.tasks.out_of_time.run_until_cancelled(lease.while_held(request)).await;
    let now = engine.store().now();
    let (outcome, kept) = match answer.flatten() {
        Some((reply, kept)) => {
            (progress.judge(spec, reply, (started, now), rand::random_range(-1.0..=1.0)), kept)
        }
        None => (progress.interrupted(started, now), None),
    };
    span.into_iter().for_each(|span| engine.traces().end_attempt(span, progress, spec, &outcome));
    (outcome, kept)
}
