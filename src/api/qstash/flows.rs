//! The flows behind queues and flow-control keys, which come into being at their first use.

use crate::engine::{Engine, Error, PutTerms};
use crate::model::flow::{Flow, KeyRules};
use crate::model::id::TenantId;
use crate::model::precondition::Precondition;
use crate::model::qstash::{FlowControl, Profile};
use crate::model::refusal::Refusal;

pub const QUEUE_PREFIX: &str = "qstash-queue:";
pub const FLOW_PREFIX: &str = "qstash-flow:";
/// A flow that no job names, and that holds the limits which are pinned on a flow-control key.
pub const PIN_PREFIX: &str = "qstash-pin:";
/// How often a change is tried again when another has come between its read and its write.
pub const TRIES: usize = 20;

/// Stores what `change` makes of the flow, unless that is what is there.
pub async fn update(
    engine: &Engine,
    tenant: TenantId,
    name: &str,
    change: impl Fn(Option<Flow>) -> Result<Flow, Refusal>,
) -> Result<(), Error> {
    let mut tries = 0;
    loop {
        let old = engine.records(tenant).flows_named(&[name]).await?.pop();
        let new = Flow { name: name.to_owned(), ..change(old.clone())? };
        if old.as_ref() == Some(&new) {
            return Ok(());
        }
        let precondition = Precondition::unchanged(old.map(|old| old.revision));
        let terms = PutTerms { paused: Some(new.paused), precondition, ..PutTerms::default() };
        match engine.put_flow(tenant, new, terms).await {
            Err(Error::Refused(Refusal::PreconditionFailed(_))) if tries < TRIES => tries += 1,
            stored => return stored.map(drop),
        }
    }
}

pub fn queue(parallelism: u32, old: Option<Flow>) -> Flow {
    let keys = KeyRules { ordered: parallelism == 1, ..KeyRules::default() };
    Flow { concurrency: Some(parallelism), keys, ..old.unwrap_or_default() }
}

/// `rate` starts in each period.
pub fn with_rate(flow: Flow, rate: Option<u32>, period_seconds: u32) -> Flow {
    let rate_per_second = rate.map(|rate| f64::from(rate) / f64::from(period_seconds));
    Flow { rate_per_second, burst: rate, is_windowed: rate.is_some(), ..flow }
}

/// The limits of `flow`, but for those that `pins` has.
pub fn pinned(flow: Flow, pins: &Flow) -> Flow {
    let Flow { rate_per_second, burst, is_windowed, .. } =
        *(if pins.burst.is_some() { pins } else { &flow });
    Flow {
        concurrency: pins.concurrency.or(flow.concurrency),
        rate_per_second,
        burst,
        is_windowed,
        ..flow
    }
}

/// Makes the flow that a message names, and gives it the limits that the message brings.
pub async fn prepare(engine: &Engine, tenant: TenantId, profile: &Profile) -> Result<(), Error> {
    if let Some(name) = &profile.queue {
        return update(engine, tenant, &format!("{QUEUE_PREFIX}{name}"), |old| {
            Ok(old.unwrap_or_else(|| queue(1, None)))
        })
        .await;
    }
    let Some(FlowControl { key, parallelism, rate, period_seconds }) = &profile.flow_control else {
        return Ok(());
    };
    let pins = engine
        .records(tenant)
        .flows_named(&[&format!("{PIN_PREFIX}{key}")])
        .await?
        .pop()
        .unwrap_or_default();
    let limited = |old: Option<Flow>| {
        Ok(match old {
            Some(old) if parallelism.or(*rate).is_none() => old,
            old => pinned(
                with_rate(
                    Flow { concurrency: *parallelism, ..old.unwrap_or_default() },
                    *rate,
                    *period_seconds,
                ),
                &pins,
            ),
        })
    };
    update(engine, tenant, &format!("{FLOW_PREFIX}{key}"), limited).await
}
