//! The segments of the history on PostgreSQL: tables of delivered and cancelled jobs that go whole.
//!
//! The default of the column `segment` sends each new row to the open one, so no writer knows of them.
//! A segment is closed, expires, has its jobs' requests erased, and is dropped. If any of that is held
//! up, retention erases by the row as it does on SQLite.

use super::counts::{Owner, Tally};
use super::error::Result;
use super::sql::{Access, Columns, Dialect, POSTGRES_MICROS, args, columns};
use super::{Db, Store};
use crate::model::id::{JobId, TenantId};
use crate::model::job::State;
use crate::model::time::Time;

/// Work on the history queues behind a change that waits for its lock, as it does beside a backup.
const LOCK_WAIT: &str = "50ms";
const ALL_ERASED: JobId = JobId(i64::MAX);

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    number: u32,
    pub opened_at: Time,
    /// Each of its jobs had finished by then.
    pub closed_at: Option<Time>,
    /// Set once it has expired, which hides its jobs. The requests up to this id are gone.
    erased_through: Option<JobId>,
}

columns!(Segment { number, opened_at, closed_at, erased_through });

impl Segment {
    pub fn has_expired(&self) -> bool {
        self.erased_through.is_some()
    }

    pub fn is_erased(&self) -> bool {
        self.erased_through == Some(ALL_ERASED)
    }
}

struct ExpiredJob {
    id: JobId,
    tenant_id: TenantId,
    destination: Option<i64>,
    is_delivered: bool,
}

columns!(ExpiredJob { id, tenant_id, destination, is_delivered });

impl Store {
    /// Erases what is left of up to `limit` jobs of the expired segment. Returns how many.
    pub async fn erase_expired_jobs(&self, limit: usize) -> Result<usize> {
        if !self.has_segments() {
            return Ok(0);
        }
        self.run(Access::WorkerWrite, move |db| async move { db.erase_expired_jobs(limit).await })
            .await
    }

    fn has_segments(&self) -> bool {
        self.0.dialect == Dialect::Postgres
    }
}

impl Db {
    /// The oldest first, so the open one is last.
    pub async fn segments(&self) -> Result<Vec<Segment>> {
        if !self.store.has_segments() {
            return Ok(Vec::new());
        }
        let sql = format!("SELECT {} FROM segments ORDER BY number", Segment::list());
        self.sql.all(&sql, args![]).await
    }

    pub async fn segment_bytes(&self, segment: Segment) -> Result<u64> {
        let sql = "SELECT pg_relation_size(to_regclass('history_segment_' || $1::bigint))";
        self.sql.count(sql, args![segment.number]).await
    }

    /// Opens the next. The clock is read under the lock, so no later job can get into this one.
    pub async fn close_segment(&self, Segment { number, .. }: Segment) -> Result<()> {
        let (next, now) = (number + 1, format!("{POSTGRES_MICROS} / 1000"));
        let change = format!(
            "ALTER TABLE ONLY history ALTER segment SET DEFAULT {next};
            CREATE TABLE history_segment_{next} PARTITION OF segmented_history
                (PRIMARY KEY (id, tenant_id)) FOR VALUES IN ({next});
            UPDATE segments SET closed_at = {now} WHERE number = {number};
            INSERT INTO segments (number, opened_at) VALUES ({next}, {now})"
        );
        self.change_segment(number, "closed_at IS NULL", &change).await
    }

    /// Moves it from the history to `expired_history`, which must be empty.
    pub async fn expire_segment(&self, Segment { number, .. }: Segment) -> Result<()> {
        let change = format!(
            "LOCK TABLE ONLY history, ONLY expired_history;
            ALTER TABLE segmented_history DETACH PARTITION history_segment_{number};
            ALTER TABLE history_segment_{number} INHERIT expired_history;
            UPDATE segments SET erased_through = 0 WHERE number = {number}"
        );
        self.change_segment(number, "erased_through IS NULL", &change).await
    }

    pub async fn drop_segment(&self, Segment { number, .. }: Segment) -> Result<()> {
        let change = format!(
            "DROP TABLE history_segment_{number};
            DELETE FROM segments WHERE number = {number}"
        );
        self.change_segment(number, "TRUE", &change).await
    }

    /// It is one statement, so a node that freezes holds no lock. It does nothing if another node
    /// has made the change, or if a lock does not come soon.
    async fn change_segment(&self, number: u32, is_undone: &str, change: &str) -> Result<()> {
        self.check_format().await?;
        let sql = format!(
            "DO $$ BEGIN
                SET LOCAL lock_timeout = '{LOCK_WAIT}';
                PERFORM FROM segments WHERE number = {number} AND {is_undone} FOR UPDATE;
                IF FOUND THEN {change}; END IF;
            EXCEPTION WHEN lock_not_available THEN NULL;
            END $$"
        );
        self.sql.script(&sql).await
    }

    async fn erase_expired_jobs(&self, limit: usize) -> Result<usize> {
        let sql = "SELECT number, erased_through FROM segments WHERE erased_through < $1
            FOR UPDATE SKIP LOCKED";
        let expired: Option<(u32, JobId)> = self.sql.first(sql, args![ALL_ERASED]).await?;
        let Some((number, after)) = expired else { return Ok(0) };
        let sql =
            "SELECT id, tenant_id, destination, CAST(state = 6 AS INTEGER) FROM expired_history
            WHERE id > $1 ORDER BY id LIMIT $2";
        let jobs: Vec<ExpiredJob> = self.sql.all(sql, args![after, limit]).await?;

        let mut tally = Tally::default();
        for job in &jobs {
            let state = if job.is_delivered { State::Delivered } else { State::Cancelled };
            tally.count_for(Owner::all(job.tenant_id, job.destination), state, -1);
        }
        let ids = Vec::from_iter(jobs.iter().map(|job| job.id));
        self.erase_requests(&ids).await?;
        self.add_tally(tally, self.store.now()).await?;
        let through = ids.get(limit - 1).copied().unwrap_or(ALL_ERASED);
        let sql = "UPDATE segments SET erased_through = $2 WHERE number = $1";
        self.sql.execute(sql, args![number, through]).await?;
        Ok(ids.len())
    }

    pub async fn has_expired_jobs(&self, tenant: TenantId) -> Result<bool> {
        let sql = "SELECT 1 FROM expired_history WHERE tenant_id = $1 ORDER BY state LIMIT 1";
        Ok(self.store.has_segments() && self.sql.exists(sql, args![tenant]).await?)
    }

    /// A condition on `requests`, whose rows outlast their segment's expiry by a while.
    pub(super) fn is_unexpired(&self) -> &'static str {
        if self.store.has_segments() {
            "(SELECT id FROM expired_history WHERE id = job_id) IS NULL"
        } else {
            "TRUE"
        }
    }
}
