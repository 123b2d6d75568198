//! What each fault can explain, and no more. A fault of Redis or of a bystander explains nothing,
//! and one of RabbitMQ only a wait for the sweeper. A duplicate takes a node that died or froze, or
//! a primary that froze for good.

use std::time::Duration;

use jiff::Timestamp;

use crate::chaos::history::{Arrival, Fault, Harm, Part, Write};

/// From a claim until the job is free again, if its worker does not report.
const LEASE: Duration = Duration::from_secs(15);
/// A node trusts a lease for 13 s, and claimed the job a little before it froze.
const FREEZE_THAT_LOSES_A_LEASE: Duration = Duration::from_secs(11);
/// For the sweeper to find a job that has no ticket.
const SWEEP: Duration = Duration::from_secs(2);
/// After an outage of the store, leases are left alone for this long.
const LEASE_AMNESTY: Duration = Duration::from_secs(10);
/// PostgreSQL then ends the transaction of a frozen node, and frees its locks.
pub const IDLE_TRANSACTION: Duration = Duration::from_secs(5);
/// Two heartbeats, after which RabbitMQ drops a node's connections.
const FREEZE_THAT_LOSES_THE_BROKER: Duration = Duration::from_secs(6);
/// For a node to close those connections and open new ones. Meanwhile it issues no ticket.
const RECONNECTION: Duration = Duration::from_secs(2);
/// From the broker's return until its queues and tickets are back too.
const BROKER_RECOVERY: Duration = Duration::from_secs(6);
/// From the promotion of a standby until the nodes deliver again.
const FAILOVER: Duration = Duration::from_secs(15);
/// From the commit of a result on SQLite until a checkpoint has synced it.
const UNSYNCED: Duration = Duration::from_millis(500);

/// What the machine is granted, whatever the fault.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// How long a step may take with no fault: to start a due job, or to store a result.
    pub slack: Duration,
    /// How many seconds it takes to work off the jobs of each second in which the store was away.
    pub catching_up: f64,
}

/// What can have delayed a job, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NoFault,
    BrokerAway,
    /// A node or PostgreSQL failed while the job waited, perhaps between its commit and its ticket.
    TicketLost,
    /// PostgreSQL, or the only node.
    StoreAway,
    /// A node that failed may have had the job claimed or locked.
    HeldByNode,
}

pub struct Excuses<'a> {
    faults: &'a [Fault],
    /// For each fault, a time after which neither it nor an earlier one matters to a new job.
    forgotten: Vec<Timestamp>,
    has_one_node: bool,
    slack: Duration,
    catching_up: f64,
}

impl<'a> Excuses<'a> {
    pub fn new(faults: &'a [Fault], has_one_node: bool, allowance: Allowance) -> Self {
        let Allowance { slack, catching_up } = allowance;
        let mut excuses = Self { faults, forgotten: Vec::new(), has_one_node, slack, catching_up };
        let mut latest = Timestamp::MIN;
        for fault in faults {
            latest = latest.max(excuses.caught_up(fault)).max(fault.ended + BROKER_RECOVERY);
            excuses.forgotten.push(latest);
        }
        excuses
    }

    /// Whether the very node that sent `arrival` died or lost its lease before it stored the result.
    pub fn result_may_be_lost(&self, arrival: &Arrival) -> bool {
        let mut stored_by = arrival.answered + self.slack;
        for fault in self.faults {
            let hits_sender = fault.part == Part::Node(arrival.node);
            let lag = if fault.harm == Harm::PowerCut { UNSYNCED } else { Duration::ZERO };
            if fault.began > stored_by + lag || !(hits_sender || fault.part == Part::Postgres) {
                continue;
            }
            let is_fatal = match fault.harm {
                Harm::Kill | Harm::PowerCut => hits_sender && arrival.at <= fault.ended,
                Harm::Freeze => hits_sender && fault.length() >= FREEZE_THAT_LOSES_A_LEASE,
                // Each node may wait for the frozen primary for longer than a lease.
                Harm::FreezeFailover => true,
                _ => false,
            };
            // Jobs that were claimed before the primary froze still start.
            let claimed_by = if hits_sender { fault.struck } else { fault.struck + self.slack };
            if is_fatal && arrival.started <= claimed_by {
                return true;
            }
            if fault.part == Part::Postgres || fault.harm == Harm::Freeze {
                stored_by = stored_by.max(back_in_use(fault) + self.slack);
            }
        }
        false
    }

    /// An attempt starts when its node has checked the lease and stamped the request. No program can
    /// rule out being frozen between that and the write to the socket. So a request that arrives
    /// after `withdrawal` counts as started before it if its own node was frozen at that time, its
    /// stamp is older than the freeze, and it arrived with the thaw.
    pub fn was_frozen_under_way(&self, arrival: &Arrival, withdrawal: Timestamp) -> bool {
        self.faults.iter().any(|fault| {
            (fault.part, fault.harm) == (Part::Node(arrival.node), Harm::Freeze)
                && arrival.started <= fault.struck
                && fault.began <= withdrawal
                && arrival.at <= fault.ended + self.slack
        })
    }

