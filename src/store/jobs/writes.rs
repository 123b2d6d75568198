//! The one way in which jobs are written, so that counts, tags, turns and wake-ups always follow.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use super::request::Request;
use super::rows::{AttemptRow, JobRow, PlaceRow, RequestRow, Success, TagRow};
use super::shelves::{ASIDE, AWAITING, shelf_for};
use crate::model::id::{JobId, TenantId};
use crate::model::job::{Progress, State};
use crate::model::outcome::{Outcome, Verdict};
use crate::model::placement::KeyQueue;
use crate::model::ticket::{DeadLetter, WakeUp};
use crate::model::time::Time;
use crate::store::counts::Tally;
use crate::store::error::Result;
use crate::store::sealing::StoredBody;
use crate::store::sql::{Value, Write, args};
use crate::store::{Db, KeyTurn};

const PARTS_OF_A_JOB: [&str; 4] =
    ["jobs WHERE id", "requests WHERE job_id", "tags WHERE job_id", "attempts WHERE job_id"];

/// Changes to jobs, gathered in memory and applied as a few large statements. A job that is changed
/// or erased must have been locked in the same transaction.
pub struct Writes {
    pub now: Time,
    tally: Tally,
    jobs: BTreeMap<JobId, JobWrite>,
    attempts: Vec<AttemptRow>,
    /// Whether one of those ends an attempt that has its row already.
    has_reports: bool,
    dead_letters: Vec<DeadLetter>,
    erased: Vec<JobId>,
    /// The earliest turn for each key.
    turns: HashMap<(TenantId, KeyQueue), Time>,
    wake_ups: Vec<WakeUp>,
}

struct JobWrite {
    is_new: bool,
    row: JobRow,
    request: RequestWrite,
}

enum RequestWrite {
    Kept,
    Moved,
    Amended { sealed_spec: Bytes },
    Whole(Request),
}

impl Writes {
    pub fn new(now: Time) -> Self {
        let (tally, jobs, attempts, dead_letters, erased, turns, wake_ups) = Default::default();
        Self {
            now,
            tally,
            jobs,
            attempts,
            has_reports: false,
            dead_letters,
            erased,
            turns,
            wake_ups,
        }
    }

    pub fn insert(&mut self, mut job: Progress, request: Request) {
        job.restage();
        if let Some((queue, due_at)) = job.placement.key_queue().zip(job.due_at) {
            self.give_turn(job.tenant, queue, due_at);
        }
        self.put(true, job, RequestWrite::Whole(request));
    }

    /// For a change that leaves the job's request and `run_at` as they are.
    pub fn advance(&mut self, before: &Progress, after: Progress) {
        debug_assert_eq!(before.run_at, after.run_at);
        self.update(before, after, RequestWrite::Kept);
    }

    /// For a move or a repair, which leaves the payload and the tags.
    pub fn amend(&mut self, before: &Progress, after: Progress, request: Request) {
        self.update(before, after, RequestWrite::Amended { sealed_spec: request.sealed_spec });
    }

    pub fn replace(&mut self, before: &Progress, after: Progress, request: Request) {
        self.update(before, after, RequestWrite::Whole(request));
    }

    /// For a job that `outcome` has changed. It also keeps the attempt, and word of a death.
    pub fn settle(&mut self, before: &Progress, after: Progress, outcome: Outcome) {
        let (job_id, tenant_id) = (after.id, after.tenant);
        self.tally.note(&after, &outcome);
        self.has_reports |= outcome.lease.is_none();
        if let Some(dead_reason) = after.dead_reason {
            let attempts = after.attempts;
            self.dead_letters.push(DeadLetter { job_id, tenant_id, dead_reason, attempts });
        }
        let row = self.update(before, after, RequestWrite::Kept);
        match (outcome.verdict, outcome.attempt) {
            (Verdict::Unreadable, _) => {
                row.shelf = row.progress.due_at.map(|_| ASIDE);
                (row.progress.stage, row.stage_at) = (None, None);
            }
            (Verdict::Delivered, Some(attempt)) if attempt.ack.is_none() => {
                row.success = Success::new(attempt)
            }
            (_, Some(attempt)) => {
                self.attempts.push(AttemptRow { job_id, claim: outcome.claim, tenant_id, attempt });
            }
            (_, None) => {}
        }
    }

    pub fn erase(&mut self, job: &Progress) {
        self.tally.count(job, -1);
        self.stir(job);
        self.erased.push(job.id);
    }

    /// Has a claim look at the key again from `due_at` on.
    pub fn give_turn(&mut self, tenant: TenantId, queue: KeyQueue, due_at: Time) {
        let earliest = self.turns.entry((tenant, queue)).or_insert(due_at);
        *earliest = due_at.min(*earliest);
    }

    /// For a job whose change may let another of its key, or of its flow, start.
    fn stir(&mut self, job: &Progress) {
        let queue = job.placement.key_queue().filter(|_| job.stage.is_some());
        queue.into_iter().for_each(|queue| self.give_turn(job.tenant, queue, self.now));
        if queue.is_some() || job.phase == State::Running {
            self.wake_ups.push(WakeUp {
                due_at: self.now,
                lane: job.placement.lane,
                tenant: job.tenant,
            });
        }
    }

