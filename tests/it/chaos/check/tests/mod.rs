//! Each rule can fail, and each excuse has an edge. Times are in milliseconds.

mod keys;
mod runs;

use std::time::Duration;

use jiff::Timestamp;

use super::Breach::{self, *};
use super::{Allowance, check};
use crate::chaos::history::Harm::*;
use crate::chaos::history::Part::{Bystander, Node, Postgres, RabbitMq, Redis};
use crate::chaos::history::{Arrival, Fault, Harm, History, Order, Part, Reply, Row, Story, Write};

const DUE: i64 = 10_000;
const NEW_DUE: i64 = 40_000;

/// Job `a`, created at 0 and due at [`DUE`], on three nodes, with a second of slack.
#[derive(Clone)]
struct Case {
    writes: Vec<Write>,
    arrivals: Vec<Arrival>,
    faults: Vec<Fault>,
    nodes: usize,
    catching_up: f64,
}

fn job() -> Case {
    nothing().write(0, Order::Put(ms(DUE)), Reply::Created("a".into()))
}

fn nothing() -> Case {
    Case {
        writes: Vec::new(),
        arrivals: Vec::new(),
        faults: Vec::new(),
        nodes: 3,
        catching_up: 0.0,
    }
}

fn ms(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap()
}

/// The first attempt of job `a`, from node 0, answered 200.
fn request(at: i64) -> Arrival {
    Arrival {
        job: "a".into(),
        payload: 0,
        run_at: ms(DUE),
        attempt: 1,
        node: 0,
        started: ms(at / 1000 * 1000),
        at: ms(at),
        answered: ms(at),
        status: Some(200),
    }
}

fn failure(attempt: u32, at: i64) -> Arrival {
    Arrival { attempt, status: Some(500), ..request(at) }
}

fn at_the_new_time(job: &str, payload: usize) -> Arrival {
    Arrival { job: job.into(), payload, run_at: ms(NEW_DUE), ..request(NEW_DUE) }
}

fn breaches(history: &History, catching_up: f64) -> Vec<Breach> {
    let found = check(history, Allowance { slack: Duration::from_secs(1), catching_up }).breaches;
    found.into_iter().map(|(breach, _)| breach).collect()
}

impl Case {
    fn write(&self, at: i64, order: Order, reply: Reply) -> Self {
        let mut case = self.clone();
        case.writes.push(Write { order, reply, sent: ms(at), answered: ms(at) });
        case
    }

    fn gets(&self, arrival: Arrival) -> Self {
        let mut case = self.clone();
        case.arrivals.push(arrival);
        case
    }

    fn fault(&self, part: Part, harm: Harm, from: i64, until: i64) -> Self {
        let mut case = self.clone();
        case.faults.push(Fault { part, harm, began: ms(from), struck: ms(from), ended: ms(until) });
        case
    }

    #[track_caller]
    fn shows(&self, expected: &[Breach]) {
        let Self { writes, arrivals, faults, nodes, catching_up } = self.clone();
        let stories = vec![Story { writes, arrivals, seen_delivered: None }];
        let history = History { stories, schedule: None, keys: Vec::new(), faults, nodes };
        assert_eq!(breaches(&history, catching_up), expected);
    }

    #[track_caller]
    fn may_be_late_by(&self, lateness: i64) {
        self.gets(request(DUE + lateness)).shows(&[]);
        self.gets(request(DUE + lateness + 1)).shows(&[Late]);
    }
}

#[test]
fn an_accepted_job_must_get_the_answer_that_ends_it() {
    job().gets(request(DUE)).shows(&[]);
    job().gets(Arrival { status: Some(410), ..request(DUE) }).shows(&[]);
    job().shows(&[Lost]);
    job().gets(failure(1, DUE)).shows(&[Lost]);
    job().fault(Postgres, Kill, 0, 1000).shows(&[Lost]);
    job().write(DUE, Order::Cancel, Reply::Refused).shows(&[Lost]);
    job().write(5000, Order::Move(ms(NEW_DUE)), Reply::Done).shows(&[Lost]);

    let key_was_free = job().write(5000, Order::Put(ms(NEW_DUE)), Reply::Created("b".into()));
    key_was_free.gets(at_the_new_time("b", 1)).shows(&[Lost]);
}