    /// A power cut can lose the results of several jobs, which are then sent again from the first.
    pub fn power_was_cut(&self, from: Timestamp, to: Timestamp) -> bool {
        self.faults
            .iter()
            .any(|fault| fault.harm == Harm::PowerCut && from <= fault.ended && fault.began <= to)
    }

    /// The latest start for a job that was first sent at `booked`, may be claimed from `earliest`,
    /// and is surely stored and due at `due`.
    pub fn deadline(
        &self,
        booked: Timestamp,
        (earliest, due): (Timestamp, Timestamp),
        writes: &[Write],
    ) -> (Timestamp, Cause) {
        let (mut free, mut sweep, mut cause) = (due, Duration::ZERO, Cause::NoFault);
        let past = self.forgotten.partition_point(|&forgotten| forgotten < booked);
        for fault in &self.faults[past..] {
            if fault.began > free + sweep + self.slack {
                break;
            }
            if let Some(loss) = self.ticket_loss(fault, booked, due) {
                (sweep, cause) = (SWEEP, cause.max(loss));
            }
            if let Some((until, hold)) = self.hold(fault, earliest, writes).filter(|h| h.0 > free) {
                (free, cause) = (until, cause.max(hold));
            }
        }
        (free + sweep + self.slack, cause)
    }

    fn ticket_loss(&self, fault: &Fault, booked: Timestamp, due: Timestamp) -> Option<Cause> {
        let had_ticket = booked <= fault.ended;
        let is_too_soon = due <= fault.ended + BROKER_RECOVERY;
        match (fault.part, fault.harm) {
            (Part::Redis | Part::Bystander, _) => None,
            (Part::Postgres, Harm::Freeze | Harm::NewStandby) => None,
            // A freeze that no node notices holds tickets up, and none is issued again.
            (Part::RabbitMq, Harm::Freeze) if had_ticket => Some(Cause::BrokerAway),
            (Part::RabbitMq, _) => is_too_soon.then_some(Cause::BrokerAway),
            (Part::Node(_), Harm::Restart) if !self.has_one_node => None,
            (Part::Node(_), Harm::Freeze)
                if !self.has_one_node && fault.length() >= FREEZE_THAT_LOSES_THE_BROKER =>
            {
                (booked <= fault.ended + RECONNECTION).then_some(Cause::TicketLost)
            }
            (Part::Node(_) | Part::Postgres, _) => had_ticket.then_some(Cause::TicketLost),
        }
    }

    /// Until when `fault` can keep a job. One that earlier faults allow to be late may still have
    /// been claimed at any time from `earliest`.
    fn hold(
        &self,
        fault: &Fault,
        earliest: Timestamp,
        writes: &[Write],
    ) -> Option<(Timestamp, Cause)> {
        let may_be_claimed = earliest <= fault.struck;
        let may_be_locked =
            writes.iter().any(|w| w.sent <= fault.struck && fault.began <= w.answered);
        Some(match (fault.part, fault.harm) {
            (Part::Node(_), _) if self.has_one_node => (self.caught_up(fault), Cause::StoreAway),
            (Part::Node(_), Harm::Kill) if may_be_claimed => {
                (self.lease_lost(fault), Cause::HeldByNode)
            }
            (Part::Node(_), Harm::Freeze) if may_be_claimed => {
                (fault.ended.min(self.lease_lost(fault)), Cause::HeldByNode)
            }
            (Part::Node(_), Harm::Freeze) if may_be_locked => {
                (fault.ended.min(fault.struck + IDLE_TRANSACTION), Cause::HeldByNode)
            }
            // The claim was committed, and its answer lost.
            (Part::Postgres, Harm::Kill | Harm::CrashFailover | Harm::FreezeFailover)
                if may_be_claimed =>
            {
                (self.lease_lost(fault), Cause::StoreAway)
            }
            (Part::Postgres, _) => (self.caught_up(fault), Cause::StoreAway),
            _ => return None,
        })
    }

    /// When a lease counts as lost that nobody renews after `fault`. Each outage of the store that
    /// begins before then puts that off.
    fn lease_lost(&self, fault: &Fault) -> Timestamp {
        let mut lost = fault.struck + LEASE;
        for outage in self.faults.iter().filter(|other| other.part == Part::Postgres) {
            if outage.began <= lost + self.slack {
                lost = lost.max(self.caught_up(outage) + LEASE_AMNESTY);
            }
        }
        lost
    }

    /// When the nodes have worked off what fell due while `fault` kept the store away.
    fn caught_up(&self, fault: &Fault) -> Timestamp {
        let back = back_in_use(fault);
        back + back.duration_since(fault.began).unsigned_abs().mul_f64(self.catching_up)
    }
}

fn back_in_use(fault: &Fault) -> Timestamp {
    match fault.harm {
        Harm::CrashFailover | Harm::FreezeFailover => fault.ended + FAILOVER,
        _ => fault.ended,
    }
}
