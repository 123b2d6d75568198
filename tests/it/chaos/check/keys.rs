//! The rules for the jobs of one flow key: their order, their limits, and their reports.

use super::Breach;
use super::excuses::Excuses;
use crate::chaos::history::{KEY_CONCURRENCY, KEY_SPACING, Key, Visit};

/// Each breach, with the requests that show it.
pub fn breaches<'a>(key: &'a Key, excuses: &Excuses) -> Vec<(Breach, Vec<&'a Visit>)> {
    let mut found = Vec::new();
    for place in 0..key.jobs.len() {
        let visits = Vec::from_iter(key.visits.iter().filter(|visit| visit.place() == place));
        if !visits.iter().any(|visit| visit.is_delivery()) {
            found.push((Breach::Lost, visits.clone()));
        }
        let reported = visits.iter().filter_map(|visit| visit.report?.counted).min();
        let is_undone = |reported| {
            let mut after = visits.iter().filter(|visit| visit.arrival.at > reported);
            after.any(|visit| !excuses.was_frozen_under_way(&visit.arrival, reported))
        };
        if reported.is_some_and(is_undone) {
            found.push((Breach::Undone, visits));
        }
    }
    found.extend(crowds(key, excuses).map(|crowd| (Breach::TooManyAtOnce, crowd)));
    match key.is_ordered {
        true => found.extend(overtakings(key, excuses).map(|pair| (Breach::OutOfOrder, pair))),
        false => found.extend(rushes(key).map(|batch| (Breach::TooFast, batch))),
    }
    found
}

/// Requests that were under way together. One whose result may be lost holds no place.
fn crowds<'a>(key: &'a Key, excuses: &Excuses) -> impl Iterator<Item = Vec<&'a Visit>> {
    let limit = if key.is_ordered { 1 } else { KEY_CONCURRENCY };
    let mut under_way: Vec<&Visit> = Vec::new();
    key.visits.iter().filter_map(move |visit| {
        under_way.retain(|earlier| earlier.work_ended() > visit.arrival.at);
        under_way.push(visit);
        let holding = under_way.iter().filter(|visit| !excuses.result_may_be_lost(&visit.arrival));
        (under_way.len() > limit && holding.count() > limit).then(|| under_way.clone())
    })
}

/// Requests for another job than the first that is not yet delivered, or the last that is.
fn overtakings<'a>(key: &'a Key, excuses: &Excuses) -> impl Iterator<Item = Vec<&'a Visit>> {
    let (mut delivered, mut latest) = (0, None::<&Visit>);
    key.visits.iter().filter_map(move |visit| {
        if let Some(earlier) = latest.filter(|earlier| visit.place() < earlier.place()) {
            if excuses.was_frozen_under_way(&visit.arrival, earlier.arrival.at) {
                return None;
            }
            if !excuses.power_was_cut(earlier.arrival.at, visit.arrival.at) {
                return Some(vec![earlier, visit]);
            }
        }
        let is_too_soon = visit.place() > delivered;
        let shown = is_too_soon.then(|| latest.into_iter().chain([visit]).collect());
        delivered = delivered.max(visit.place() + usize::from(visit.is_delivery()));
        latest = Some(visit);
        shown
    })
}

/// Batches whose requests came faster than the key's rate allows, however soon they were stored.
fn rushes(key: &Key) -> impl Iterator<Item = Vec<&Visit>> {
    key.jobs.chunk_by(|one, next| one.sent == next.sent).filter_map(|batch| {
        let sent = batch[0].sent;
        let visits = key.visits.iter().filter(|visit| key.jobs[visit.place()].sent == sent);
        let visits = Vec::from_iter(visits);
        let mut turns = visits.iter().zip(0..);
        turns.any(|(visit, turn)| visit.arrival.at < sent + KEY_SPACING * turn).then_some(visits)
    })
}
