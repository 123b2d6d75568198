//! Which of one flow key's jobs may start, and when the key should have its next turn.

use super::pace::{Pace, Rate};
use crate::model::flow::KeyRules;
use crate::model::job::Progress;
use crate::model::time::Time;

/// One key, as a claim finds it.
#[derive(Default)]
pub struct KeyState {
    /// In an ordered flow, its first job. Otherwise the first few that are not running: one more
    /// of each stage than may start.
    pub front: Vec<Progress>,
    /// Counted only if the key has a concurrency.
    pub running: u64,
    pub next_start_micros: i64,
}

pub struct Service {
    pub starts: Vec<Progress>,
    /// `None` if only a write to one of its jobs can let another start.
    pub next_turn: Option<Time>,
    /// Its new `next_start_micros`, and from when that makes no difference.
    pub pace: Option<(i64, Time)>,
}

/// Starts no more than `most`.
pub fn serve(rules: &KeyRules, key: KeyState, most: usize, now: Time) -> Service {
    let later = key.front.iter().filter_map(Progress::next_attempt_at).filter(|&at| at > now).min();
    let mut starts = key.front;
    starts.retain(|job| job.next_attempt_at().is_some_and(|at| at <= now));
    let (due, waiting_since) = (starts.len(), starts.iter().filter_map(|job| job.due_at).min());

    let limit = if rules.ordered { Some(1) } else { rules.concurrency };
    let room =
        limit.map_or(usize::MAX, |limit| u64::from(limit).saturating_sub(key.running) as usize);
    let rate = rules.rate_per_second.map(|per_second| Rate { per_second, burst: rules.burst });
    let mut pace =
        rate.map(|rate| Pace::new(rate, key.next_start_micros, waiting_since.unwrap_or(now), now));
    starts.truncate(pace.map_or(most, |pace| pace.allowance(now).min(most)).min(room));
    pace.iter_mut().for_each(|pace| pace.spend(starts.len()));

    let next_turn = match starts.len() {
        started if started == room => None,
        started if started < due => Some(pace.map_or(now, |pace| pace.next_start().max(now))),
        _ => later,
    };
    let kept = |(pace, rate): (Pace, Rate)| {
        (pace.next_micros, Time((pace.next_micros + rate.saved_micros()) / 1000 + 1))
    };
    Service { pace: pace.zip(rate).filter(|_| !starts.is_empty()).map(kept), starts, next_turn }
}
