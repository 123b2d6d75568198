//! A flow as callers give it, and as they see it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::flow::{Breaker, Flow, FlowLoad, KeyRules, OnDead};
use crate::model::http_url::Origin;
use crate::model::id::JobId;
use crate::model::invalid::{At, Invalid};
use crate::model::number::Number;
use crate::wire::{DurationText, Echo, Object, Span, Timestamp};

const DEFAULT_FAILURES: u32 = 20;
const DEFAULT_PROBE: Duration = Duration::from_secs(30);

/// Limits that hold across all nodes. One that is left out is lifted.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"rate_per_second": 10, "concurrency": 2})))]
pub struct NewFlow {
    /// How many attempts may start each second.
    #[schema(value_type = Option<f64>, minimum = 0.00001, maximum = 1000000)]
    rate_per_second: Option<Number>,
    /// With a rate: how many starts the flow may save up while it is idle. 1 by default.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    burst: Option<Number>,
    /// How many attempts may be in flight.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    concurrency: Option<Number>,
    #[schema(value_type = Option<NewKeyLimits>)]
    per_key: Option<Object<NewKeyLimits>>,
    /// The jobs of one `flow_key` run one at a time, by `run_at` and then by acceptance.
    ordered: Option<bool>,
    on_dead: Option<OnDead>,
    #[schema(value_type = Option<NewBreaker>)]
    breaker: Option<Object<NewBreaker>>,
    /// Left out, it stays as it is.
    pub paused: Option<bool>,
    /// The flow then also governs every job for this origin that names no flow, stored ones too.
    origin: Option<Origin>,
    #[serde(default, rename = "name")]
    #[schema(ignore, value_type = String)]
    _name: Echo,
    #[serde(default, rename = "backlog")]
    #[schema(ignore, value_type = String)]
    _backlog: Echo,
    #[serde(default, rename = "in_flight")]
    #[schema(ignore, value_type = String)]
    _in_flight: Echo,
    #[serde(default, rename = "blocked_by")]
    #[schema(ignore, value_type = String)]
    _blocked_by: Echo,
    #[serde(default, rename = "breaker_state")]
    #[schema(ignore, value_type = String)]
    _breaker_state: Echo,
}

/// Limits for each `flow_key` apart, within the flow's own.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewKeyLimits {
    #[schema(value_type = Option<f64>, minimum = 0.00001, maximum = 1000000)]
    rate_per_second: Option<Number>,
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    burst: Option<Number>,
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    concurrency: Option<Number>,
}

/// Holds the flow's jobs while its receiver is down, and lets one through now and then.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewBreaker {
    /// How many failed attempts in a row open it. 20 by default.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    failures: Option<Number>,
    /// From 100 ms to 24 h. 30 s by default.
    probe_every: Option<Span>,
}

impl NewFlow {
    pub fn into_flow(self, name: String) -> Result<Flow, Invalid> {
        let Self { rate_per_second, burst, concurrency, .. } = self;
        let LimitsView { rate_per_second, burst, concurrency } =
            NewKeyLimits { rate_per_second, burst, concurrency }.checked()?;
        let per_key = self.per_key.map(|Object(limits)| limits).unwrap_or_default();
        let per_key = per_key.checked().map_err(|invalid| invalid.under("/per_key"))?;
        let (ordered, on_dead) = (self.ordered.unwrap_or(false), self.on_dead.unwrap_or_default());
        if on_dead == OnDead::Block && !ordered {
            return Err(Invalid::new(
                "/on_dead",
                "can only block a key of a flow that is `ordered`",
            ));
        }
        if ordered && per_key.concurrency > Some(1) {
            return Err(Invalid::new(
                "/per_key/concurrency",
                "can only be 1 in a flow that is `ordered`",
            ));
        }
        let keys = KeyRules {
            rate_per_second: per_key.rate_per_second,
            burst: per_key.burst,
            concurrency: per_key.concurrency,
            ordered,
            on_dead,
        };
        let breaker =
            self.breaker.map(|Object(breaker)| breaker.checked()).transpose()?.unwrap_or_default();
        let origin = self.origin.as_ref().map(Origin::text);
        Ok(Flow {
            name,
            origin,
            rate_per_second,
            burst,
            concurrency,
            keys,
            breaker,
            ..Flow::default()
        })
    }
}

