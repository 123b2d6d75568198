//! The rules for a schedule's runs can fail too.

use super::{DUE, breaches, ms, request};
use crate::chaos::check::Breach::{self, *};
use crate::chaos::history::{Arrival, Fault, Harm, History, Part, Schedule, Sighting};

const SECOND_RUN: i64 = DUE + 1000;

fn run(job: &str, due: i64, at: i64) -> Arrival {
    Arrival { job: job.into(), run_at: ms(due), ..request(at) }
}

fn sighting(job: &str, is_delivered: bool) -> Sighting {
    Sighting { job: job.into(), run_at: ms(SECOND_RUN), is_delivered, at: ms(11_050) }
}

/// A schedule with two runs, of which the first went well. The power is cut just after the second.
#[track_caller]
fn shows(arrivals: &[Arrival], sightings: &[Sighting], expected: &[Breach]) {
    let arrivals = [&[run("a", DUE, DUE)], arrivals].concat();
    let (first, until, sightings) = (ms(DUE), ms(SECOND_RUN), sightings.to_vec());
    let (began, ended) = (ms(11_100), ms(11_800));
    let cut = Fault { part: Part::Node(0), harm: Harm::PowerCut, began, struck: began, ended };
    let schedule = Some(Schedule { first, until, sightings, arrivals });
    let history =
        History { stories: Vec::new(), schedule, keys: Vec::new(), faults: vec![cut], nodes: 1 };
    assert_eq!(breaches(&history, 0.0), expected);
}

#[test]
fn each_run_must_arrive_on_time_and_no_other() {
    shows(&[run("b", SECOND_RUN, SECOND_RUN)], &[], &[]);
    shows(&[], &[], &[Lost]);
    shows(&[], &[sighting("b", false)], &[Lost]);
    shows(&[run("c", 12_000, 12_000)], &[], &[Lost]);
    shows(&[run("b", SECOND_RUN, SECOND_RUN - 1)], &[], &[Early]);
    shows(&[run("b", SECOND_RUN, 14_801)], &[], &[Late]);
    shows(&[run("b", SECOND_RUN, SECOND_RUN), run("c", 11_001, 11_001)], &[], &[Unasked]);
}

#[test]
fn a_power_cut_may_repeat_a_run_but_only_under_its_id() {
    let before = run("b", SECOND_RUN, SECOND_RUN);
    shows(&[before.clone(), run("b", SECOND_RUN, 11_900)], &[sighting("b", false)], &[]);
    shows(&[before, run("c", SECOND_RUN, 11_900)], &[], &[Doubled]);
    shows(&[run("c", SECOND_RUN, 11_900)], &[sighting("b", false)], &[Doubled]);
}

#[test]
fn a_run_that_a_read_showed_as_delivered_is_not_repeated() {
    let twice = [run("b", SECOND_RUN, SECOND_RUN), run("b", SECOND_RUN, 11_900)];
    shows(&twice[..1], &[sighting("b", true)], &[]);
    shows(&twice, &[sighting("b", true)], &[Undone]);
}
