//! One history: gives each step to the engine and to the model, which must agree on its answer.

use std::time::Duration;

use super::job::{Ending, MAX_ATTEMPTS, Name, Order, Phase, Target};
use super::promises::{Destination, Model, is_pull};
use super::step::{ACK_WITHIN, Action, FLOWS, ORIGINS, RECEIVERS, Selection, Step};
use super::worker::Worker;
use crate::engine::chores::releasing::Cursor;
use crate::engine::conformance::{Fixture, extend, new_tenant, refusal};
use crate::engine::{PutTerms, Records, Result};
use crate::model::change::{BulkAction, Change, Repair};
use crate::model::destination::{self, Kind, Receiver};
use crate::model::destination_fields::{DestinationDraft, Droppable, SigningWish};
use crate::model::draft::{Draft, DraftParts};
use crate::model::filter::JobFilter;
use crate::model::flow::Flow;
use crate::model::id::JobId;
use crate::model::job::JobRef;
use crate::model::precondition::Precondition;
use crate::model::retry::{RetryParts, RetryPolicy};
use crate::model::spec::Spec;
use crate::model::tenant::{Tenant, TenantPatch};
use crate::store::WORKERS;

const TICK: Duration = Duration::from_millis(1);
const NO_QUOTA: u64 = 1_000_000;

pub struct Run<'a> {
    pub f: &'a Fixture,
    pub tenant: Tenant,
    pub model: Model,
    pub worker: Worker,
    /// What has happened, for the reader of a failure.
    pub log: Vec<String>,
}

impl<'a> Run<'a> {
    pub async fn begin(f: &'a Fixture, seed: u64) -> Self {
        let mut run = Self {
            f,
            tenant: new_tenant(&f.engine).await,
            model: Model::default(),
            worker: Worker::new(&f.store),
            log: vec![format!("seed {seed}")],
        };
        run.model.now = f.store.now();
        run.wait(Duration::from_secs(1));
        run.note_presence().await;
        run
    }

    pub fn records(&self) -> Records {
        self.f.engine.records(self.tenant.id)
    }

    pub fn wait(&mut self, span: Duration) {
        self.model.now = self.model.now + span;
        self.f.store.stop_clock_at(self.model.now);
    }

    pub async fn take(&mut self, step: Step) {
        self.log.push(format!("{:?} {step:?}", self.model.now));
        let is_serving = matches!(step, Step::Serve(_));
        Box::pin(self.apply(step)).await;
        self.check_jobs().await;
        if is_serving {
            self.check_totals().await;
        }
        self.wait(TICK);
    }

    /// Lifts every limit, so that all due jobs must go. Nothing of the jobs may outlast a purge.
    pub async fn wind_up(mut self) {
        self.take(Step::Suspend(false)).await;
        for name in RECEIVERS {
            if self.model.is_pulled(Target::Destination(name)) {
                let pushed = Destination::Receiver { origin: ORIGINS[0], flow: None };
                self.take(Step::PutDestination(name, pushed)).await;
            }
        }
        self.take(Step::Serve(50)).await;
        self.take(Step::LoseLeases).await;
        self.take(Step::Wait(ACK_WITHIN)).await;
        self.take(Step::Chores).await;
        for name in FLOWS {
            self.take(Step::PutFlow(name, Flow { name: name.to_owned(), ..Flow::default() })).await;
        }
        self.take(Step::Serve(50)).await;
        self.take(Step::ActOnAll(Selection::default(), Action::Purge)).await;
        self.take(Step::LoseLeases).await;
        self.take(Step::Serve(50)).await;
        for table in ["queue", "history", "requests", "attempts", "leases", "cues"] {
            assert_eq!(self.f.rows_in(table).await, 0, "rows are left in {table}");
        }
    }

    async fn apply(&mut self, step: Step) {
        let engine = &self.f.engine;
        let tenant = self.tenant.id;
        match step {
            Step::Create(orders) => self.create(orders).await,
            Step::Act(id, action) => self.act(id, action).await,
            Step::ActOnAll(selection, action) => {
                let result = engine.bulk(tenant, filter(selection), bulk(action), None).await;
                agree(result, self.model.act_on_all(selection, action));
            }
            Step::PutFlow(name, flow) => {
                let terms = PutTerms { paused: Some(flow.paused), ..PutTerms::default() };
                let result = engine.put_flow(tenant, flow.clone(), terms).await;
                agree(result, self.model.put_flow(name, flow));
            }
            Step::DeleteFlow(name) => {
                self.release_dead_jobs().await;
                let result = engine.delete_flow(tenant, name, Precondition::default()).await;
                agree(result, self.model.delete_flow(name));
            }
            Step::PutDestination(name, destination) => {
                let draft = destination_draft(&destination);
                let putting =
                    engine.put_destination(tenant, name.into(), draft, Default::default());
                agree(putting.await, self.model.put_destination(name, destination));
            }
            Step::DeleteDestination(name) => {
                self.release_dead_jobs().await;
                let deleting = engine.delete_destination(tenant, name.into(), Default::default());
                agree(deleting.await, self.model.delete_destination(name));
            }
            Step::Suspend(is_suspended) => {
                self.patch(TenantPatch { suspended: Some(is_suspended), ..Default::default() })
                    .await;
                if self.model.is_suspended && !is_suspended {
                    self.wake_overdue_lanes().await;
                }
                self.model.is_suspended = is_suspended;
            }
            Step::SetQuota(quota) => {
                let max_pending_jobs = Some(quota.map_or(NO_QUOTA, |jobs| jobs as u64));
                self.patch(TenantPatch { max_pending_jobs, ..Default::default() }).await;
                self.model.quota = quota;
            }
            Step::Claim(slots) => while self.claim(slots).await == Some(0) {},
            Step::Serve(slots) => self.serve(slots).await,
            Step::Pull(name, max) => self.pull(name, max).await,
            Step::Answer(id, ending) => self.answer(id, ending).await,
            Step::Report(id, ending) => self.report(id, ending).await,
            Step::LoseLeases => self.lose_leases().await,
            Step::Wait(span) => self.wait(span),
            Step::Chores => {
                self.fail_unreported().await;
                self.release_dead_jobs().await;
            }
        }
    }