#[test]
fn a_write_with_an_unknown_result_happens_once_or_not_at_all() {
    let created = nothing().write(0, Order::Put(ms(DUE)), Reply::Unknown);
    created.shows(&[]);
    created.gets(request(DUE)).shows(&[]);
    created.gets(request(DUE)).gets(Arrival { job: "b".into(), ..request(DUE) }).shows(&[Unasked]);

    let moved = job().write(5000, Order::Move(ms(NEW_DUE)), Reply::Unknown);
    moved.gets(request(DUE)).shows(&[]);
    moved.gets(at_the_new_time("a", 0)).shows(&[]);
    moved.gets(request(DUE)).gets(at_the_new_time("a", 0)).shows(&[Duplicate]);
    moved.shows(&[Lost]);

    let cancelled = job().write(5000, Order::Cancel, Reply::Unknown);
    cancelled.shows(&[]);
    cancelled.gets(request(DUE)).shows(&[]);
}

#[test]
fn nothing_excuses_an_early_request() {
    job().fault(Node(0), Kill, 9000, 11_000).gets(request(DUE - 1)).shows(&[Early]);
}

#[test]
fn a_request_must_have_the_id_body_and_time_of_a_write() {
    let delivered = job().gets(request(DUE));
    delivered.gets(Arrival { job: "b".into(), ..request(DUE) }).shows(&[Unasked]);
    job().gets(Arrival { payload: 1, ..request(DUE) }).shows(&[Unasked, Lost]);

    let refused = job().write(DUE, Order::Move(ms(NEW_DUE)), Reply::Refused);
    refused.gets(at_the_new_time("a", 0)).shows(&[Unasked, Lost]);
}

#[test]
fn no_request_follows_a_200_to_a_cancel_move_or_replacement() {
    let cancelled = job().write(5000, Order::Cancel, Reply::Done);
    cancelled.shows(&[]);
    cancelled.gets(request(DUE)).shows(&[AfterWithdrawal]);
    cancelled.fault(Node(0), Kill, 9000, 11_000).gets(request(DUE)).shows(&[AfterWithdrawal]);

    let moved = job().write(5000, Order::Move(ms(NEW_DUE)), Reply::Done);
    let replaced = job().write(5000, Order::Put(ms(NEW_DUE)), Reply::Replaced("a".into()));
    for (case, payload) in [(moved, 0), (replaced, 1)] {
        case.gets(at_the_new_time("a", payload)).shows(&[]);
        let retry = Arrival { attempt: 2, ..at_the_new_time("a", payload) };
        case.gets(failure(1, DUE)).gets(retry).shows(&[AfterWithdrawal]);
    }
}

#[test]
fn only_the_attempt_in_flight_follows_a_202_or_a_replacement_under_a_new_id() {
    let cancelled = job().write(DUE, Order::Cancel, Reply::InFlight);
    let replaced = job().write(DUE, Order::Put(ms(NEW_DUE)), Reply::Replaced("b".into()));
    for case in [cancelled, replaced.gets(at_the_new_time("b", 1))] {
        let in_flight = case.gets(failure(1, DUE + 1));
        in_flight.shows(&[]);
        in_flight.gets(failure(2, DUE + 500)).shows(&[AfterWithdrawal]);
    }
}

#[test]
fn a_delivered_job_is_not_withdrawn_unless_the_result_was_lost() {
    let cancelled = job().write(30_000, Order::Cancel, Reply::Done);
    cancelled.gets(failure(1, DUE)).shows(&[]);
    cancelled.gets(request(DUE)).shows(&[WithdrawnAfterDelivery]);
    cancelled.gets(request(DUE)).fault(Node(0), Kill, DUE, 12_000).shows(&[]);
}

