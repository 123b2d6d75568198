//! The engine's operations, with no background task, in one suite that both databases pass.

mod attempts;
mod changes;
mod crowds;
mod damage;
mod growth;
mod jobs;
mod life_cycle;
mod model;
mod outcomes;
mod queue;
mod races;
mod schedules;
mod search;
mod segments;
mod sweeper;
mod tasks;
mod transient_flows;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::queue::{LaneClaim, Report};
use super::rules::claim::Want;
use super::{Engine, Error, Parts, PutTerms, Records, Traces};
use crate::broker::LocalBroker;
use crate::delivery::{Courier, CourierConfig};
use crate::engine::rules::claim::Remainder;
use crate::limits::Limits;
use crate::model::attempt::Reply;
use crate::model::change::Change;
use crate::model::draft::{Draft, DraftParts};
use crate::model::flow::Flow;
use crate::model::id::{JobId, LaneId};
use crate::model::job::{Acceptance, Idempotency, Job, JobRef, Progress, State};
use crate::model::placement::Position;

use crate::model::refusal::Refusal;
use crate::model::spec::Spec;
use crate::model::tenant::Tenant;
use crate::model::time::Time;
use crate::secrets::{MasterKey, new_master_key};
use crate::store::{Access, Db, Store};
use crate::testing::service_url;

const NOW: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_hours(1);
const LEASE: Duration = Duration::from_mins(10);
/// No worker runs here, so nothing is ever sent.
const ORIGIN: &str = "http://127.0.0.1:9";

macro_rules! on_both_stores {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            use crate::engine::conformance::Fixture;

            #[tokio::test]
            async fn sqlite() {
                let fixture = Fixture::sqlite().await;
                super::$case(&fixture).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                let fixture = Fixture::postgres().await;
                super::$case(&fixture).await;
                fixture.script(&format!("DROP SCHEMA {} CASCADE", fixture.schema)).await;
            }
        }
    )+};
}
use on_both_stores;

macro_rules! on_postgres {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                let fixture = super::Fixture::postgres().await;
                super::$case(&fixture).await;
                fixture.script(&format!("DROP SCHEMA {} CASCADE", fixture.schema)).await;
            }
        }
    )+};
}
use on_postgres;

/// An empty store with one tenant.
struct Fixture {
    engine: Engine,
    store: Store,
    tenant: Tenant,
    schema: String,
    _folder: Option<TempDir>,
}

