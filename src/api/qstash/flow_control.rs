//! Flow-control keys, which are flows whose limits come with each message unless they are pinned.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::flows::{self, FLOW_PREFIX, PIN_PREFIX};
use super::options::{limit, period_seconds, switch};
use super::{invalid, native_name, not_found};
use crate::api::extract::{Call, Read, Segment, Segments, Write};
use crate::api::problem::Problem;
use crate::api::reply::{self, Answer};
use crate::engine::{Records, if_any};
use crate::model::flow::Flow;
use crate::model::job::State;
use crate::model::precondition::Precondition;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    parallelism: Option<String>,
    rate: Option<String>,
    period: Option<String>,
}

pub async fn get(call: Call<Read>, Segment(key): Segment<String>) -> Answer {
    let found = if_any(call.records().flow(&format!("{FLOW_PREFIX}{key}")).await)?;
    let (flow, load) = found.ok_or_else(|| not_found("flow-control key"))?;
    let pins = call
        .records()
        .flows_named(&[&format!("{PIN_PREFIX}{key}")])
        .await?
        .pop()
        .unwrap_or_default();
    let (period, now) = (period_of(&flow), call.engine.now());
    let (end, count) = load.window.unzip();
    reply::ok(json!({
        "flowControlKey": key,
        "waitListSize": load.backlog,
        "parallelismMax": flow.concurrency.unwrap_or(0),
        "parallelismCount": load.in_flight,
        "rateMax": flow.burst.unwrap_or(0),
        "rateCount": count.unwrap_or(0),
        "ratePeriod": period,
        "ratePeriodStart": end.map_or(now, |end| end - Duration::from_secs(period.into())).unix_seconds(),
        "isPaused": flow.paused,
        "isPinnedParallelism": pins.concurrency.is_some(),
        "isPinnedRate": pins.burst.is_some(),
    }))
}

pub async fn global(call: Call<Read>) -> Answer {
    let counts = call.records().stats(Duration::ZERO).await?.counts;
    let running =
        counts.iter().find(|(state, _)| *state == State::Running).map_or(0, |(_, count)| *count);
    reply::ok(json!({ "parallelismMax": call.tenant().max_in_flight, "parallelismCount": running }))
}

pub async fn act(
    call: Call<Write, Limits>,
    Segments(key, action): Segments<String, String>,
) -> Answer {
    let (engine, tenant) = (&call.engine, call.tenant().id);
    let (name, pins) =
        (String::from(native_name(FLOW_PREFIX, &key)?), format!("{PIN_PREFIX}{key}"));
    let Limits { parallelism, rate, period } = &call.query;
    match action.as_str() {
        "pause" | "resume" => {
            flows::update(engine, tenant, &name, |old| {
                Ok(Flow { paused: action == "pause", ..old.unwrap_or_default() })
            })
            .await?;
        }
        "resetRate" => {
            await_owed_starts(&call.records(), &name).await?;
            if_any(engine.refill_flow(tenant, &name).await)?;
        }
        "pin" => {
            let (parallelism, rate) =
                (read("parallelism", parallelism, limit)?, read("rate", rate, limit)?);
            let period = read("period", period, period_seconds)?;
            let current = call.records().flows_named(&[&name]).await?.pop().unwrap_or_default();
            let rate = rate.or(current.burst.filter(|_| period.is_some()));
            if parallelism.or(rate).is_none() {
                return Err(invalid("give a parallelism or a rate to pin"));
            }
            let new = flows::with_rate(
                Flow { concurrency: parallelism, ..Flow::default() },
                rate,
                period.unwrap_or(period_of(&current)),
            );
            for name in [&pins, &name] {
                flows::update(engine, tenant, name, |old| {
                    Ok(flows::pinned(old.unwrap_or_default(), &new))
                })
                .await?;
            }
        }
        "unpin" => {
            let is_named = |name, given| {
                read(name, given, |text| switch(text.to_owned()).map_err(str::to_owned))
            };
            let (parallelism, rate) = (
                is_named("parallelism", parallelism)? == Some(true),
                is_named("rate", rate)? == Some(true),
            );
            let mut left = call.records().flows_named(&[&pins]).await?.pop().unwrap_or_default();
            left.concurrency.take_if(|_| parallelism);
            let left = if rate { flows::with_rate(left, None, 1) } else { left };
            match left.concurrency.or(left.burst) {
                Some(_) => flows::update(engine, tenant, &pins, |_| Ok(left.clone())).await?,
                None => {
                    if_any(engine.delete_flow(tenant, &pins, Precondition::default()).await)?;
                }
            }
        }
        _ => return Err(Problem::unknown_route()),
    }
    reply::ok(json!({}))
}

/// Messages that the old period has room for should count against it, so they get a moment to start.
async fn await_owed_starts(records: &Records, name: &str) -> Result<(), Problem> {
    for _ in 0..10 {
        let Some((flow, load)) = if_any(records.flow(name).await)? else { break };
        let started = load.window.map_or(0, |(_, count)| count);
        if flow.paused || load.backlog == 0 || flow.burst.is_none_or(|most| started >= most.into())
        {
            break;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

fn read<T>(
    name: &str,
    given: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, Problem> {
    given.as_deref().map(parse).transpose().map_err(|why| invalid(format_args!("{name} {why}")))
}

/// In seconds.
fn period_of(flow: &Flow) -> u32 {
    flow.burst
        .zip(flow.rate_per_second)
        .map_or(1, |(starts, rate)| (f64::from(starts) / rate).round().max(1.0) as u32)
}
