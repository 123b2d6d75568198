//! What a request does to a job, and the tasks that carry a job from its due time to its outcome.
//!
//! Each operation loads what it needs from the store, asks the pure functions in [`rules`] what
//! should happen, and writes that back in the same transaction.

mod chores;
#[cfg(test)]
mod conformance;
mod health;
mod holds;
mod pull;
mod queue;
mod requests;
mod rules;
mod scheduler;
mod tasks;
mod test_clock;
mod tickets;
mod worker;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use self::queue::{AckToken, Heard, Word};
pub use self::requests::{Bundle, BundleAnswer, Changed, FlowWish, JwtRotation, PutTerms};
use self::tasks::Tasks;
use self::tickets::{announcer, dispatcher, sweeper};
use crate::broker::Broker;
pub use crate::delivery::Jwks;
use crate::delivery::{Blocked, Courier};
use crate::limits::Limits;
use crate::model::audit::Actor;
use crate::model::id::TenantId;
use crate::model::time::Time;
use crate::store::Store;
pub use crate::store::{Records, StoreError as Error, if_any};
pub use crate::telemetry::{Metrics, Traces};

type Result<T, E = Error> = std::result::Result<T, E>;

/// How long a shutdown waits, after its grace, for the last outcomes to be stored.
const LAST_WRITES: Duration = Duration::from_secs(3);

pub struct Parts {
    /// What the operator knows this node by.
    pub name: String,
    pub store: Store,
    pub broker: Arc<dyn Broker>,
    pub limits: Limits,
    pub courier: Courier,
    pub metrics: Arc<Metrics>,
    pub traces: Traces,
    /// Whether this node takes requests.
    pub api: bool,
    /// Whether this node delivers.
    pub worker: bool,
    /// Whether the store is a backup whose jobs must not go out yet.
    pub is_restored: bool,
    /// How long delivered and cancelled jobs are kept.
    pub retention: Duration,
    pub dead_retention: Duration,
    pub audit_retention: Duration,
    /// The node's delivery slots.
    pub max_in_flight: usize,
}

/// A handle, which also knows for whom it acts.
#[derive(Clone)]
pub struct Engine(Arc<Shared>, Actor);

struct Shared {
    parts: Parts,
    callers: requests::CallerCache,
    intakes: requests::Intakes,
    bookmarks: queue::Bookmarks,
    failure_log: queue::FailureLog,
    lobby: pull::Lobby,
    bell: pull::Bell,
    pulse: health::Pulse,
    /// Whether this is the one node that dispatches and does the chores.
    leads: AtomicBool,
    tasks: Tasks,
    worker: OnceLock<worker::WorkerHandle>,
    test_clock: test_clock::TestClock,
}

impl Engine {
    pub fn start(parts: Parts) -> Self {
        let engine = Self::at_rest(parts);
        announcer::start(&engine);
        pull::start(&engine);
        engine.keep_running("the heartbeat", health::run);
        engine.keep_running("following tenants' changes", requests::follow_changes);
        engine.keep_running("logging failures", queue::keep_logging_failures);
        let worker = engine.0.parts.worker.then(|| worker::start(&engine));
        if let Some(worker) = &worker {
            let _ = engine.0.worker.set(worker.clone());
            engine.keep_running("the dispatcher", dispatcher::run);
            engine.keep_running("the scheduler", scheduler::run);
            engine.keep_running("recovering leases", queue::keep_recovering);
            chores::start(&engine);
        }
        engine.keep_running("the sweeper", move |engine| sweeper::run(engine, worker.clone()));
        engine
    }

    /// With no background task.
    fn at_rest(parts: Parts) -> Self {
        let (callers, intakes, bookmarks, leads, tasks, worker, test_clock) = Default::default();
        let pulse = health::Pulse::new();
        Self(
            Arc::new(Shared {
                parts,
                callers,
                intakes,
                bookmarks,
                failure_log: queue::FailureLog::default(),
                lobby: pull::Lobby::default(),
                bell: pull::Bell::default(),
                pulse,
                leads,
                tasks,
                worker,
                test_clock,
            }),
            Actor::default(),
        )
    }

    pub fn acting_as(&self, actor: Actor) -> Self {
        Self(self.0.clone(), actor)
    }

    pub fn actor(&self) -> &Actor {
        &self.1
    }

    /// Starts no more attempts, gives those in flight `grace` to end, and releases the rest.
    pub async fn shutdown(&self, grace: Duration) {
        let Shared { parts, tasks, .. } = &*self.0;
        tasks.stopping.cancel();
        tasks.running.close();
        let _ = tokio::time::timeout(grace, tasks.running.wait()).await;
        tasks.out_of_time.cancel();
        let close = async {
            tasks.running.wait().await;
            self.0.failure_log.flush();
            tasks.drained.cancel();
            tasks.announcing.close();
            // A frozen broker must not use up the time for closing the store.
            let _ = tokio::time::timeout(LAST_WRITES / 3, tasks.announcing.wait()).await;
            let _ =
                tokio::join!(parts.broker.close(), parts.store.end_tenures(), parts.traces.flush());
            parts.store.close().await;
        };
        if tokio::time::timeout(LAST_WRITES, close).await.is_err() {
            tracing::warn!("stopping without a clean close; unfinished jobs resume by themselves");
        }
    }

    /// What the tenant may read. Reading takes no decision, so it goes straight to the store.
    pub fn records(&self, tenant: TenantId) -> Records {
        self.store().records(tenant)
    }

    /// The store's time, rounded up so that a delay counted from it is never short.
    pub fn now(&self) -> Time {
        self.store().now() + Duration::from_millis(1)
    }

    /// Whether a job may have this URL, as far as can be told without resolving it.
    pub fn admits(&self, url: &url::Url) -> Result<(), Blocked> {
        self.0.parts.courier.admits(url)
    }

    pub fn metrics(&self) -> &Metrics {
        &self.0.parts.metrics
    }

    pub fn traces(&self) -> &Traces {
        &self.0.parts.traces
    }

    fn store(&self) -> &Store {
        &self.0.parts.store
    }

    fn broker(&self) -> &dyn Broker {
        &*self.0.parts.broker
    }
}

/// Logs a background step's failure, for a task that will try again by itself. An outage, or a
/// store that this node may not use, is logged once by [`health`], not by each task that meets it.
fn logged<T>(step: &str, result: Result<T>) -> Option<T> {
    match &result {
        Err(error @ (Error::Unavailable(_) | Error::Unusable(_))) => {
            tracing::debug!(%error, "{step} failed")
        }
        Err(error) => tracing::error!(%error, "{step} failed"),
        Ok(_) => {}
    }
    result.ok()
}