impl Fixture {
    async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::sqlite(folder.path(), new_master_key().parse::<MasterKey>().unwrap())
            .await
            .unwrap();
        Self::on(store, String::new(), Some(folder)).await
    }

    async fn postgres() -> Self {
        let url = service_url("DUEHOOK_TEST_DATABASE_URL");
        let schema = format!("conformance_{}", rand::random::<u64>());
        let key = new_master_key().parse::<MasterKey>().unwrap();
        let config = crate::store::PostgresConfig {
            url,
            schema: Some(schema.clone()),
            tls: Default::default(),
            connections: 14,
        };
        let store = Store::postgres(&config, key).await.unwrap();
        Self::on(store, schema, None).await
    }

    async fn on(store: Store, schema: String, _folder: Option<TempDir>) -> Self {
        let engine = Engine::at_rest(Parts {
            store: store.clone(),
            broker: Arc::new(LocalBroker::new()),
            limits: Limits::local(),
            courier: Courier::new(CourierConfig::default()).unwrap(),
            metrics: Arc::default(),
            worker: true,
            is_restored: false,
            name: "test".into(),
            api: true,
            traces: Traces::default(),
            audit_retention: HOUR,
            retention: HOUR,
            dead_retention: HOUR,
            max_in_flight: 8192,
        });
        Self { tenant: new_tenant(&engine).await, engine, store, schema, _folder }
    }

    fn records(&self) -> Records {
        self.engine.records(self.tenant.id)
    }

    async fn query<T: Send + 'static, F>(&self, work: impl FnOnce(Db) -> F + Send + 'static) -> T
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        self.store.run(Access::LongWrite, work).await.unwrap()
    }

    async fn script(&self, sql: &str) {
        let sql = sql.to_owned();
        self.query(|db| async move { db.script(&sql).await }).await;
    }

    /// Another transaction holds the lock, such as `leases`, for as long as `work` takes.
    async fn while_locked<T>(&self, lock: &'static str, work: impl Future<Output = T>) -> T {
        let (locked, is_locked) = oneshot::channel();
        let (release, is_released) = oneshot::channel();
        let holding = self.query(move |db| async move {
            db.script(&format!("LOCK TABLE {lock}")).await?;
            locked.send(()).unwrap();
            is_released.await.unwrap();
            Ok(())
        });
        let working = async {
            is_locked.await.unwrap();
            let done = work.await;
            release.send(()).unwrap();
            done
        };
        tokio::join!(holding, working).1
    }

    async fn rows_in(&self, rows: &str) -> u64 {
        let rows = rows.to_owned();
        self.query(|db| async move { db.rows_in(&rows).await }).await
    }

    async fn put_flow(&self, flow: Flow) {
        let paused = Some(flow.paused);
        self.engine
            .put_flow(self.tenant.id, flow, PutTerms { paused, ..PutTerms::default() })
            .await
            .unwrap();
    }

    fn draft(&self, delay: Duration) -> DraftParts {
        DraftParts {
            spec: Spec { url: format!("{ORIGIN}/hook"), ..Spec::default() },
            body: Bytes::from_static(b"\0\xff payload"),
            run_at: self.store.now() + delay,
            ..DraftParts::default()
        }
    }

    async fn create_for(
        &self,
        tenant: &Tenant,
        draft: DraftParts,
        idempotency: Option<Idempotency>,
    ) -> Result<(Job, Acceptance), Error> {
        let (job, acceptance) =
            self.engine.create(tenant, Draft::unchecked(draft), idempotency).await?;
        Ok((job.unwrap(), acceptance))
    }

    async fn create(&self, draft: DraftParts) -> JobId {
        self.create_for(&self.tenant, draft, None).await.unwrap().0.progress.id
    }

    async fn create_many(&self, drafts: impl IntoIterator<Item = DraftParts>) -> Vec<JobId> {
        let accepted = self.engine.create_batch(
            &self.tenant,
            drafts.into_iter().map(Draft::unchecked).collect(),
            None,
        );
        accepted.await.unwrap().iter().map(|job| job.id).collect()
    }

    async fn progress(&self, id: JobId) -> Progress {
        self.records().job(JobRef::Id(id)).await.unwrap().progress
    }

    async fn change(&self, id: JobId, change: Change) -> Result<State, Refusal> {
        let changed = self.engine.change(self.tenant.id, JobRef::Id(id), change, None).await;
        changed.map(|job| job.progress.state()).map_err(refusal)
    }

    fn want(&self, slots: usize) -> Want {
        let (tenant, from) = (self.tenant.id, Position::START);
        Want { tenant, lane: LaneId::of_origin(tenant, ORIGIN), from, slots, tenant_slots: 0 }
    }

    /// Claims as a worker does, through the lane's flow if it has one.
    async fn claim_with(&self, want: Want, lease: Duration) -> LaneClaim {
        let mut claim = self.engine.claim(vec![want], lease).await.unwrap();
        let lane = match claim.gated.pop() {
            Some(gated) => self.engine.claim_gated(vec![gated], lease).await.unwrap().remove(0),
            None => claim.lanes.pop().unwrap(),
        };
        match lane.remainder {
            Remainder::Governed(flow) => {
                Box::pin(self.claim_with(Want { lane: flow, ..want }, lease)).await
            }
            _ => lane,
        }
    }

    async fn claim(&self, slots: usize) -> Vec<Job> {
        self.claim_with(self.want(slots), LEASE).await.jobs
    }

    async fn answer(&self, jobs: &[Job], status: u16) {
        let now = self.store.now();
        let report = |job: &Job| {
            let reply = Reply::Answered {
                status,
                retry_after: Some(HOUR),
                wish: None,
                excerpt: Bytes::new(),
            };
            Report::from(job.progress.judge(&job.spec, reply, (now, now), 0.0))
        };
        self.engine.settle(jobs.iter().map(report).collect()).await.unwrap();
    }

    /// One batch, as it would be after so long.
    async fn erase_finished(&self, after: Duration, limit: usize) -> usize {
        self.engine.erase_finished(self.store.now() + after, limit, &mut Vec::new()).await.unwrap()
    }

    /// In the order of [`State::ALL`].
    async fn counts(&self) -> Vec<u64> {
        let stats = self.records().stats(HOUR).await.unwrap();
        stats.counts.iter().map(|(_, count)| *count).collect()
    }

    /// Waits until every time that was read so far is in the past.
    async fn tick(&self) {
        tokio::time::sleep(self.store.until(self.store.now() + Duration::from_millis(2))).await;
    }
}

async fn new_tenant(engine: &Engine) -> Tenant {
    engine.create_tenant("shop".into(), None).await.unwrap().tenant
}

/// Governs the lane of [`ORIGIN`].
fn flow() -> Flow {
    Flow { name: "f".into(), origin: Some(ORIGIN.into()), ..Flow::default() }
}

fn refusal(error: Error) -> Refusal {
    match error {
        Error::Refused(refusal) => refusal,
        other => panic!("expected a refusal: {other}"),
    }
}

fn ids(jobs: &[Job]) -> Vec<JobId> {
    jobs.iter().map(|job| job.progress.id).collect()
}

fn keyed(key: &str, draft: DraftParts) -> DraftParts {
    DraftParts { key: Some(key.to_owned()), ..draft }
}

fn extend(run_at: Time) -> Change {
    Change::Extend { run_at, before_due: false }
}
