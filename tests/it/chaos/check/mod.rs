//! Holds the clients' history against the receivers'. It does no I/O and reads no clock.

mod bookings;
mod excuses;
mod keys;
mod runs;
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use self::bookings::{Booking, Fate};
use self::excuses::Excuses;
pub use self::excuses::{Allowance, Cause};
use super::history::{Arrival, History, Order, Reply, Story, Visit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// An accepted job, or a run of the schedule, never got the answer that ends it.
    Lost,
    Early,
    /// A request started after its job was cancelled, moved or replaced.
    AfterWithdrawal,
    /// A cancel, move or replacement answered 200 for a job that had been delivered.
    WithdrawnAfterDelivery,
    /// An attempt was made again, and no fault can have lost its result.
    Duplicate,
    /// Later than the faults of the time can explain.
    Late,
    /// No write asked for this request: not its id, its body or its time.
    Unasked,
    /// A run of the schedule was sent or shown under more than one id.
    Doubled,
    /// A request started after a read or a refusal had shown its job as finished.
    Undone,
    /// A job of an ordered key was sent before an earlier one was delivered, or after a later one.
    OutOfOrder,
    /// A key had more requests under way, or awaiting their report, than it may.
    TooManyAtOnce,
    /// A key's requests came faster than its rate.
    TooFast,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub breaches: Vec<(Breach, Story)>,
    pub key_breaches: Vec<(Breach, Vec<Visit>)>,
    pub runs: usize,
    pub explained_duplicates: usize,
    /// Requests that a frozen node had started before a withdrawal, and sent after it.
    pub stragglers: usize,
    /// Of first requests, by the gravest fault that can have delayed them.
    pub lateness: BTreeMap<Cause, Vec<Duration>>,
}

pub fn check(history: &History, allowance: Allowance) -> Findings {
    let excuses = Excuses::new(&history.faults, history.nodes == 1, allowance);
    let runs = history.schedule.as_ref().map(runs::stories).unwrap_or_default();
    let mut findings = Findings { runs: runs.len(), ..Findings::default() };
    let (doubled, runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.writes.len() > 1);
    findings.breaches.extend(doubled.into_iter().map(|run| (Breach::Doubled, run)));
    for story in history.stories.iter().chain(&runs) {
        Judge { story, excuses: &excuses, findings: &mut findings }.hear();
    }
    for (breach, visits) in history.keys.iter().flat_map(|key| keys::breaches(key, &excuses)) {
        findings.key_breaches.push((breach, visits.into_iter().cloned().collect()));
    }
    findings
}

struct Judge<'a> {
    story: &'a Story,
    excuses: &'a Excuses<'a>,
    findings: &'a mut Findings,
}

impl Judge<'_> {
    fn hear(mut self) {
        let bookings = bookings::of(self.story);
        self.requests_were_asked_for(&bookings);
        self.duplicates_are_explained();
        self.nothing_is_lost(&bookings);
        self.what_was_shown_stands(&bookings);
        for booking in &bookings {
            self.withdrawal_is_final(booking);
            self.first_request_is_on_time(booking);
        }
    }

    fn require(&mut self, holds: bool, otherwise: Breach) {
        if !holds {
            self.findings.breaches.push((otherwise, self.story.clone()));
        }
    }

    fn requests_were_asked_for(&mut self, bookings: &[Booking]) {
        for arrival in &self.story.arrivals {
            self.require(bookings.iter().any(|booking| booking.covers(arrival)), Breach::Unasked);
            self.require(arrival.at >= arrival.run_at, Breach::Early);
        }
    }

    fn duplicates_are_explained(&mut self) {
        let mut latest: BTreeMap<&str, &Arrival> = BTreeMap::new();
        for arrival in &self.story.arrivals {
            if let Some(earlier) = latest.insert(&arrival.job, arrival)
                && (earlier.ends_the_job() || arrival.attempt <= earlier.attempt)
            {
                let is_explained = self.excuses.result_may_be_lost(earlier);
                self.findings.explained_duplicates += usize::from(is_explained);
                self.require(is_explained, Breach::Duplicate);
            }
        }
    }

    fn nothing_is_lost(&mut self, bookings: &[Booking]) {
        let has_ended = |booking: &Booking| booking.arrivals.iter().any(|a| a.ends_the_job());
        for booking in bookings {
            match booking.fate {
                Fate::Stands => self.require(has_ended(booking), Breach::Lost),
                Fate::PerhapsSuperseded => {
                    let is_kept = has_ended(booking) || bookings.last().is_some_and(has_ended);
                    self.require(is_kept, Breach::Lost);
                }
                Fate::Withdrawn(_) | Fate::LastAttempt(_) | Fate::Unknown => {}
            }
        }
    }

    fn withdrawal_is_final(&mut self, booking: &Booking) {
        let (since, in_flight) = match booking.fate {
            Fate::Withdrawn(since) => (since, 0),
            Fate::LastAttempt(since) => (since, 1),
            Fate::Stands | Fate::PerhapsSuperseded | Fate::Unknown => return,
        };
        let (before, after): (Vec<&Arrival>, Vec<_>) =
            booking.arrivals.iter().partition(|arrival| arrival.at <= since);
        let stragglers = after.iter().filter(|a| self.excuses.was_frozen_under_way(a, since));
        let stragglers = stragglers.count();
        self.findings.stragglers += stragglers;
        self.require(after.len() - stragglers <= in_flight, Breach::AfterWithdrawal);

        if in_flight == 0 {
            let mut deliveries = before.iter().filter(|arrival| arrival.is_delivery());
            let are_unknown = deliveries.all(|delivery| self.excuses.result_may_be_lost(delivery));
            self.require(are_unknown, Breach::WithdrawnAfterDelivery);
        }
    }

    fn what_was_shown_stands(&mut self, bookings: &[Booking]) {
        let refused_cancel =
            self.story.writes.last().filter(|write| {
                matches!((write.order, &write.reply), (Order::Cancel, Reply::Refused))
            });
        let shown = self.story.seen_delivered.or(refused_cancel.map(|write| write.answered));
        let (Some(shown), Some(booking)) = (shown, bookings.last()) else { return };
        let mut after = booking.arrivals.iter().filter(|arrival| arrival.at > shown);
        self.require(after.all(|a| self.excuses.was_frozen_under_way(a, shown)), Breach::Undone);
    }

    fn first_request_is_on_time(&mut self, booking: &Booking) {
        let first = booking.arrivals.iter().map(|arrival| arrival.at).min();
        let (Some(first), Some(due)) = (first, booking.due()) else { return };
        let (deadline, cause) = self.excuses.deadline(
            booking.write.sent,
            (booking.earliest_claim(), due),
            &self.story.writes,
        );
        let lateness = first.duration_since(due).try_into().unwrap_or_default();
        self.findings.lateness.entry(cause).or_default().push(lateness);
        self.require(first <= deadline, Breach::Late);
    }
}
