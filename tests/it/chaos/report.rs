//! A run's result, for people.

use std::collections::BTreeMap;

use super::check::Findings;
use super::history::{Harm, History, Order, Reply, Write};

const EXAMPLES_OF_EACH_BREACH: usize = 5;

pub fn print(history: &History, findings: &Findings) {
    let mut writes: BTreeMap<_, usize> = BTreeMap::new();
    for write in history.stories.iter().flat_map(|story| &story.writes) {
        *writes.entry(describe(write)).or_default() += 1;
    }
    let requests: usize = history.stories.iter().map(|story| story.arrivals.len()).sum();
    let visits = || history.keys.iter().flat_map(|key| &key.visits);
    println!();
    for (what, count) in writes.into_iter().chain([
        ("runs of the schedule", findings.runs),
        ("faults", history.faults.iter().filter(|fault| fault.harm != Harm::NewStandby).count()),
        ("requests received", requests),
        ("jobs with a flow key", history.keys.iter().map(|key| key.jobs.len()).sum()),
        ("requests for them", visits().count()),
        ("reports", visits().filter(|visit| visit.report.is_some()).count()),
        ("duplicates that a fault explains", findings.explained_duplicates),
        ("requests that a freeze held past a withdrawal", findings.stragglers),
        ("breaches", findings.breaches.len() + findings.key_breaches.len()),
    ]) {
        println!("{count:>8}  {what}");
    }

    println!("\nlateness in ms      jobs      p50      p99    worst");
    for (cause, lateness) in &findings.lateness {
        let mut sorted = lateness.clone();
        sorted.sort_unstable();
        let [p50, p99, worst] = [50, 99, 100].map(|p| sorted[(sorted.len() - 1) * p / 100]);
        let [p50, p99, worst] = [p50, p99, worst].map(|lateness| lateness.as_millis());
        println!("{:<15}{:>9}{p50:>9}{p99:>9}{worst:>9}", format!("{cause:?}"), sorted.len());
    }
    print_breaches(history, findings);
}

fn print_breaches(history: &History, findings: &Findings) {
    let mut stories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (breach, story) in &findings.breaches {
        stories.entry(breach).or_default().push(story);
    }
    for (breach, stories) in &stories {
        println!("\n{breach:?}: {} times, such as", stories.len());
        for story in stories.iter().step_by(stories.len().div_ceil(EXAMPLES_OF_EACH_BREACH)) {
            story.writes.iter().for_each(|write| println!("  {write:?}"));
            story.arrivals.iter().for_each(|arrival| println!("    {arrival:?}"));
            story.seen_delivered.inspect(|at| println!("  read as delivered at {at}"));
            println!();
        }
    }
    for (breach, visits) in findings.key_breaches.iter().take(EXAMPLES_OF_EACH_BREACH) {
        println!("\n{breach:?} in a flow key:");
        visits.iter().for_each(|visit| println!("    {visit:?}"));
    }
    if !stories.is_empty() || !findings.key_breaches.is_empty() {
        history.faults.iter().for_each(|fault| println!("{fault:?}"));
    }
}

fn describe(write: &Write) -> &'static str {
    match (write.order, &write.reply) {
        (_, Reply::Created(_)) => "jobs created",
        (_, Reply::Replaced(_)) => "jobs replaced by key",
        (Order::Cancel, Reply::Done) => "jobs cancelled",
        (_, Reply::Done) => "jobs moved",
        (_, Reply::InFlight) => "jobs cancelled during an attempt",
        (_, Reply::Refused) => "writes refused as too late",
        (_, Reply::Unknown) => "writes with an unknown result",
    }
}