    async fn create(&mut self, orders: Vec<Order>) {
        let drafts = orders.iter().map(draft).collect();
        let result = self.f.engine.create_batch(&self.tenant, drafts, None).await;
        let accepted = agree(result, self.model.admits(&orders)).unwrap_or_default();
        for (job, order) in accepted.iter().zip(orders) {
            self.log.push(format!("  made {:?}", job.id));
            self.model.create(job.id, order);
        }
    }

    async fn act(&mut self, id: JobId, action: Action) {
        let change = match action {
            Action::Cancel => Change::Cancel,
            Action::Replay => Change::Replay,
            Action::Extend(run_at) => extend(run_at),
            Action::Move(time) => Change::Patch { run_at: Some(time), repair: Repair::default() },
            Action::SetFlow(_) | Action::SetOrigin(_) => {
                Change::Patch { run_at: None, repair: repair(action) }
            }
            Action::Purge => {
                let filter = JobFilter { ids: Some(vec![id]), ..JobFilter::default() };
                let result = self.f.engine.bulk(self.tenant.id, filter, bulk(action), None).await;
                agree(result, self.model.act(id, action));
                return;
            }
        };
        let result = self.f.engine.change(self.tenant.id, JobRef::Id(id), change, None).await;
        agree(result, self.model.act(id, action));
    }

    async fn patch(&mut self, patch: TenantPatch) {
        self.tenant = self.f.engine.update_tenant(self.tenant.id, patch).await.unwrap().0;
    }

    async fn fail_unreported(&mut self) {
        let now = self.model.now;
        self.note_presence().await;
        self.f.engine.fail_unreported(now).await.unwrap();
        let jobs = self.model.jobs.values();
        let late = jobs.filter(|job| matches!(job.phase, Phase::AwaitingUntil(at) if at <= now));
        for (id, flow) in Vec::from_iter(late.map(|job| (job.id, self.model.flow_of(job)))) {
            self.model.end(id, Ending::FailureUntil(now), flow);
        }
    }

    async fn release_dead_jobs(&mut self) {
        self.f.engine.release_dead_jobs(&mut Cursor::default()).await.unwrap();
        self.model.release_dead_jobs();
    }

    /// Without it, deadlines would get the grace that follows an outage.
    async fn note_presence(&self) {
        let longest_gap = Duration::from_hours(24);
        self.f.query(move |db| async move { db.note_presence(WORKERS, longest_gap).await }).await;
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}\nfailed with {}", self.log.join("\n"), self.log[0]);
        }
    }
}

#[track_caller]
pub fn agree<T>(result: Result<T>, is_accepted: bool) -> Option<T> {
    let result = result.map_err(refusal);
    assert_eq!(result.is_ok(), is_accepted, "its refusal was {:?}", result.as_ref().err());
    result.ok()
}

fn draft(order: &Order) -> Draft {
    // With no back-off, the answer alone says when the retry is due.
    let retry = RetryParts {
        max_attempts: Some(MAX_ATTEMPTS),
        initial_delay: Some(Duration::ZERO),
        ..RetryParts::default()
    };
    let mut spec = Spec {
        flow: owned(order.flow),
        flow_key: owned(order.flow_key),
        ack_within: Some(ACK_WITHIN),
        ..Spec::default()
    };
    match order.target {
        Target::Origin(origin) => {
            spec.url = format!("{origin}/");
            spec.retry = retry.over(RetryPolicy::default());
        }
        Target::Destination(name) => {
            let to = destination::Target { name: name.to_owned(), retry, ..Default::default() };
            spec.to = Some(Box::new(to));
        }
    }
    let key = owned(order.key);
    Draft::unchecked(DraftParts { spec, key, run_at: order.run_at, ..DraftParts::default() })
}

fn destination_draft(destination: &Destination) -> DestinationDraft {
    let kind = match destination {
        Destination::Receiver { origin, flow } => {
            let url = if is_pull(origin) { String::new() } else { format!("{origin}/") };
            Kind::Receiver(Box::new(Receiver { url, flow: owned(*flow), ..Receiver::default() }))
        }
        Destination::Group(members) => {
            Kind::Group(members.iter().map(|&name| name.into()).collect())
        }
    };
    DestinationDraft { kind, signing: SigningWish::default(), droppable: Droppable::All }
}

fn filter(Selection { state, flow_key, to }: Selection) -> JobFilter {
    JobFilter { state, flow_key: owned(flow_key), to: owned(to), ..JobFilter::default() }
}

fn bulk(action: Action) -> BulkAction {
    match action {
        Action::Cancel => BulkAction::Cancel,
        Action::Replay => BulkAction::Replay { spread: Duration::ZERO },
        Action::Purge => BulkAction::Purge,
        _ => BulkAction::Update(repair(action)),
    }
}

fn repair(action: Action) -> Repair {
    match action {
        Action::SetFlow(flow) => Repair { flow: Some(owned(flow)), ..Repair::default() },
        Action::SetOrigin(origin) => Repair { origin: Some(origin.into()), ..Repair::default() },
        other => panic!("{other:?} is no repair"),
    }
}

fn owned(name: Option<Name>) -> Option<String> {
    name.map(str::to_owned)
}
