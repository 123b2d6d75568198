//! Which of a schedule's runs are made, and what a `PUT` leaves of them.
//!
//! A run counts as missed only if no worker was there to make it. One that is late because the
//! workers are busy is always made.

use std::time::Duration;

use crate::model::schedule::{Schedule, Timetable};
use crate::model::time::Time;
use crate::store::Presence;

/// Workers count as away once none has been heard of for this long.
pub const ABSENCE: Duration = Duration::from_secs(3);
/// The rest wait for the next round, which keeps one transaction small.
const RUNS_PER_ROUND: usize = 100;

/// Since when a tenant's runs could be made without a break, by a worker that is here `now`.
pub fn served_since(workers: Option<Presence>, resumed_at: Option<Time>, now: Time) -> Time {
    let present = workers.filter(|workers| now.since(workers.seen_at) <= ABSENCE);
    present.map_or(now, |workers| workers.since).max(resumed_at.unwrap_or_default()).min(now)
}

/// The first run to make, if the one at `next_at` was to be next and service came back at `since`.
pub fn first_to_make(timetable: &Timetable, next_at: Time, since: Time) -> Option<Time> {
    if next_at >= since {
        return Some(next_at);
    }
    let kept = timetable.due_runs(next_at, since);
    kept.first().copied().or_else(|| timetable.next_after(since))
}

/// The runs to make `now`, oldest first, and the first one after those.
pub fn runs(
    timetable: &Timetable,
    next_at: Time,
    since: Time,
    now: Time,
) -> (Vec<Time>, Option<Time>) {
    let (mut runs, mut next) = (Vec::new(), first_to_make(timetable, next_at, since));
    while let Some(run) = next.filter(|&run| run <= now && runs.len() < RUNS_PER_ROUND) {
        runs.push(run);
        next = timetable.next_after(run);
    }
    (runs, next)
}

/// What a `PUT` of `new` stores. A new schedule keeps its `next_at`, so that a run which comes while
/// the request waits for the store is still made.
pub fn put(mut new: Schedule, old: Option<&Schedule>, paused: Option<bool>, now: Time) -> Schedule {
    new.spec.schedule = Some(new.name.clone());
    if let Some(old) = old {
        new.timetable = new.timetable.continuing(&old.timetable);
        new.created_at = old.created_at;
        // A run that is due this instant survives a PUT that repeats the timetable.
        new.next_at =
            old.next_at.filter(|_| new.timetable == old.timetable && !old.spec.is_damaged());
    }
    pause(new, paused.unwrap_or(old.is_some_and(|old| old.paused)), now)
}

/// The runs of a pause are not made up for.
pub fn pause(schedule: Schedule, paused: bool, now: Time) -> Schedule {
    let next_at = schedule.next_at.or_else(|| schedule.timetable.next_after(now));
    Schedule { paused, next_at: next_at.filter(|_| !paused), ..schedule }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::schedule::{Cadence, CatchUp};

    const START: Time = Time(1_800_000_000_000);

    fn at(seconds: i64) -> Time {
        Time(START.0 + seconds * 1000)
    }

    fn made(catch_up: CatchUp, since: i64, now: i64) -> (Vec<Time>, Option<Time>) {
        let each_minute = Cadence::Every(Duration::from_mins(1));
        let timetable = Timetable::new(each_minute, catch_up, None, None, START).unwrap();
        runs(&timetable, at(60), at(since), at(now))
    }

    #[test]
    fn a_run_that_is_late_while_a_worker_is_there_is_never_skipped() {
        for catch_up in [CatchUp::Latest, CatchUp::All, CatchUp::None] {
            assert_eq!(made(catch_up, 0, 59), (vec![], Some(at(60))));
            assert_eq!(made(catch_up, 0, 200), ([60, 120, 180].map(at).into(), Some(at(240))));
            assert_eq!(made(catch_up, 0, 60_000).1, Some(at(60 * 101)));
        }
    }

    #[test]
    fn catch_up_decides_only_the_runs_of_an_absence() {
        assert_eq!(made(CatchUp::All, 200, 250).0, [60, 120, 180, 240].map(at));
        assert_eq!(made(CatchUp::Latest, 200, 250).0, [180, 240].map(at));
        assert_eq!(made(CatchUp::None, 200, 250).0, [at(240)]);
        assert_eq!(made(CatchUp::None, 200, 200), (vec![], Some(at(240))));
    }

    #[test]
    fn a_silence_of_the_workers_or_a_suspension_breaks_the_service() {
        let seen = |seconds| Some(Presence { since: START, seen_at: at(seconds) });
        assert_eq!(served_since(seen(99), None, at(100)), START);
        assert_eq!(served_since(seen(99), Some(at(50)), at(100)), at(50));
        assert_eq!(served_since(seen(96), None, at(100)), at(100));
        assert_eq!(served_since(None, None, at(100)), at(100));
    }
}
