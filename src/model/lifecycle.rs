//! The state machine: every way in which a job's [`Progress`] changes, except the claim.

use super::draft::Draft;
use super::id::{JobId, TenantId, minted_at};
use super::job::{Progress, State};
use super::outcome::{Outcome, Verdict};
use super::placement::{Placement, Stage};
use super::ticket::WakeUp;
use super::time::Time;

/// The job's state does not allow what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongState(pub State);

/// The [`Progress::sequence`] of the first job that is accepted in this microsecond. It leaves room
/// for a whole batch.
pub fn first_sequence(micros: i64) -> i64 {
    micros.saturating_mul(1024)
}

impl Progress {
    pub fn new(
        id: JobId,
        tenant: TenantId,
        draft: &Draft,
        placement: Placement,
        now: Time,
    ) -> Self {
        Self {
            id,
            tenant,
            key: draft.key.clone(),
            placement,
            stage: None,
            sequence: draft.sequence,
            parent: draft.parent,
            created_by: None,
            changed_by: None,
            revision: 0,
            phase: State::Scheduled,
            lease: None,
            cancelling: false,
            claims: 0,
            attempts: 0,
            attempts_before_replay: 0,
            snoozes: 0,
            run_at: draft.run_at,
            replayed_at: None,
            due_at: Some(draft.run_at.max(now)),
            finished_at: None,
            last_status: None,
            last_error: None,
            dead_reason: None,
        }
    }

    /// A receiver may have seen this job's id, so the id cannot be given a new meaning.
    pub fn has_started(&self) -> bool {
        self.claims > 0
    }

    pub fn wake_up(&self) -> Option<WakeUp> {
        let due_at = self.next_attempt_at()?;
        Some(WakeUp { due_at, lane: self.placement.lane, tenant: self.tenant })
    }

    pub fn cancel(&mut self, now: Time) -> Result<(), WrongState> {
        match self.state() {
            State::Scheduled | State::Retrying => self.finish(State::Cancelled, now),
            State::Running => self.cancelling = true,
            State::Cancelled => {}
            over @ (State::Delivered | State::Dead) => return Err(WrongState(over)),
        }
        Ok(())
    }

    pub fn move_to(&mut self, run_at: Time, now: Time) -> Result<(), WrongState> {
        self.next_attempt_at().ok_or(WrongState(self.state()))?;
        (self.run_at, self.due_at, self.replayed_at) = (run_at, Some(run_at.max(now)), None);
        Ok(())
    }

    /// Moves the job only if that makes it later.
    pub fn extend_to(&mut self, run_at: Time, now: Time) -> Result<(), WrongState> {
        match self.next_attempt_at() {
            Some(_) if self.has_started() => Err(WrongState(State::Retrying)),
            Some(due_at) if run_at <= due_at => Ok(()),
            _ => self.move_to(run_at, now),
        }
    }

    /// Gives a dead job a fresh set of attempts from `at`, or brings a retry forward to it.
    pub fn replay(&mut self, at: Time) -> Result<(), WrongState> {
        match self.state() {
            State::Dead => {
                self.phase = State::Scheduled;
                (self.attempts_before_replay, self.snoozes) = (self.attempts, 0);
                (self.finished_at, self.dead_reason) = (None, None);
            }
            State::Retrying => {}
            other => return Err(WrongState(other)),
        }
        (self.due_at, self.replayed_at) = (Some(at), Some(at));
        Ok(())
    }

    pub fn may_be_repaired(&self) -> Result<(), WrongState> {
        match self.state() {
            State::Scheduled | State::Retrying | State::Dead => Ok(()),
            other => Err(WrongState(other)),
        }
    }

    /// Has it wait where `placement` says, unless it does so already.
    pub fn place(&mut self, placement: Placement) {
        if !self.placement.agrees_with(&placement) {
            self.stage.take_if(|_| self.placement.key_queue() != placement.key_queue());
            self.placement = placement;
        }
    }

    /// Applies an outcome, unless its claim is over already. Returns whether it did.
    pub fn settle(&mut self, outcome: &Outcome, now: Time) -> bool {
        if self.state() != State::Running
            || (self.lease, self.claims) != (outcome.lease, outcome.claim)
        {
            return false;
        }
        self.lease = None;
        self.attempts += u32::from(outcome.counted_attempt().is_some());
        if let Some(attempt) = &outcome.attempt
            && outcome.verdict != Verdict::Interrupted
        {
            (self.last_status, self.last_error) = (attempt.status, attempt.error.clone());
        }
        match outcome.verdict {
            Verdict::Delivered => self.finish(State::Delivered, now),
            Verdict::AwaitUntil(at) => (self.phase, self.due_at) = (State::Running, Some(at)),
            _ if self.cancelling => self.finish(State::Cancelled, now),
            Verdict::RetryAt(at) => (self.phase, self.due_at) = (State::Retrying, Some(at)),
            Verdict::SnoozedUntil(at) => {
                (self.phase, self.due_at) = (State::Retrying, Some(at));
                self.snoozes += 1;
            }
            Verdict::Dead(reason) => {
                self.finish(State::Dead, now);
                self.dead_reason = Some(reason);
            }
            Verdict::PostponedTo(at) => {
                self.undo_claim();
                self.due_at = Some(at);
            }
            Verdict::Moved(placement) => {
                self.undo_claim();
                self.place(placement);
            }
            Verdict::Unreadable if self.phase == State::Running => self.phase = State::Retrying,
            Verdict::Interrupted | Verdict::Unreadable => {}
        }
        true
    }

    /// Brings its stage in line with its state. Every write ends with this.
    pub fn restage(&mut self) {
        self.stage = match (self.state(), self.stage) {
            _ if self.placement.key_queue().is_none() => None,
            (State::Running, _) => Some(Stage::Running),
            (State::Scheduled, None | Some(Stage::Waiting)) => Some(Stage::Waiting),
            (State::Scheduled | State::Retrying, _) => Some(Stage::Started),
            (State::Dead, Some(Stage::Blocking)) => Some(Stage::Blocking),
            (State::Dead | State::Delivered | State::Cancelled, _) => None,
        };
        if self.stage.is_some() {
            self.sequence.get_or_insert(first_sequence(minted_at(self.id.0).0 * 1000));
        }
    }

    /// What orders it within its stage. One that is not due sorts behind all that are.
    pub fn stage_at(&self, now: Time) -> Option<Time> {
        match (self.stage?, self.due_at) {
            (Stage::Waiting, Some(due_at)) if due_at <= now => Some(self.run_at.min(due_at)),
            (Stage::Waiting, _) if self.replayed_at.is_none() && !self.has_started() => {
                Some(self.run_at)
            }
            (_, due_at) => Some(due_at.unwrap_or(self.run_at)),
        }
    }

    /// No receiver has heard of this claim, so the job is as if it had not been claimed.
    fn undo_claim(&mut self) {
        self.claims = self.claims.saturating_sub(1);
        self.stage.take_if(|_| self.claims == 0);
    }

    fn finish(&mut self, phase: State, now: Time) {
        self.phase = phase;
        self.cancelling = false;
        (self.due_at, self.finished_at) = (None, Some(now));
    }
}
