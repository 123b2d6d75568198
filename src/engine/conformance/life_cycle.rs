//! Random histories, held against a model that is written from the API's contract alone.

use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::extend;
use super::{Fixture, HOUR, ids, on_both_stores};
use crate::model::change::{BulkAction, Change, Repair};
use crate::model::filter::JobFilter;
use crate::model::id::JobId;
use crate::model::job::State::{self, Cancelled, Dead, Delivered, Retrying, Running, Scheduled};
use crate::model::job::{Acceptance, Job};

const HISTORIES: usize = 25;
const MAX_ATTEMPTS: u32 = 2;

on_both_stores!(the_store_follows_the_model);

/// A `usize` picks one of the jobs, or of the claims, so far. `far` is two months ahead, not now.
#[derive(Clone, Debug)]
enum Step {
    Put { key: Option<u8>, if_new: bool, far: bool },
    Cancel(usize),
    Move { job: usize, far: bool },
    Extend(usize),
    Replay(usize),
    Claim,
    Answer { claim: usize, status: u16 },
    LeasesRunOut,
}

fn step() -> impl Strategy<Value = Step> {
    let (pick, far) = (|| 0..4_usize, || prop::bool::weighted(0.3));
    prop_oneof![
        3 => (prop::option::weighted(0.7, 0..2_u8), prop::bool::weighted(0.2), far())
            .prop_map(|(key, if_new, far)| Step::Put { key, if_new, far }),
        1 => pick().prop_map(Step::Cancel),
        2 => (pick(), far()).prop_map(|(job, far)| Step::Move { job, far }),
        1 => pick().prop_map(Step::Extend),
        3 => pick().prop_map(Step::Replay),
        4 => Just(Step::Claim),
        6 => (pick(), prop::sample::select(&[200, 410, 500, 500][..]))
            .prop_map(|(claim, status)| Step::Answer { claim, status }),
        1 => Just(Step::LeasesRunOut),
    ]
}

#[derive(Debug)]
struct ModelJob {
    id: JobId,
    key: Option<u8>,
    /// What it is, or was before it started running.
    state: State,
    due: bool,
    /// Its place among the claims.
    running: Option<usize>,
    started: bool,
    cancelled: bool,
    attempts: u32,
    attempts_left: u32,
}

impl ModelJob {
    fn visible(&self) -> State {
        if self.running.is_some() { Running } else { self.state }
    }

    fn waits(&self) -> bool {
        matches!(self.visible(), Scheduled | Retrying)
    }

    fn holds(&self, key: Option<u8>) -> bool {
        key.is_some()
            && self.key == key
            && matches!(self.state, Scheduled | Retrying)
            && !self.cancelled
    }

    fn cancel(&mut self) {
        self.cancelled = true;
        if self.running.is_none() {
            self.state = Cancelled;
        }
    }

    /// `None` is a lease that ran out.
    fn end_attempt(&mut self, status: Option<u16>) {
        self.running = None;
        self.attempts += u32::from(status.is_some());
        self.attempts_left -= u32::from(status.is_some());
        self.due = status.is_none();
        self.state = match status {
            Some(200) => Delivered,
            _ if self.cancelled => Cancelled,
            None => self.state,
            Some(status) if status == 410 || self.attempts_left == 0 => Dead,
            Some(_) => Retrying,
        };
    }
}

struct History<'a> {
    f: &'a Fixture,
    jobs: Vec<ModelJob>,
    claims: Vec<Job>,
}

async fn the_store_follows_the_model(f: &Fixture) {
    let (mut runner, mut seen) = (TestRunner::deterministic(), std::collections::HashSet::new());
    for _ in 0..HISTORIES {
        let steps = prop::collection::vec(step(), 40).new_tree(&mut runner).unwrap().current();
        let mut history = History { f, jobs: Vec::new(), claims: Vec::new() };
        for (done, step) in steps.iter().enumerate() {
            history.take(step.clone()).await;
            let stored = f.records().jobs(JobFilter::default(), 100).await.unwrap().items;
            let stored = stored
                .iter()
                .rev()
                .map(|j| (j.progress.id, j.progress.state(), j.progress.attempts));
            let model = history.jobs.iter().map(|job| (job.id, job.visible(), job.attempts));
            assert_eq!(Vec::from_iter(stored), Vec::from_iter(model), "{:?}", &steps[..=done]);
            seen.extend(history.jobs.iter().map(ModelJob::visible));
        }
        let count = |state| history.jobs.iter().filter(|job| job.visible() == state).count() as u64;
        assert_eq!(f.counts().await, State::ALL.map(count), "{steps:?}");
        history.take(Step::LeasesRunOut).await;
        f.engine.bulk(f.tenant.id, JobFilter::default(), BulkAction::Purge, None).await.unwrap();
    }
    assert_eq!(seen.len(), State::ALL.len());
}

