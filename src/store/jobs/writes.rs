//! The one way in which jobs are written, so that counts, tags, cues and wake-ups always follow.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::out_of_line::shelve;
use super::request::Request;
use super::rows::{AttemptRow, DeadRow, HistoryRow, QueueRow, RequestRow, Success, TagRow};
use crate::model::attempt::Attempt;
use crate::model::id::{JobId, TenantId};
use crate::model::job::{Progress, State};
use crate::model::outcome::{Outcome, Verdict};
use crate::model::placement::{FlowKey, Position};
use crate::model::ticket::{DeadLetter, WakeUp};
use crate::model::time::Time;
use crate::store::Db;
use crate::store::counts::Tally;
use crate::store::cues::NewCues;
use crate::store::error::Result;
use crate::store::lanes::Pairing;
use crate::store::sealing::StoredBody;
use crate::store::sql::{Dialect, Value, Write, args};

/// Changes to jobs, gathered in memory and applied as a few large statements. A job that is changed
/// or erased must have been locked in the same transaction.
pub struct Writes {
    pub now: Time,
    tally: Tally,
    jobs: BTreeMap<JobId, JobWrite>,
    dequeued: Dequeued,
    attempts: Vec<AttemptRow>,
    /// Whether one of those ends an attempt that has its row already.
    has_reports: bool,
    dead_letters: Vec<DeadLetter>,
    cues: NewCues,
    wake_ups: Vec<WakeUp>,
}

struct JobWrite {
    /// Where its row is now. `None` for a new job.
    stored_in: Option<Home>,
    /// `None` if it is erased.
    progress: Option<Progress>,
    request: RequestWrite,
    success: Option<Attempt>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Queue,
    History,
}

impl Home {
    fn of(job: &Progress) -> Self {
        if job.finished_at().is_some() { Self::History } else { Self::Queue }
    }
}

/// In order, the jobs whose rows a transaction has taken off the queue ahead of their writes.
#[derive(Default)]
pub struct Dequeued(Vec<JobId>);

impl Dequeued {
    pub fn contains(&self, id: JobId) -> bool {
        self.0.binary_search(&id).is_ok()
    }
}

enum RequestWrite {
    Kept,
    Amended {
        sealed_spec: Bytes,
    },
    Whole(Request),
    /// With its tags and its attempts.
    Erased,
}

impl Writes {
    pub fn new(now: Time) -> Self {
        Self::after(Dequeued::default(), now)
    }

    pub fn after(dequeued: Dequeued, now: Time) -> Self {
        Self {
            now,
            dequeued,
            tally: Tally::default(),
            jobs: BTreeMap::new(),
            attempts: Vec::new(),
            has_reports: false,
            dead_letters: Vec::new(),
            cues: NewCues::default(),
            wake_ups: Vec::new(),
        }
    }

    pub fn insert(&mut self, job: Progress, request: Request) {
        self.write(job.id, None, Some(job), RequestWrite::Whole(request));
    }

    /// For a change that leaves the job's request, its placement and `run_at` as they are.
    pub fn advance(&mut self, before: &Progress, after: Progress) {
        debug_assert_eq!((before.run_at, before.placement), (after.run_at, after.placement));
        self.update(before, after, RequestWrite::Kept);
    }

    /// For a move or a repair, which leaves the payload and the tags.
    pub fn amend(&mut self, before: &Progress, after: Progress, request: Request) {
        self.update(before, after, RequestWrite::Amended { sealed_spec: request.sealed_spec });
    }

    pub fn replace(&mut self, before: &Progress, after: Progress, request: Request) {
        self.update(before, after, RequestWrite::Whole(request));
    }

    /// For housekeeping, which is no change to the job in a caller's eyes.
    pub fn refile(&mut self, before: &Progress, after: Progress) {
        self.write(before.id, Some(before), Some(after), RequestWrite::Kept);
    }

    /// For a job that `outcome` has changed. It also keeps the attempt, and word of a death.
    pub fn settle(&mut self, before: &Progress, after: Progress, outcome: Outcome) {
        if before.is_purged() {
            let awaiting = Some(after).filter(Progress::is_purged);
            self.write(before.id, Some(before), awaiting, RequestWrite::Kept);
            return;
        }
        let (job_id, tenant_id) = (after.id, after.tenant);
        self.tally.note(&after, &outcome);
        self.has_reports |= outcome.lease.is_none();
        if let Some(dead_reason) = after.dead_reason() {
            let attempts = after.attempts;
            self.dead_letters.push(DeadLetter { job_id, tenant_id, dead_reason, attempts });
        }
        let finished_at = after.finished_at().unwrap_or(self.now);
        let is_plain_success = |attempt: &Attempt| {
            outcome.verdict == Verdict::Delivered
                && attempt.ack.is_none()
                && finished_at.since(attempt.started_at) <= Success::LONGEST
        };
        let written = self.update(before, after, RequestWrite::Kept);
        match outcome.attempt {
            Some(attempt) if is_plain_success(&attempt) => written.success = Some(attempt),
            Some(attempt) => {
                let ending = outcome.verdict.ending();
                self.attempts.push(AttemptRow::new(before, outcome.claim, ending, attempt));
            }
            None => {}
        }
    }