impl NewKeyLimits {
    fn checked(self) -> Result<LimitsView, Invalid> {
        if self.burst.is_some() && self.rate_per_second.is_none() {
            return Err(Invalid::new("/burst", "needs a `rate_per_second` by which to save up"));
        }
        let rate = self.rate_per_second.map(|rate| rate.within(0.000_01..=1e6));
        Ok(LimitsView {
            rate_per_second: rate.transpose().at("/rate_per_second")?,
            burst: count(self.burst, "/burst")?,
            concurrency: count(self.concurrency, "/concurrency")?,
        })
    }
}

impl NewBreaker {
    fn checked(self) -> Result<Breaker, Invalid> {
        let probe_every = self.probe_every.unwrap_or(Span(DEFAULT_PROBE));
        Ok(Breaker {
            failures: count(self.failures, "/breaker/failures")?.or(Some(DEFAULT_FAILURES)),
            probe_every: probe_every
                .within(Duration::from_millis(100)..=Duration::from_hours(24))
                .at("/breaker/probe_every")?,
        })
    }
}

fn count(given: Option<Number>, pointer: &str) -> Result<Option<u32>, Invalid> {
    given.map(|count| count.whole(1..=1_000_000)).transpose().at(pointer)
}

/// Paces its jobs, which start in due order. Waiting uses no attempt.
#[derive(Serialize, ToSchema)]
#[schema(as = Flow)]
pub struct FlowView {
    #[schema(examples("mailer"))]
    name: String,
    #[schema(required, examples("https://shop.example"))]
    origin: Option<String>,
    #[schema(required)]
    rate_per_second: Option<f64>,
    #[schema(required)]
    burst: Option<u32>,
    #[schema(required)]
    concurrency: Option<u32>,
    #[schema(required)]
    per_key: Option<LimitsView>,
    ordered: bool,
    on_dead: OnDead,
    #[schema(required)]
    breaker: Option<BreakerView>,
    paused: bool,
    /// Jobs that are due and have not started, counted up to 1,000,000.
    backlog: u64,
    /// With the jobs whose receiver has yet to report.
    in_flight: u64,
    /// The oldest 100 of the dead jobs that block a key. Replay or purge one to free its key.
    #[schema(value_type = Vec<String>)]
    blocked_by: Vec<JobId>,
    #[schema(required)]
    breaker_state: Option<BreakerState>,
}

#[derive(Default, PartialEq, Serialize, ToSchema)]
#[schema(as = KeyLimits)]
struct LimitsView {
    #[schema(required)]
    rate_per_second: Option<f64>,
    #[schema(required)]
    burst: Option<u32>,
    #[schema(required)]
    concurrency: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Breaker)]
struct BreakerView {
    failures: u32,
    #[schema(value_type = String, examples("30s"))]
    probe_every: DurationText,
}

#[derive(Serialize, ToSchema)]
struct BreakerState {
    /// While it is open, the flow holds its jobs.
    open: bool,
    /// Failed attempts in a row.
    failures: u32,
    /// When an open breaker lets the next job through.
    #[schema(required)]
    probe_at: Option<Timestamp>,
}

impl From<(Flow, FlowLoad)> for FlowView {
    fn from((flow, load): (Flow, FlowLoad)) -> Self {
        let Flow {
            name, origin, rate_per_second, burst, concurrency, keys, breaker, paused, ..
        } = flow;
        let FlowLoad { backlog, in_flight, blocking: blocked_by, failures, probe_at, .. } = load;
        let per_key = LimitsView {
            rate_per_second: keys.rate_per_second,
            burst: keys.burst,
            concurrency: keys.concurrency,
        };
        let state =
            BreakerState { open: probe_at.is_some(), failures, probe_at: probe_at.map(Timestamp) };
        Self {
            name,
            origin,
            rate_per_second,
            burst,
            concurrency,
            per_key: Some(per_key).filter(|limits| *limits != LimitsView::default()),
            ordered: keys.ordered,
            on_dead: keys.on_dead,
            breaker: breaker.failures.map(|failures| BreakerView {
                failures,
                probe_every: DurationText(breaker.probe_every),
            }),
            paused,
            backlog,
            in_flight,
            blocked_by,
            breaker_state: breaker.failures.map(|_| state),
        }
    }
}