impl History<'_> {
    async fn take(&mut self, step: Step) {
        let f = self.f;
        match step {
            Step::Put { key, if_new, far } => self.put(key, if_new, far).await,
            Step::Cancel(job) => self.change(job, Change::Cancel, true).await,
            Step::Replay(job) => self.change(job, Change::Replay, true).await,
            Step::Extend(job) => self.change(job, extend(f.store.now() + delay(true)), false).await,
            Step::Move { job, far } => {
                let run_at = Some(f.store.now() + delay(far));
                self.change(job, Change::Patch { run_at, repair: Repair::default() }, !far).await;
            }
            Step::Claim => {
                f.tick().await;
                let mut claimed = f.claim_with(f.want(100), Duration::ZERO).await.jobs;
                claimed.sort_by_key(|job| job.progress.id);
                let mut due = Vec::new();
                for job in self.jobs.iter_mut().filter(|job| job.waits() && job.due) {
                    (job.running, job.started) = (Some(self.claims.len() + due.len()), true);
                    due.push(job.id);
                }
                assert_eq!(ids(&claimed), due);
                self.claims.extend(claimed);
            }
            Step::Answer { claim, status } => {
                let Some(claim) = self.claims.len().checked_sub(1 + claim) else { return };
                f.answer(&self.claims[claim..=claim], status).await;
                let current = self.jobs.iter_mut().filter(|job| job.running == Some(claim));
                current.for_each(|job| job.end_attempt(Some(status)));
            }
            Step::LeasesRunOut => {
                f.tick().await;
                f.engine.recover_leases(|_, now| now).await.unwrap();
                let running = self.jobs.iter_mut().filter(|job| job.running.is_some());
                running.for_each(|job| job.end_attempt(None));
            }
        }
    }

    async fn put(&mut self, key: Option<u8>, if_new: bool, far: bool) {
        let mut draft = self.f.draft(delay(far));
        (draft.key, draft.terms.if_new) = (key.map(|key| key.to_string()), if_new);
        draft.spec.retry.max_attempts = MAX_ATTEMPTS;
        let (job, result) = self.f.create_for(&self.f.tenant, draft, None).await.unwrap();
        let id = job.progress.id;

        let latest = self.jobs.iter().rposition(|job| key.is_some() && job.key == key);
        let holder = self.jobs.iter().position(|job| job.holds(key));
        if let Some(kept) = holder.or(latest).filter(|_| if_new) {
            return assert_eq!((id, result), (self.jobs[kept].id, Acceptance::Skipped));
        }
        assert_eq!(result, holder.map_or(Acceptance::Created, |_| Acceptance::Replaced));
        match holder.map(|holder| &mut self.jobs[holder]) {
            Some(old) if !old.started => {
                old.due = !far;
                return assert_eq!(id, old.id);
            }
            old => old.into_iter().for_each(ModelJob::cancel),
        }
        self.jobs.push(ModelJob {
            id,
            key,
            state: Scheduled,
            due: !far,
            running: None,
            started: false,
            cancelled: false,
            attempts: 0,
            attempts_left: MAX_ATTEMPTS,
        });
    }

    async fn change(&mut self, pick: usize, change: Change, makes_it_due: bool) {
        let Some(place) = self.jobs.len().checked_sub(1 + pick) else { return };
        let key_is_taken = self.jobs.iter().any(|other| other.holds(self.jobs[place].key));
        let job = &mut self.jobs[place];
        let allowed = match (&change, job.visible()) {
            (Change::Cancel, state) => !matches!(state, Delivered | Dead),
            (Change::Patch { .. }, _) => job.waits(),
            (Change::Extend { .. }, _) => job.waits() && !job.started,
            (Change::Replay, state) => state == Retrying || (state == Dead && !key_is_taken),
        };
        let answer = self.f.change(job.id, change.clone()).await;
        assert_eq!(answer.is_ok(), allowed, "{change:?} of {job:?} gave {answer:?}");
        match change {
            _ if !allowed => return,
            Change::Cancel => job.cancel(),
            Change::Replay if job.state == Dead => {
                (job.state, job.attempts_left) = (Scheduled, MAX_ATTEMPTS)
            }
            _ => {}
        }
        job.due = makes_it_due;
    }
}

fn delay(far: bool) -> Duration {
    if far { HOUR * 24 * 60 } else { Duration::ZERO }
}