#[test]
fn a_frozen_node_may_finish_only_a_request_that_it_had_stamped() {
    let frozen = job().fault(Node(0), Freeze, DUE, 27_000);
    let cancelled = frozen.write(26_000, Order::Cancel, Reply::Done);
    let straggler = |at| Arrival { started: ms(DUE), ..request(at) };
    cancelled.gets(straggler(27_000)).shows(&[]);
    cancelled.gets(request(27_000)).shows(&[AfterWithdrawal]);
    cancelled.gets(Arrival { node: 1, ..straggler(27_000) }).shows(&[AfterWithdrawal]);
    cancelled.gets(straggler(28_001)).shows(&[AfterWithdrawal, Late]);
    frozen
        .write(5000, Order::Cancel, Reply::Done)
        .gets(straggler(27_000))
        .shows(&[AfterWithdrawal]);
}

#[test]
fn a_duplicate_needs_its_sender_to_fail_before_the_result_is_stored() {
    let twice = job().gets(request(DUE)).gets(request(30_000));
    twice.shows(&[Duplicate]);
    twice.fault(Node(0), Kill, 11_000, 12_000).shows(&[]);
    twice.fault(Node(0), Freeze, DUE, 27_000).shows(&[]);
    twice.fault(Postgres, Kill, DUE, 15_000).fault(Node(0), Kill, 16_000, 17_000).shows(&[]);
    twice.fault(Node(0), PowerCut, 11_500, 12_000).shows(&[]);
    twice.fault(Postgres, FreezeFailover, 11_000, 12_000).shows(&[]);

    for (part, harm, from, until) in [
        (Node(0), PowerCut, 11_501, 12_000),
        (Postgres, FreezeFailover, 11_001, 12_000),
        (Postgres, FreezeFailover, 8999, 12_000),
        (Postgres, CrashFailover, DUE, 12_000),
        (Postgres, NewStandby, DUE, 27_000),
        (Postgres, TableLock, DUE, 14_000),
        (Postgres, ReadOnly, DUE, 14_000),
        (Node(0), Kill, 11_001, 12_000),
        (Node(0), Kill, 8000, 9000),
        (Node(1), Kill, DUE, 12_000),
        (Node(0), Freeze, DUE, 15_000),
        (Node(0), Restart, DUE, 12_000),
        (Postgres, Kill, DUE, 27_000),
        (RabbitMq, Wipe, DUE, 27_000),
        (Redis, Freeze, DUE, 27_000),
    ] {
        twice.fault(part, harm, from, until).shows(&[Duplicate]);
    }
    twice.fault(Node(0), Kill, DUE, 12_000).gets(request(31_000)).shows(&[Duplicate]);
}

#[test]
fn not_even_a_power_cut_may_undo_what_a_refusal_showed() {
    let cut = job().gets(request(DUE)).fault(Node(0), PowerCut, 10_200, 12_000);
    let repeated = cut.gets(request(12_000));
    repeated.write(13_000, Order::Cancel, Reply::Refused).shows(&[]);
    repeated.write(10_100, Order::Cancel, Reply::Refused).shows(&[Undone]);
}

#[test]
fn a_bystander_excuses_nothing() {
    let damage = [Row::Job, Row::Schedule, Row::Keyring].map(Damage);
    for harm in damage.into_iter().chain([OldTransaction, FullNode]) {
        let beside = job().fault(Bystander, harm, 0, 30_000);
        beside.may_be_late_by(1000);
        beside.gets(request(DUE)).gets(request(DUE)).shows(&[Duplicate]);
    }
}

