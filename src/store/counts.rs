//! Running totals, kept with each write so that reading them never counts jobs.
//!
//! A total is the sum of its parts. Each transaction adds to a part that no other has at the time,
//! so none waits for another. A part is soon retired and folded into part 0, because PostgreSQL
//! walks every version of a row that some old transaction may still see.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use parking_lot::Mutex;

use super::Db;
use super::error::Result;
use super::sql::{Columns, Dialect, FromRow, Row, Stored, Value, Write, args, columns, table};
use crate::model::id::{TenantId, first_minted_at, minted_at};
use crate::model::job::{Progress, State};
use crate::model::outcome::{Outcome, Verdict};
use crate::model::stats::{LATENESS_BOUNDS_MS, Outcomes};
use crate::model::time::Time;

pub const MINUTE: Duration = Duration::from_mins(1);
const PART_LIFE: Duration = Duration::from_secs(5);

/// Jobs by state. A part's numbers can be negative.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    scheduled: i64,
    /// Jobs that await a report.
    awaiting: i64,
    retrying: i64,
    delivered: i64,
    dead: i64,
    cancelled: i64,
    /// What unfinished jobs to groups count against the quota, beyond one each.
    copies: i64,
}
columns!(Counts { scheduled, awaiting, retrying, delivered, dead, cancelled, copies });

impl Counts {
    /// A job under a lease counts in the state that it was in.
    pub fn of(&mut self, state: State) -> &mut i64 {
        match state {
            State::Scheduled => &mut self.scheduled,
            State::Running => &mut self.awaiting,
            State::Retrying => &mut self.retrying,
            State::Delivered => &mut self.delivered,
            State::Dead => &mut self.dead,
            State::Cancelled => &mut self.cancelled,
        }
    }

    pub fn add(&mut self, mut more: Self) {
        for state in State::ALL {
            *self.of(state) += *more.of(state);
        }
        self.copies += more.copies;
    }
}

pub struct CountsRow {
    tenant_id: TenantId,
    part: i64,
    counts: Counts,
}
table!(CountsRow in "job_counts" by (tenant_id, part) { tenant_id, part, counts });

/// The share of its tenant's counts that names one destination.
pub struct DestinationCountsRow {
    destination: i64,
    row: CountsRow,
}
table!(DestinationCountsRow in "destination_counts" by (destination, part, tenant_id) {
    destination, row,
});

/// One part of some counts. Its table's key starts with the owner.
trait Part: Stored {
    fn owner(&self) -> i64;
    fn row(&mut self) -> &mut CountsRow;
}

impl Part for CountsRow {
    fn owner(&self) -> i64 {
        self.tenant_id.0
    }

    fn row(&mut self) -> &mut CountsRow {
        self
    }
}

impl Part for DestinationCountsRow {
    fn owner(&self) -> i64 {
        self.destination
    }

    fn row(&mut self) -> &mut CountsRow {
        &mut self.row
    }
}

/// Attempts by [`LATENESS_BOUNDS_MS`].
#[derive(Default)]
pub struct Lateness(pub [u64; LATENESS_BOUNDS_MS.len() + 1]);

impl FromRow for Lateness {
    fn from_row(row: &mut Row) -> Result<Self> {
        let mut lateness = Self::default();
        lateness.0.iter_mut().try_for_each(|bucket| row.take().map(|count| *bucket = count))?;
        Ok(lateness)
    }
}

impl Columns for Lateness {
    fn add_names(_: &'static str, names: &mut Vec<&'static str>) {
        names.extend(["late_0", "late_1", "late_2", "late_3", "late_4", "late_5", "late_6"]);
        names.extend(["late_7", "late_8", "late_9", "late_10", "late_11", "late_12"]);
    }

    fn add_values(self, values: &mut Vec<Value>) {
        values.extend(self.0.map(Value::from));
    }
}

columns!(Outcomes { delivered, failed, dead });

/// One minute's outcomes. Its part is the node's number.
pub struct ActivityRow {
    tenant_id: TenantId,
    pub minute: Time,
    part: u16,
    pub outcomes: Outcomes,
    pub lateness: Lateness,
}
table!(ActivityRow in "activity" by (tenant_id, minute, part) {
    tenant_id, minute, part, outcomes, lateness,
});

pub struct DestinationActivityRow {
    destination: i64,
    row: ActivityRow,
}
table!(DestinationActivityRow in "destination_activity" by (destination, minute, part, tenant_id) {
    destination, row,
});

/// Whose totals they are: a tenant's, or those of one of its destinations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub tenant: TenantId,
    pub destination: Option<i64>,
}

impl Owner {
    /// What stands for the owner in the tables of its totals.
    pub fn key(self) -> i64 {
        self.destination.unwrap_or(self.tenant.0)
    }

    pub fn owns(self, job: &Progress) -> bool {
        Self::all_of(job).any(|owner| owner == self)
    }

    fn all_of(job: &Progress) -> impl Iterator<Item = Self> + use<> {
        Self::all(job.tenant, job.placement.destination)
    }

    /// Those in whose totals a job counts.
    pub fn all(tenant: TenantId, destination: Option<i64>) -> impl Iterator<Item = Self> {
        let destinations = [None].into_iter().chain(destination.map(Some));
        destinations.map(move |destination| Self { tenant, destination })
    }
}

/// What one transaction adds to the totals.
#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<Owner, Counts>,
    activity: BTreeMap<Owner, (Outcomes, Lateness)>,
}

impl Tally {
    pub fn count(&mut self, job: &Progress, change: i64) {
        if job.is_purged() {
            return;
        }
        self.count_for(Owner::all_of(job), job.state_without_lease(), change);
        if let Some(copies) = job.placement.copies.filter(|_| job.finished_at().is_none()) {
            let tenant = Owner { tenant: job.tenant, destination: None };
            self.counts.entry(tenant).or_default().copies += (i64::from(copies) - 1) * change;
        }
    }

