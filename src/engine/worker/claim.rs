//! One claim: asks the store for what some lanes have due, and starts an attempt for each job.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt;
use super::context::Context;
use super::events::Event;
use super::lanes::ClaimKind;
use super::leases::LEASE;
use crate::delivery::Signer;
use crate::engine::queue::{Audience, Claim, LaneClaim};
use crate::engine::rules::claim::{Remainder, Want};
use crate::engine::tasks::survive;
use crate::engine::{Engine, logged};
use crate::model::id::TenantId;
use crate::store::{API, Access};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// The next claim's tasks would otherwise queue behind all of this one's attempts, and leave the
/// store idle until those had ended.
const STARTED_AT_ONCE: usize = 8;

/// Each with whether its tenant has alerts.
type Signers = HashMap<TenantId, (Arc<Signer>, bool)>;

pub async fn run(context: Arc<Context>, kind: ClaimKind, wants: Vec<Want>) {
    if survive(claim(&context, wants)).await.is_none() {
        context.engine.fail("a claim panicked, and its slots are lost: report this fault");
    }
    context.worker.send(Event::ClaimEnded(kind));
}

async fn claim(context: &Arc<Context>, wants: Vec<Want>) {
    let (engine, asked) = (&context.engine, Instant::now());
    let claim = logged("a claim", engine.claim(wants.clone(), LEASE).await);
    let Claim { lanes, gated, tenants, newly_damaged } =
        claim.unwrap_or_else(|| Claim { lanes: later(engine, wants), ..Claim::default() });
    for tenant in newly_damaged {
        let own = engine.clone();
        engine.until_stopped(async move {
            logged("setting a tenant aside", own.review_secrets(tenant).await);
        });
    }
    let mut signers = Signers::new();
    for (tenant, keyring) in tenants {
        context.worker.send(Event::TenantLimit(tenant.id, tenant.max_in_flight as usize));
        let signer = Signer::new(tenant.id, &keyring, engine.store().now());
        signers.insert(tenant.id, (Arc::new(signer), tenant.has_alerts));
    }
    start_attempts(context, lanes, &signers, asked).await;

    // These take a transaction, for which the open lanes have not had to wait.
    if !gated.is_empty() {
        let (wants, asked) = (Vec::from_iter(gated.iter().map(|(want, _)| *want)), Instant::now());
        let lanes = logged("a claim through gates", engine.claim_gated(gated, LEASE).await);
        start_attempts(context, lanes.unwrap_or_else(|| later(engine, wants)), &signers, asked)
            .await;
    }
}

fn later(engine: &Engine, wants: Vec<Want>) -> Vec<LaneClaim> {
    let retry_at = engine.store().now() + PAUSE_AFTER_FAILURE;
    wants
        .into_iter()
        .map(|want| LaneClaim::empty(want, Remainder::NotBefore(retry_at, want.from)))
        .collect()
}

async fn start_attempts(
    context: &Arc<Context>,
    lanes: Vec<LaneClaim>,
    signers: &Signers,
    asked: Instant,
) {
    let latest =
        lanes.iter().flat_map(|lane| &lane.jobs).filter_map(|job| job.progress.due_at()).max();
    let is_safe = match latest {
        Some(due_at) => {
            logged("a sync", context.engine.store().sync_jobs_due_by(due_at).await).is_some()
        }
        None => true,
    };
    let mut api = None;
    if lanes.iter().flat_map(|lane| &lane.jobs).any(|job| job.spec.outage_grace.is_some()) {
        let read = context
            .engine
            .store()
            .run(Access::WorkerRead, |db| async move { db.presence(API).await });
        api = logged("looking for an outage", read.await).flatten();
    }
    for claim in lanes {
        for &destination in &claim.to_ring {
            context.engine.ring_for_callers(claim.want.tenant, destination);
        }
        // Jobs that are not started resume when their lease has run out.
        let signer = signers.get(&claim.want.tenant).filter(|_| is_safe);
        let (lane, slots) = (claim.want.lane, signer.map_or(0, |_| claim.slots()));
        let has_concurrency = claim.concurrency.is_some();
        context.worker.send(Event::Claimed {
            lane,
            slots,
            remainder: claim.remainder,
            has_concurrency,
        });
        for (job, number) in claim.jobs.into_iter().zip(1..) {
            if number % STARTED_AT_ONCE == 0 {
                tokio::task::yield_now().await;
            }
            if let Some((&(ref signer, has_alerts), id)) = signer.zip(job.progress.lease()) {
                let (lease, is_awaited) = (context.leases.get(id, asked), claim.is_awaited);
                let audience = Audience { flow: claim.flow, has_alerts };
                let claimed = attempt::Claimed { job, lane, lease, audience, is_awaited, api };
                tokio::spawn(attempt::run(context.clone(), Box::new(claimed), signer.clone()));
            }
        }
    }
}