#[test]
fn a_database_that_takes_no_write_excuses_lateness_until_the_nodes_have_caught_up() {
    job().fault(Postgres, TableLock, 9000, 12_000).may_be_late_by(5000);
    job().fault(Postgres, ReadOnly, 9000, 12_000).may_be_late_by(5000);
    job().fault(Postgres, NewStandby, 9000, 12_000).may_be_late_by(3000);
    for failover in [CrashFailover, FreezeFailover] {
        job().fault(Postgres, failover, 9000, 12_000).may_be_late_by(20_000);
        job().fault(Postgres, failover, DUE, 12_000).may_be_late_by(30_000);
        job().fault(Postgres, failover, -9000, -4000).may_be_late_by(2000);
        job().fault(Postgres, failover, -9000, -5000).may_be_late_by(1000);
    }

    let under_load = Case { catching_up: 0.5, ..job() };
    under_load.fault(Postgres, Freeze, 8000, 12_000).may_be_late_by(5000);
    under_load.fault(Postgres, Freeze, -24_000, -1000).may_be_late_by(1500);
    under_load.fault(Redis, Freeze, 8000, 12_000).may_be_late_by(1000);

    let catching_up = under_load.fault(Postgres, Freeze, 8000, 12_000);
    catching_up.fault(Node(0), Kill, 13_000, 16_000).may_be_late_by(21_000);
    catching_up.fault(Node(0), Kill, 15_001, 16_000).may_be_late_by(5000);
}

#[test]
fn an_outage_of_the_store_puts_off_the_loss_of_a_lease() {
    let orphaned = job().fault(Node(0), Kill, DUE, 12_000);
    orphaned.fault(Postgres, Freeze, 12_000, 15_000).may_be_late_by(18_000);
    orphaned.fault(Postgres, Freeze, 20_000, 23_000).may_be_late_by(26_000);
    orphaned.fault(Postgres, Freeze, 26_001, 27_000).may_be_late_by(20_000);
    orphaned.fault(Redis, Freeze, 20_000, 23_000).may_be_late_by(18_000);

    let put_off = orphaned.fault(Postgres, Freeze, 20_000, 23_000);
    put_off.fault(Postgres, TableLock, 30_000, 34_000).may_be_late_by(37_000);
}

#[test]
fn a_retry_is_no_duplicate_but_a_repeated_attempt_is() {
    let failed = job().gets(failure(1, DUE));
    failed.gets(Arrival { attempt: 2, ..request(11_000) }).shows(&[]);
    failed.gets(request(11_000)).shows(&[Duplicate]);
}

#[test]
fn lateness_is_bounded_by_what_each_fault_can_do() {
    job().may_be_late_by(1000);
    job().fault(Redis, Kill, 5000, 20_000).may_be_late_by(1000);
    job().fault(Node(0), Restart, DUE, 20_000).may_be_late_by(1000);
    job().fault(Node(0), Kill, 11_001, 20_000).may_be_late_by(1000);
    job().fault(RabbitMq, Wipe, 1000, 3999).may_be_late_by(1000);
    job().fault(Node(0), Kill, -5000, -1).may_be_late_by(1000);
    job().fault(Node(0), Freeze, -6000, -1).may_be_late_by(1000);
    job().fault(Node(0), Freeze, -9000, -2001).may_be_late_by(1000);

    job().fault(Node(0), Freeze, -8000, -2000).may_be_late_by(3000);
    job().fault(RabbitMq, Wipe, 5000, 60_000).may_be_late_by(3000);
    job().fault(Node(0), Kill, DUE - 1, 20_000).may_be_late_by(3000);
    job().fault(Node(0), Freeze, DUE - 1, 27_000).may_be_late_by(3000);

    job().fault(Node(0), Kill, DUE, 12_000).may_be_late_by(18_000);
    job().fault(Node(0), Freeze, DUE, 12_000).may_be_late_by(5000);
    job().fault(Postgres, Freeze, DUE, 15_000).may_be_late_by(6000);
    job().fault(Postgres, Kill, 9000, 15_000).may_be_late_by(8000);
    job().fault(Postgres, Kill, DUE, 15_000).may_be_late_by(18_000);
    Case { nodes: 1, ..job() }.fault(Node(0), Kill, DUE, 12_000).may_be_late_by(5000);

    let being_changed = job().write(9000, Order::Cancel, Reply::Unknown);
    being_changed.fault(Node(0), Freeze, 9000, 27_000).may_be_late_by(7000);

    let mut answered_late = job();
    answered_late.writes[0].answered = ms(13_000);
    answered_late.fault(Node(0), Kill, 11_000, 12_000).may_be_late_by(19_000);
    answered_late.fault(Node(0), Kill, DUE - 1, 12_000).may_be_late_by(6000);
}
