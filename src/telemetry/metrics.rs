//! What `/metrics` shows. No label has unbounded values, and recording allocates nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::RwLock;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::model::job::DeadReason;
use crate::model::stats::Totals;

pub const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const BUCKET_SECONDS: [f64; 16] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0,
    3600.0,
];
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/// How a wake-up reached the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TicketSource {
    Broker,
    Local,
    Sweep,
    /// From a worker that had no slot for the lane.
    Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptOutcome {
    Delivered,
    Failed,
    Interrupted,
    Snoozed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Store,
    Broker,
    Redis,
}

type Label = [(&'static str, &'static str); 1];
type Level = Gauge<u64, AtomicU64>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    method: &'static str,
    route: Arc<str>,
    status: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RouteLabel {
    route: Arc<str>,
}

/// One node's metrics. An array holds a series for each variant of its enum, in their order.
#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    accepted: Counter,
    tickets: [Counter; 4],
    attempts: [Counter; 4],
    deaths: [Counter; 4],
    lateness: Histogram,
    attempt_duration: Histogram,
    pending: Level,
    dead: Level,
    awaiting: Level,
    blocked_keys: Level,
    open_breakers: Level,
    dead_letters: Level,
    damaged: [Level; 3],
    task_restarts: Counter,
    in_flight: Level,
    oldest_overdue: Gauge<f64, AtomicU64>,
    broker_backlog: [Level; 3],
    up: Family<Label, Level>,
    requests: Family<RequestLabels, Counter>,
    request_duration: Family<RouteLabel, Histogram, fn() -> Histogram>,
    routes: RwLock<HashSet<Arc<str>>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl Metrics {
    pub fn new() -> Self {
        let mut all = Catalogue(Registry::with_prefix("duehook"));
        let version = [env!("CARGO_PKG_VERSION")];
        let [build]: [Level; 1] = all.labelled("build_info", "The version", "version", version);
        build.set(1);
        Self {
            accepted: all.plain("jobs_accepted", "Jobs that this node stored"),
            tickets: all.labelled(
                "tickets",
                "Wake-ups that reached this worker",
                "source",
                ["broker", "local", "sweep", "overflow"],
            ),
            attempts: all.labelled(
                "attempts",
                "Attempts that ended",
                "outcome",
                ["delivered", "failed", "interrupted", "snoozed"],
            ),
            deaths: all.labelled(
                "deaths",
                "Jobs that died",
                "reason",
                ["attempts_exhausted", "gone", "too_late", "address_blocked"],
            ),
            lateness: all.add("lateness_seconds", "From due time to an attempt's start", seconds()),
            attempt_duration: all.add("attempt_duration_seconds", "Attempts' length", seconds()),
            pending: all.plain("jobs_pending", "Jobs in the store with attempts ahead of them"),
            dead: all.plain("jobs_dead", "Dead jobs in the store"),
            awaiting: all.plain("jobs_awaiting", "Jobs whose receiver has yet to report"),
            blocked_keys: all.plain("blocked_keys", "Flow keys that a dead job holds back"),
            open_breakers: all.plain("open_breakers", "Flows whose breaker is open"),
            dead_letters: all
                .plain("dead_letters_waiting", "Deaths that the broker has not been told of"),
            damaged: all.labelled(
                "damaged_rows",
                "Rows that cannot be read and are set aside",
                "kind",
                ["job", "schedule", "tenant"],
            ),
            task_restarts: all
                .plain("task_restarts", "Background tasks that had to be started again"),
            in_flight: all.plain("in_flight", "Deliveries under way on this node"),
            oldest_overdue: all.plain("oldest_overdue_seconds", "The longest wait of a due job"),
            broker_backlog: all.labelled(
                "broker_messages",
                "Messages that the broker holds",
                "queue",
                ["delayed", "ready", "dead"],
            ),
            up: all.plain("service_up", "Whether this node reaches a service that it uses"),
            requests: all.plain("http_requests", "API requests answered"),
            request_duration: all.add(
                "http_request_duration_seconds",
                "Time to answer an API request",
                Family::new_with_constructor(seconds as fn() -> Histogram),
            ),
            routes: RwLock::default(),
            registry: all.0,
        }
    }

    /// OpenMetrics text.
    pub fn render(&self) -> String {
        let mut page = String::new();
        // Writing to a `String` cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }

    pub fn accepted(&self, jobs: u64) {
        self.accepted.inc_by(jobs);
    }

    pub fn ticket(&self, source: TicketSource) {
        self.tickets[source as usize].inc();
    }

    /// Nobody timed an interrupted attempt, so it is only counted.
    pub fn attempt(&self, outcome: AttemptOutcome, lateness: Duration, duration: Duration) {
        self.attempts[outcome as usize].inc();
        if outcome != AttemptOutcome::Interrupted {
            self.lateness.observe(lateness.as_secs_f64());
            self.attempt_duration.observe(duration.as_secs_f64());
        }
    }

    pub fn died(&self, reason: DeadReason) {
        self.deaths[reason as usize].inc();
    }

    /// `route` is the template that matched, never the path: each one stays in memory.
    pub fn request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let method = METHODS.into_iter().find(|known| *known == method).unwrap_or("other");
        let label = RouteLabel { route: self.intern(route) };
        self.request_duration.get_or_create(&label).observe(took.as_secs_f64());
        self.requests.get_or_create(&RequestLabels { method, route: label.route, status }).inc();
    }

    pub fn task_restarted(&self) {
        self.task_restarts.inc();
    }

    pub fn set_totals(&self, totals: Totals) {
        self.pending.set(totals.pending);
        self.dead.set(totals.dead);
        self.awaiting.set(totals.awaiting);
        self.blocked_keys.set(totals.blocked_keys);
        self.open_breakers.set(totals.open_breakers);
        self.dead_letters.set(totals.dead_letters);
        let damaged = [totals.damaged_jobs, totals.damaged_schedules, totals.damaged_tenants];
        for (gauge, rows) in self.damaged.iter().zip(damaged) {
            gauge.set(rows);
        }
    }

    pub fn set_in_flight(&self, deliveries: usize) {
        self.in_flight.set(deliveries as u64);
    }

    pub fn set_oldest_overdue(&self, overdue: Duration) {
        self.oldest_overdue.set(overdue.as_secs_f64());
    }

    pub fn set_broker_backlog(&self, delayed: u64, ready: u64, dead: u64) {
        for (gauge, messages) in self.broker_backlog.iter().zip([delayed, ready, dead]) {
            gauge.set(messages);
        }
    }

    /// A service has no series before its first report, so one that is not used raises no alert.
    pub fn set_up(&self, service: Service, up: bool) {
        let name = match service {
            Service::Store => "store",
            Service::Broker => "broker",
            Service::Redis => "redis",
        };
        self.up.get_or_create(&[("service", name)]).set(up.into());
    }

    fn intern(&self, route: &str) -> Arc<str> {
        let known = self.routes.read().get(route).cloned();
        known.unwrap_or_else(|| {
            let route = Arc::<str>::from(route);
            self.routes.write().insert(route.clone());
            route
        })
    }
}

