//! The rules for flow keys.

use super::*;
use crate::chaos::history::{Key, KeyedJob, Report, Visit};

/// A request for the job in `place`, which is answered after 100 ms.
fn visit(place: usize, at: i64, status: u16) -> Visit {
    let arrival =
        Arrival { payload: place, answered: ms(at + 100), status: Some(status), ..request(at) };
    Visit { arrival, report: None }
}

/// A 202, and a report half a second later.
fn reported(place: usize, at: i64, is_counted: bool) -> Visit {
    let report = Report { sent: ms(at + 500), counted: is_counted.then(|| ms(at + 510)) };
    Visit { report: Some(report), ..visit(place, at, 202) }
}

fn judge(is_ordered: bool, visits: &[Visit], fault: Option<(Harm, i64, i64)>) -> Vec<Breach> {
    let jobs = visits.iter().map(Visit::place).max().unwrap() + 1;
    let jobs = vec![KeyedJob { sent: ms(0) }; jobs];
    let keys = vec![Key { is_ordered, jobs, visits: visits.to_vec() }];
    let faults = Vec::from_iter(fault.map(|(harm, from, to)| Fault {
        part: Node(0),
        harm,
        began: ms(from),
        struck: ms(from),
        ended: ms(to),
    }));
    let history = History { stories: Vec::new(), schedule: None, keys, faults, nodes: 3 };
    let allowance = Allowance { slack: Duration::from_secs(1), catching_up: 0.0 };
    check(&history, allowance).key_breaches.into_iter().map(|(breach, _)| breach).collect()
}

#[test]
fn a_job_stays_first_until_it_is_delivered() {
    let in_order = [visit(0, 0, 500), visit(0, 200, 200), visit(1, 400, 200)];
    assert_eq!(judge(true, &in_order, None), []);
    let overtaken = [visit(0, 0, 500), visit(1, 200, 200), visit(0, 400, 200)];
    assert_eq!(judge(true, &overtaken, None), [OutOfOrder, OutOfOrder]);
    assert_eq!(judge(false, &overtaken, None), []);
}

#[test]
fn only_a_power_cut_or_a_frozen_sender_brings_an_earlier_job_back() {
    let back = [visit(0, 0, 200), visit(1, 200, 200), visit(0, 5000, 200)];
    assert_eq!(judge(true, &back, Some((Kill, 300, 4000))), [OutOfOrder]);
    assert_eq!(judge(true, &back, Some((PowerCut, 300, 4000))), []);
    let mut straggling = back.clone();
    straggling[2].arrival.started = ms(0);
    assert_eq!(judge(true, &straggling, Some((Freeze, 50, 4990))), []);
    assert_eq!(judge(true, &back, Some((Freeze, 50, 4990))), [OutOfOrder]);
}

#[test]
fn a_key_has_no_more_requests_under_way_than_it_may() {
    let two = [visit(0, 1000, 200), visit(1, 1050, 200)];
    assert_eq!(judge(true, &two, None), [TooManyAtOnce]);
    assert_eq!(judge(false, &two, None), []);
    let three = [visit(0, 1000, 200), visit(1, 1040, 200), visit(2, 1080, 200)];
    assert_eq!(judge(false, &three, None), [TooManyAtOnce]);
}

#[test]
fn a_key_keeps_to_its_rate() {
    assert_eq!(judge(false, &[visit(0, 0, 200), visit(1, 50, 200)], None), []);
    assert_eq!(judge(false, &[visit(0, 0, 200), visit(1, 49, 200)], None), [TooFast]);
}

#[test]
fn a_202_holds_its_place_and_delivers_nothing_until_its_report_counts() {
    assert_eq!(judge(true, &[reported(0, 0, true), visit(1, 600, 200)], None), []);
    assert_eq!(judge(true, &[reported(0, 0, true), visit(1, 300, 200)], None), [TooManyAtOnce]);
    assert_eq!(judge(true, &[reported(0, 0, false)], None), [Lost]);
    assert_eq!(judge(true, &[reported(0, 0, true), visit(0, 900, 200)], None), [Undone]);
}