    /// Erases all that the job holds. If an attempt is under way, it keeps its place until that ends.
    pub fn erase(&mut self, job: &Progress) {
        self.write(job.id, Some(job), job.purged(), RequestWrite::Erased);
    }

    fn update(
        &mut self,
        before: &Progress,
        mut after: Progress,
        request: RequestWrite,
    ) -> &mut JobWrite {
        after.changed_at = self.now;
        if after.revision == before.revision {
            after.revision = before.next_revision();
        }
        self.write(before.id, Some(before), Some(after), request)
    }

    fn write(
        &mut self,
        id: JobId,
        before: Option<&Progress>,
        mut after: Option<Progress>,
        request: RequestWrite,
    ) -> &mut JobWrite {
        if let Some(before) = before {
            self.tally.count(before, -1);
            let runs_on = after.as_ref().is_some_and(|after| after.lease().is_some());
            if !runs_on {
                self.give_way(before);
            }
        }
        if let Some(after) = &mut after {
            shelve(after, self.now);
            self.tally.count(after, 1);
            self.line_up(after);
        }
        // A group of creates can replace a job that it has itself just made.
        let earlier = self.jobs.get(&id).map(|earlier| earlier.stored_in);
        let stored_in = earlier.unwrap_or(before.map(Home::of));
        let write = JobWrite { stored_in, progress: after, request, success: None };
        self.jobs.entry(id).insert_entry(write).into_mut()
    }

    /// For a job that leaves its place, which may let another of its key or its flow start.
    fn give_way(&mut self, job: &Progress) {
        let has_key = job.placement.flow_key != FlowKey::NONE;
        // The cue of a later job is looked at now too, so that none outlasts its jobs.
        let is_ahead = job.wake_up().is_some_and(|wake_up| has_key || wake_up.due_at <= self.now);
        if !job.standing.leads_its_key() && !is_ahead {
            return;
        }
        if has_key {
            self.cues.add(job.tenant, job.placement.line(), Position::last_at(self.now));
        }
        // The worker that ends a plain attempt knows by itself whether a lane is waiting for that.
        if has_key || job.lease().is_none() {
            self.wake_ups.push(job.lane_wake_up(self.now));
        }
    }

    /// Has claims find a job in the place that it takes.
    fn line_up(&mut self, job: &Progress) {
        let wake_up = job.wake_up();
        self.wake_ups.extend(wake_up);
        let is_seen = wake_up.is_some() || job.standing.leads_its_key();
        if is_seen && job.placement.flow_key != FlowKey::NONE {
            let position =
                if job.state() == State::Dead { Position::last_at(self.now) } else { job.position };
            self.cues.add(job.tenant, job.placement.line(), position);
        }
    }
}

/// The rows that one [`Writes`] comes to, by the statement that takes them.
#[derive(Default)]
struct Rows {
    left_queue: Vec<JobId>,
    left_history: Vec<JobId>,
    joined_queue: Vec<QueueRow>,
    changed_in_queue: Vec<QueueRow>,
    joined_history: Vec<HistoryRow>,
    changed_dead: Vec<HistoryRow>,
    pairings: BTreeSet<Pairing>,
    whole_requests: Vec<RequestRow>,
    /// The jobs among those that had another request before.
    replaced_requests: Vec<JobId>,
    amended_requests: Vec<RequestRow>,
    erased_requests: Vec<JobId>,
    tags: Vec<TagRow>,
}

impl Rows {
    fn add(&mut self, id: JobId, write: JobWrite) {
        let JobWrite { stored_in, progress, request, success } = write;
        let home = progress.as_ref().map(Home::of);
        match stored_in.filter(|_| stored_in != home) {
            Some(Home::Queue) => self.left_queue.push(id),
            Some(Home::History) => self.left_history.push(id),
            None => {}
        }
        if matches!(request, RequestWrite::Erased) {
            self.erased_requests.push(id);
        }
        let Some(job) = progress else { return };
        let may_be_new_to_lane =
            stored_in != Some(Home::Queue) || !matches!(request, RequestWrite::Kept);
        self.pairings.extend(Pairing::of(&job).filter(|_| may_be_new_to_lane));
        self.add_request(&job, stored_in.is_some(), request);
        match (Home::of(&job), stored_in == home) {
            (Home::Queue, true) => self.changed_in_queue.push(QueueRow::new(job)),
            (Home::Queue, false) => self.joined_queue.push(QueueRow::new(job)),
            (Home::History, true) if job.state() == State::Dead => {
                self.changed_dead.push(HistoryRow::new(job, success));
            }
            // The row of a delivered or cancelled job never changes.
            (Home::History, true) => {}
            (Home::History, false) => self.joined_history.push(HistoryRow::new(job, success)),
        }
    }