fn seconds() -> Histogram {
    Histogram::new(BUCKET_SECONDS)
}

/// Registers a metric and hands it back.
struct Catalogue(Registry);

impl Catalogue {
    fn add<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }

    fn plain<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M {
        self.add(name, help, M::default())
    }

    /// Every series exists from the start, so that `rate()` sees its first increase.
    fn labelled<M: Clone + Default, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: [&'static str; N],
    ) -> [M; N]
    where
        Family<Label, M>: Metric,
    {
        let family: Family<Label, M> = self.plain(name, help);
        values.map(|value| family.get_or_create_owned(&[(label, value)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_shows(metrics: &Metrics, lines: &[&str]) {
        let page = metrics.render();
        for line in lines {
            assert!(page.lines().any(|shown| shown == *line), "no `{line}` in\n{page}");
        }
    }

    #[test]
    fn series_start_at_zero() {
        assert_shows(
            &Metrics::new(),
            &[
                r#"duehook_tickets_total{source="broker"} 0"#,
                r#"duehook_tickets_total{source="local"} 0"#,
                r#"duehook_tickets_total{source="sweep"} 0"#,
                r#"duehook_attempts_total{outcome="delivered"} 0"#,
                "duehook_jobs_pending 0",
                "duehook_oldest_overdue_seconds 0.0",
                "duehook_lateness_seconds_count 0",
            ],
        );
    }

    #[test]
    fn each_variant_counts_under_its_own_label() {
        use {AttemptOutcome::*, DeadReason::*, TicketSource::*};
        let metrics = Metrics::new();
        let one_more_on = |name: &str, label: &str, value: String| {
            assert_shows(&metrics, &[&format!("duehook_{name}_total{{{label}={value}}} 1")]);
        };
        for source in [Broker, Local, Sweep] {
            metrics.ticket(source);
            one_more_on("tickets", "source", format!("\"{source:?}\"").to_lowercase());
        }
        for outcome in [Delivered, Failed, Interrupted] {
            metrics.attempt(outcome, Duration::ZERO, Duration::ZERO);
            one_more_on("attempts", "outcome", format!("\"{outcome:?}\"").to_lowercase());
        }
        for reason in [AttemptsExhausted, Gone, TooLate, AddressBlocked] {
            metrics.died(reason);
            one_more_on("deaths", "reason", serde_json::to_string(&reason).unwrap());
        }
        assert_shows(&metrics, &["duehook_lateness_seconds_count 2"]);
    }

    #[test]
    fn made_up_methods_share_one_series() {
        let metrics = Metrics::new();
        for method in ["BREW", "STEEP"] {
            metrics.request(method, "/v1/jobs/{id}", 405, Duration::ZERO);
        }
        let series = r#"{method="other",route="/v1/jobs/{id}",status="405"}"#;
        assert_shows(&metrics, &[&format!("duehook_http_requests_total{series} 2")]);
    }
}
