//! How many of a flow's due jobs may start, and when to ask again.

use std::time::Duration;

use super::claim::Remainder;
use super::pace::{Pace, Rate};
use crate::model::flow::Flow;
use crate::model::id::TenantId;
use crate::model::job::Position;
use crate::model::streak::Sign;
use crate::model::time::Time;
use crate::store::{InFlight, StoredFlow};

/// How soon to ask again when a flow is at its concurrency. The node whose attempt ends asks at once.
const FULL_PAUSE: Duration = Duration::from_secs(1);

/// What a `PUT` of `flow` stores. `None` leaves it paused or not, as it was.
pub fn put(
    tenant: TenantId,
    flow: Flow,
    old: Option<&StoredFlow>,
    paused: Option<bool>,
    now: Time,
) -> StoredFlow {
    let (revision, flow) = (flow.revision, Flow { created_at: now, ..flow });
    let flow = flow.replacing(old.map(|old| &old.flow), paused);
    let mut stored = StoredFlow::new(tenant, Flow { revision, ..flow }, 0);
    if let Some(old) = old {
        (stored.next_start_micros, stored.window_end_micros) =
            (old.next_start_micros, old.window_end_micros);
        stored.review_from =
            if old.flow.keys == stored.flow.keys { old.review_from } else { Some(i64::MIN) };
        if stored.flow.breaker.failures.is_some() {
            stored.streak = old.streak;
            stored.probe_at = old.probe_at.min(now + stored.flow.breaker.probe_every);
        }
    }
    forfeit_wait(&mut stored, now);
    stored
}

/// The time before a change, a resume or a recovery earns no more starts than a burst.
fn forfeit_wait(stored: &mut StoredFlow, now: Time) {
    let saved = rate(stored).map_or(0, Rate::saved_micros);
    if !stored.flow.is_windowed {
        stored.next_start_micros = stored.next_start_micros.max(now.0 * 1000 - saved);
    }
}

/// Tells its breaker of an attempt. Returns whether that has opened or closed it.
pub fn note(stored: &mut StoredFlow, sign: Sign, now: Time) -> bool {
    let Some(failures) = stored.flow.breaker.failures else { return false };
    let has_turned = stored.streak.note(sign, failures, Duration::MAX);
    if has_turned {
        stored.probe_at = now + stored.flow.breaker.probe_every;
        forfeit_wait(stored, now);
    }
    has_turned
}

/// Until when its breaker lets nothing through.
pub fn shut_until(stored: &StoredFlow, now: Time) -> Option<Time> {
    Some(stored.probe_at).filter(|&probe_at| stored.streak.is_tripped && now < probe_at)
}

/// Whether [`room`] depends on what is in flight.
pub fn is_bounded(stored: &StoredFlow) -> bool {
    stored.flow.concurrency.is_some() || stored.streak.is_tripped
}

/// How many more jobs its concurrency allows, and an open breaker.
pub fn room(stored: &StoredFlow, in_flight: InFlight) -> usize {
    let free = |limit| u64::from(limit).saturating_sub(in_flight.all()) as usize;
    let probes =
        if stored.streak.is_tripped { usize::from(in_flight.leased == 0) } else { usize::MAX };
    stored.flow.concurrency.map_or(usize::MAX, free).min(probes)
}

/// Whether its rate would have let a job start at `time`.
pub fn rate_allowed_by(stored: &StoredFlow, time: Time) -> bool {
    pace(stored, Time::EPOCH, time).is_none_or(|pace| pace.allowance(time) > 0)
}

/// No more than this many may start, whatever is due and in flight.
pub fn most_starts(stored: &StoredFlow, slots: usize, now: Time) -> usize {
    Allowance::new(stored, InFlight::default(), Time::EPOCH, slots, now).starts
}

fn rate(StoredFlow { flow, .. }: &StoredFlow) -> Option<Rate> {
    Some(Rate { per_second: flow.rate_per_second?, burst: flow.burst })
}

fn pace(stored: &StoredFlow, waiting_since: Time, now: Time) -> Option<Pace> {
    let (rate, next_micros) = (rate(stored)?, stored.next_start_micros);
    Some(match stored.flow.is_windowed {
        true => Pace::windowed(rate, next_micros, stored.window_end_micros, now),
        false => Pace::new(rate, next_micros, waiting_since, now),
    })
}

/// What one claim may start.
pub struct Allowance {
    pub starts: usize,
    room: usize,
    pace: Option<Pace>,
    now: Time,
}

impl Allowance {
    /// `waiting_since` is when the flow's first waiting job fell due.
    pub fn new(
        stored: &StoredFlow,
        in_flight: InFlight,
        waiting_since: Time,
        slots: usize,
        now: Time,
    ) -> Self {
        let (room, pace) = (room(stored, in_flight), pace(stored, waiting_since, now));
        let starts = pace.map_or(usize::MAX, |pace| pace.allowance(now)).min(room).min(slots);
        Self { starts, room, pace, now }
    }

    /// Charges the flow for the requests that will be sent. Returns whether that has changed it.
    pub fn spend(&mut self, stored: &mut StoredFlow, requests: usize) -> bool {
        if requests == 0 {
            return false;
        }
        if let Some(pace) = &mut self.pace {
            pace.spend(requests);
            (stored.next_start_micros, stored.window_end_micros) =
                (pace.next_micros, pace.window_end_micros.unwrap_or(0));
        }
        if stored.streak.is_tripped {
            stored.probe_at = self.now + stored.flow.breaker.probe_every;
        }
        self.pace.is_some() || stored.streak.is_tripped
    }

    /// For a claim that took `taken` jobs, and left the due job at `next`.
    pub fn remainder(
        &self,
        taken: usize,
        filled_its_slots: bool,
        next: Option<Position>,
    ) -> Remainder {
        match next {
            None => Remainder::NothingBy(self.now),
            Some(next) if filled_its_slots => Remainder::MoreFrom(next),
            Some(next) => {
                let paced = self
                    .pace
                    .filter(|_| taken < self.room)
                    .map(|pace| pace.next_start().max(self.now));
                Remainder::NotBefore(paced.unwrap_or(self.now + FULL_PAUSE), next)
            }
        }
    }
}