    fn add_request(&mut self, job: &Progress, is_stored: bool, request: RequestWrite) {
        match request {
            RequestWrite::Kept | RequestWrite::Erased => {}
            RequestWrite::Amended { sealed_spec } => {
                let no_body = StoredBody::plain(Bytes::new());
                self.amended_requests.push(RequestRow::new(job, sealed_spec, no_body));
            }
            RequestWrite::Whole(request) => {
                self.replaced_requests.extend(is_stored.then_some(job.id));
                let row = |&tag| TagRow { job_id: job.id, tag, tenant_id: job.tenant };
                self.tags.extend(request.tags.iter().map(row));
                self.whole_requests.push(RequestRow::new(job, request.sealed_spec, request.body));
            }
        }
    }
}

impl Db {
    pub async fn apply(&self, writes: Writes) -> Result<()> {
        let mut rows = Rows::default();
        for (id, mut write) in writes.jobs {
            if let Some((job, success)) = write.progress.as_ref().zip(write.success.as_mut()) {
                self.seal_response(job.tenant, success)?;
            }
            rows.add(id, write);
        }
        rows.left_queue.retain(|&id| !writes.dequeued.contains(id));
        let mut attempts = writes.attempts;
        for row in &mut attempts {
            self.seal_response(row.tenant_id, &mut row.attempt)?;
        }
        self.wake(writes.wake_ups);
        self.add_cues(writes.cues).await?;
        self.write_rows(rows).await?;
        self.sql.store(upsert_if(writes.has_reports), attempts).await?;
        self.sql.store(Write::Upsert, writes.dead_letters).await?;
        self.add_tally(writes.tally, writes.now).await
    }

    /// For running jobs that this transaction goes on to finish, and whose leases it has locked. It
    /// deletes their rows in place of locking and reading them, unless a caller has locked one since
    /// its claim.
    pub async fn dequeue_untouched(&self, ids: Vec<JobId>) -> Result<Dequeued> {
        if ids.is_empty() {
            return Ok(Dequeued::default());
        }
        // `xmax` names the last transaction to lock a row, and `xmin` the one that wrote it.
        let is_unlocked = match self.sql.dialect() {
            Dialect::Postgres => "(xmax = xmin OR xmax = '0')",
            Dialect::Sqlite => "TRUE",
        };
        let sql = format!(
            "DELETE FROM queue WHERE id = ANY($1) AND lease IS NOT NULL AND sequel = 0 AND {is_unlocked}
            RETURNING id"
        );
        let mut dequeued: Vec<JobId> = self.sql.all(&sql, args![Value::list(ids)]).await?;
        dequeued.sort_unstable();
        Ok(Dequeued(dequeued))
    }

    async fn write_rows(&self, rows: Rows) -> Result<()> {
        self.delete("queue WHERE id", &rows.left_queue).await?;
        self.delete("history WHERE id", &rows.left_history).await?;
        self.erase_requests(&rows.erased_requests).await?;
        self.delete("tags WHERE job_id", &rows.replaced_requests).await?;
        // A replaced job gives up its key before the new one takes it.
        self.sql.store(Write::Upsert, rows.changed_in_queue).await?;
        self.sql.store(Write::Insert, rows.joined_queue).await?;
        self.overwrite_dead(rows.changed_dead).await?;
        self.sql.store(Write::Insert, rows.joined_history).await?;
        self.sql.store(upsert_if(!rows.replaced_requests.is_empty()), rows.whole_requests).await?;
        self.sql.store(Write::UpsertKeeping(&["body", "is_sealed"]), rows.amended_requests).await?;
        self.sql.store(Write::Insert, rows.tags).await?;
        self.sql.store(Write::InsertIfNew, Vec::from_iter(rows.pairings)).await
    }

    async fn overwrite_dead(&self, rows: Vec<HistoryRow>) -> Result<()> {
        if self.sql.dialect() == Dialect::Sqlite {
            return self.sql.store(Write::Upsert, rows).await;
        }
        self.sql.store(Write::Upsert, rows.into_iter().map(|row| DeadRow { row }).collect()).await
    }

    /// With their tags and their attempts.
    pub(in crate::store) async fn erase_requests(&self, ids: &[JobId]) -> Result<()> {
        for place in ["requests WHERE job_id", "tags WHERE job_id", "attempts WHERE job_id"] {
            self.delete(place, ids).await?;
        }
        Ok(())
    }

    fn seal_response(&self, tenant: TenantId, attempt: &mut Attempt) -> Result<()> {
        attempt.response =
            self.store.seal_excerpt(tenant, std::mem::take(&mut attempt.response))?;
        Ok(())
    }

    async fn delete(&self, place: &str, ids: &[JobId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = format!("DELETE FROM {place} = ANY($1)");
        self.sql.execute(&sql, args![Value::list(ids.iter().copied())]).await
    }
}

fn upsert_if(may_exist: bool) -> Write {
    if may_exist { Write::Upsert } else { Write::Insert }
}