    fn update(
        &mut self,
        before: &Progress,
        mut after: Progress,
        request: RequestWrite,
    ) -> &mut JobRow {
        self.tally.count(before, -1);
        after.restage();
        if after.revision == before.revision {
            after.revision = before.next_revision();
        }
        let standing =
            |job: &Progress| (job.stage, job.due_at, job.run_at, job.placement.key_queue());
        let runs_on = after.state() == State::Running;
        if !runs_on && (standing(before) != standing(&after) || before.state() == State::Running) {
            self.stir(before);
            self.stir(&after);
        }
        let request = match request {
            RequestWrite::Kept if !before.placement.agrees_with(&after.placement) => {
                RequestWrite::Moved
            }
            request => request,
        };
        // A group of creates can replace a job that it has itself just made.
        let is_new = self.jobs.get(&after.id).is_some_and(|earlier| earlier.is_new);
        self.put(is_new, after, request)
    }

    fn put(&mut self, is_new: bool, progress: Progress, request: RequestWrite) -> &mut JobRow {
        self.tally.count(&progress, 1);
        let (id, key_hash, stage_at) =
            (progress.id, progress.key_hash(), progress.stage_at(self.now));
        let shelf = match progress.phase {
            State::Running => Some(AWAITING),
            _ => progress.due_at.and_then(|due_at| shelf_for(due_at, self.now)),
        };
        let row = JobRow { progress, key_hash, shelf, stage_at, success: Success::default() };
        &mut self.jobs.entry(id).insert_entry(JobWrite { is_new, row, request }).into_mut().row
    }
}

impl Db {
    pub async fn apply(&self, writes: Writes) -> Result<()> {
        let Writes { jobs, mut attempts, mut wake_ups, .. } = writes;
        let (mut new, mut changed, mut requests) =
            (Vec::new(), Vec::new(), RequestWrites::default());
        for JobWrite { is_new, mut row, request } in jobs.into_values() {
            wake_ups.extend(row.progress.wake_up().filter(|_| row.shelf.is_none()));
            requests.add(&row, is_new, request);
            let seal = |excerpt| self.store.seal_excerpt(row.progress.tenant, excerpt);
            row.success.response = row.success.response.take().map(seal).transpose()?;
            if is_new { &mut new } else { &mut changed }.push(row);
        }
        for AttemptRow { tenant_id, attempt, .. } in &mut attempts {
            attempt.response =
                self.store.seal_excerpt(*tenant_id, std::mem::take(&mut attempt.response))?;
        }
        let turns = writes.turns.into_iter().map(|((tenant, KeyQueue { flow, key }), due_at)| {
            KeyTurn { id: self.store.mint_id(), tenant, lane: flow.twin(), flow_key: key, due_at }
        });

        self.wake(wake_ups);
        self.delete(&PARTS_OF_A_JOB, &writes.erased).await?;
        self.delete(&["tags WHERE job_id"], &requests.replaced).await?;
        // A replaced job gives up its key before the new one takes it.
        self.sql.store(Write::Upsert, changed).await?;
        self.sql.store(Write::Insert, new).await?;
        self.sql.store(upsert_if(!requests.replaced.is_empty()), requests.whole).await?;
        self.sql.store(Write::UpsertKeeping(&["body", "is_sealed"]), requests.amended).await?;
        self.sql.store(Write::Update, requests.moved).await?;
        self.sql.store(Write::Insert, requests.tags).await?;
        self.sql.store(upsert_if(writes.has_reports), attempts).await?;
        self.sql.store(Write::Upsert, writes.dead_letters).await?;
        self.add_turns(turns.collect()).await?;
        self.add_tally(writes.tally, writes.now).await
    }

    async fn delete(&self, places: &[&str], ids: &[JobId]) -> Result<()> {
        for place in places.iter().filter(|_| !ids.is_empty()) {
            let sql = format!("DELETE FROM {place} = ANY($1)");
            self.sql.execute(&sql, args![Value::list(ids.iter().copied())]).await?;
        }
        Ok(())
    }
}

fn upsert_if(may_exist: bool) -> Write {
    if may_exist { Write::Upsert } else { Write::Insert }
}

#[derive(Default)]
struct RequestWrites {
    whole: Vec<RequestRow>,
    /// The jobs among those that had another request before.
    replaced: Vec<JobId>,
    amended: Vec<RequestRow>,
    moved: Vec<PlaceRow>,
    tags: Vec<TagRow>,
}

impl RequestWrites {
    fn add(&mut self, row: &JobRow, is_new: bool, request: RequestWrite) {
        let Progress { id: job_id, tenant: tenant_id, placement, .. } = row.progress;
        match request {
            RequestWrite::Kept => {}
            RequestWrite::Moved => {
                let (origin, flow) = (placement.origin_lane(), placement.flow());
                self.moved.push(PlaceRow { job_id, tenant_id, origin, flow });
            }
            RequestWrite::Amended { sealed_spec } => {
                self.amended.push(RequestRow::new(
                    row,
                    sealed_spec,
                    StoredBody::plain(Bytes::new()),
                ));
            }
            RequestWrite::Whole(request) => {
                self.replaced.extend((!is_new).then_some(job_id));
                self.tags.extend(request.tags.iter().map(|&tag| TagRow { job_id, tag, tenant_id }));
                self.whole.push(RequestRow::new(row, request.sealed_spec, request.body));
            }
        }
    }
}