    pub fn count_for(&mut self, owners: impl Iterator<Item = Owner>, state: State, change: i64) {
        for owner in owners {
            *self.counts.entry(owner).or_default().of(state) += change;
        }
    }

    /// Notes an outcome that left the job as it now is.
    pub fn note(&mut self, job: &Progress, outcome: &Outcome) {
        for owner in Owner::all_of(job) {
            let (outcomes, Lateness(lateness)) = self.activity.entry(owner).or_default();
            outcomes.dead += u64::from(job.state() == State::Dead);
            if let Some(attempt) = outcome.counted_attempt() {
                let is_delivered = outcome.verdict == Verdict::Delivered;
                *(if is_delivered { &mut outcomes.delivered } else { &mut outcomes.failed }) += 1;
                let late = attempt.lateness.as_millis();
                lateness[LATENESS_BOUNDS_MS.partition_point(|&bound| u128::from(bound) < late)] +=
                    1;
            }
        }
    }
}

/// The parts that no transaction of this node is using: at most one for each connection.
#[derive(Default)]
pub struct Parts(Mutex<Vec<i64>>);

impl Parts {
    pub fn give_back(&self, part: i64) {
        self.0.lock().push(part);
    }

    fn take(&self, now: Time) -> Option<i64> {
        let mut idle = self.0.lock();
        idle.retain(|&part| minted_at(part) + PART_LIFE > now);
        idle.pop()
    }
}

impl Db {
    pub(super) async fn add_tally(&self, tally: Tally, now: Time) -> Result<()> {
        self.add_counts(tally.counts).await?;
        self.add_activity(tally.activity, now.floor(MINUTE)).await
    }

    async fn add_counts(&self, mut counts: BTreeMap<Owner, Counts>) -> Result<()> {
        counts.retain(|_, counts| *counts != Counts::default());
        let mut of_tenants = Vec::new();
        let mut of_destinations = Vec::new();
        for (Owner { tenant, destination }, counts) in counts {
            let row = CountsRow { tenant_id: tenant, part: self.part(), counts };
            match destination {
                Some(destination) => {
                    of_destinations.push(DestinationCountsRow { destination, row })
                }
                None => of_tenants.push(row),
            }
        }
        self.sql.store(Write::Add, of_tenants).await?;
        self.sql.store(Write::Add, of_destinations).await
    }

    async fn add_activity(
        &self,
        activity: BTreeMap<Owner, (Outcomes, Lateness)>,
        minute: Time,
    ) -> Result<()> {
        let part = self.store.0.ids.lock().node;
        let mut of_tenants = Vec::new();
        let mut of_destinations = Vec::new();
        for (Owner { tenant, destination }, (outcomes, lateness)) in activity {
            let row = ActivityRow { tenant_id: tenant, minute, part, outcomes, lateness };
            match destination {
                Some(destination) => {
                    of_destinations.push(DestinationActivityRow { destination, row })
                }
                None => of_tenants.push(row),
            }
        }
        self.sql.store(Write::Add, of_tenants).await?;
        self.sql.store(Write::Add, of_destinations).await
    }

    fn part(&self) -> i64 {
        let store = &self.store;
        match self.sql.dialect() {
            Dialect::Sqlite => 0,
            Dialect::Postgres => *self
                .notes
                .part
                .get_or_init(|| store.0.parts.take(store.now()).unwrap_or_else(|| store.mint_id())),
        }
    }

    /// Folds up to `limit` retired parts of each table into part 0. Returns how many.
    pub async fn fold_counts(&self, now: Time, limit: usize) -> Result<usize> {
        Ok(self.fold::<CountsRow>(now, limit).await?
            + self.fold::<DestinationCountsRow>(now, limit).await?)
    }

    async fn fold<P: Part>(&self, now: Time, limit: usize) -> Result<usize> {
        let table = P::table();
        let sql = format!(
            "SELECT {} FROM {} WHERE part > 0 AND part < $1 ORDER BY part LIMIT $2
            FOR UPDATE SKIP LOCKED",
            P::list(),
            table.name
        );
        let bounds = args![first_minted_at(now - 2 * PART_LIFE), limit];
        let retired: Vec<P> = self.sql.all(&sql, bounds).await?;
        let count = retired.len();
        let mut owners_by_part = BTreeMap::<i64, Vec<i64>>::new();
        let mut sums = BTreeMap::<i64, P>::new();
        for mut folded in retired {
            let owner = folded.owner();
            let part = std::mem::take(&mut folded.row().part);
            owners_by_part.entry(part).or_default().push(owner);
            let counts = folded.row().counts;
            sums.entry(owner).and_modify(|sum| sum.row().counts.add(counts)).or_insert(folded);
        }
        let sql =
            format!("DELETE FROM {} WHERE {} = ANY($1) AND part = $2", table.name, table.key[0]);
        for (part, owners) in owners_by_part {
            self.sql.execute(&sql, args![Value::Ints(owners), part]).await?;
        }
        self.sql.store(Write::Add, sums.into_values().collect()).await.map(|()| count)
    }

    /// What each of these tenants' unfinished jobs count against its quota.
    pub async fn pending(&self, tenants: Vec<TenantId>) -> Result<HashMap<TenantId, u64>> {
        if tenants.is_empty() {
            return Ok(HashMap::new());
        }
        let sql =
            "SELECT tenant_id, CAST(sum(scheduled + awaiting + retrying + copies) AS BIGINT) FROM job_counts
            WHERE tenant_id = ANY($1) GROUP BY tenant_id";
        Ok(self.sql.all(sql, args![Value::list(tenants)]).await?.into_iter().collect())
    }
}
