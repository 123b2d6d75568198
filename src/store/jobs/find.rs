//! Finding jobs by id and by key.

use std::sync::LazyLock;

use super::rows::{FINISHED, QUEUED, Success};
use crate::model::attempt::Attempt;
use crate::model::id::{JobId, TenantId, key_hash};
use crate::model::job::State;
use crate::model::job::{Job, JobRef, Progress};
use crate::model::refusal::Refusal;
use crate::store::error::Result;
use crate::store::sql::{Access, Columns, Value, args};
use crate::store::{Db, Records};

const MAX_LISTED_ATTEMPTS: usize = 1000;

impl Records {
    pub async fn job(&self, job: JobRef) -> Result<Job> {
        self.read(Access::Read, |db, tenant| async move {
            let found = db.with_requests(vec![db.find_job(tenant, &job).await?]).await?;
            Ok(found.into_iter().next().ok_or(Refusal::NotFound("job"))?)
        })
        .await
    }

    /// The latest attempts, oldest first.
    pub async fn attempts(&self, id: JobId) -> Result<Vec<Attempt>> {
        self.read(Access::Read, move |db, tenant| async move {
            let job = db.find_job(tenant, &JobRef::Id(id)).await?;
            let sql = format!("SELECT {} FROM history WHERE id = $1", Success::list());
            let success = db.sql.first::<Success>(&sql, args![id]).await?;
            let success = success.filter(|_| job.state() == State::Delivered);
            let mut attempts =
                Vec::from_iter(success.and_then(|success| success.into_attempt(&job)));
            let sql = format!(
                "SELECT {} FROM attempts WHERE job_id = $1 ORDER BY claim DESC LIMIT $2",
                Attempt::list()
            );
            let room = MAX_LISTED_ATTEMPTS - attempts.len();
            attempts.extend(db.sql.all::<Attempt>(&sql, args![id, room]).await?);
            attempts.reverse();
            for attempt in &mut attempts {
                attempt.response =
                    db.store.open_excerpt(tenant, std::mem::take(&mut attempt.response));
            }
            Ok(attempts)
        })
        .await
    }
}

impl Db {
    /// The dead jobs that have one of these keys.
    pub async fn dead_with_keys(&self, hashes: Vec<i64>) -> Result<Vec<JobId>> {
        let sql = "SELECT job_id FROM requests WHERE key_hash = ANY($1) AND key_hash IS NOT NULL
            AND (SELECT dead_reason FROM history WHERE id = job_id AND state >= 8) IS NOT NULL";
        self.sql.all(sql, args![Value::Ints(hashes)]).await
    }

    /// The entry of one claim, unless that is under way, sent nothing, or delivered the job at once.
    pub async fn attempt(&self, job: &Progress, claim: u32) -> Result<Option<Attempt>> {
        let sql =
            format!("SELECT {} FROM attempts WHERE job_id = $1 AND claim = $2", Attempt::list());
        let open = |of: Attempt| Attempt {
            response: self.store.open_excerpt(job.tenant, of.response.clone()),
            ..of
        };
        Ok(self.sql.first(&sql, args![job.id, claim]).await?.map(open))
    }

    /// In the order of ids. It is one statement, so it sees a job that is just finishing once.
    pub async fn load_jobs(&self, ids: impl IntoIterator<Item = JobId>) -> Result<Vec<Progress>> {
        static EITHER: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT {} FROM queue WHERE id = ANY($1) UNION ALL SELECT {} FROM history WHERE id = ANY($1)",
                *QUEUED, *FINISHED
            )
        });
        let ids = Value::list(ids);
        if ids == Value::Ints(Vec::new()) {
            return Ok(Vec::new());
        }
        let mut jobs: Vec<Progress> = self.sql.all(&EITHER, args![ids]).await?;
        jobs.sort_unstable_by_key(|job| job.id);
        Ok(jobs)
    }

    /// Locks the queue's rows before the history's, each in the order of ids, which rules out deadlocks.
    /// A job that is replayed meanwhile is looked for in the queue once more.
    pub async fn lock_jobs(&self, ids: impl IntoIterator<Item = JobId>) -> Result<Vec<Progress>> {
        let tables = [("queue", &*QUEUED), ("history", &*FINISHED), ("queue", &*QUEUED)];
        self.lock_in(&tables, Vec::from_iter(ids), "FOR UPDATE").await
    }

    /// Leaves out those that another transaction has locked.
    pub async fn try_lock_jobs(&self, ids: Vec<JobId>) -> Result<Vec<Progress>> {
        let tables = [("queue", &*QUEUED), ("history", &*FINISHED)];
        self.lock_in(&tables, ids, "FOR UPDATE SKIP LOCKED").await
    }

    /// Looks in each table for the jobs that those before it lacked. Returns them in the order of ids.
    async fn lock_in(
        &self,
        tables: &[(&str, &String)],
        mut ids: Vec<JobId>,
        lock: &str,
    ) -> Result<Vec<Progress>> {
        let mut locked = Vec::<Progress>::new();
        for (table, columns) in tables {
            if ids.is_empty() {
                break;
            }
            let sql =
                format!("SELECT {columns} FROM {table} WHERE id = ANY($1) ORDER BY id {lock}");
            locked.extend(self.sql.all(&sql, args![Value::list(ids.iter().copied())]).await?);
            locked.sort_by_key(|job| job.id);
            ids.retain(|id| locked.binary_search_by_key(id, |job| job.id).is_err());
        }
        // A claim passes over them meanwhile, so their lanes are looked at again afterwards.
        self.notes.locked.lock().extend(locked.iter().filter_map(Progress::wake_up));
        Ok(locked)
    }

    pub async fn find_job(&self, tenant: TenantId, job: &JobRef) -> Result<Progress> {
        let found = match job {
            JobRef::Id(id) => {
                self.load_jobs([*id]).await?.pop().filter(|job| job.is_seen_by(tenant))
            }
            JobRef::Key(key) => {
                let hashes = vec![key_hash(tenant, key)];
                let is_meant = |job: &Progress| has_key(job, tenant, key);
                match self.key_holders(hashes.clone()).await?.into_iter().find(is_meant) {
                    None => self.latest_with_keys(hashes).await?.into_iter().find(is_meant),
                    holder => holder,
                }
            }
        };
        Ok(found.ok_or(Refusal::NotFound("job"))?)
    }

    /// The live jobs whose keys have these hashes.
    pub async fn key_holders(&self, hashes: Vec<i64>) -> Result<Vec<Progress>> {
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT {} FROM queue WHERE key_hash = ANY($1) AND key_hash IS NOT NULL AND sequel = 0
            ORDER BY key_hash, tenant_id",
            *QUEUED
        );
        self.sql.all(&sql, args![Value::Ints(hashes)]).await
    }

    /// For each of these hashes, the last job that had its key, if one is kept.
    pub async fn latest_with_keys(&self, hashes: Vec<i64>) -> Result<Vec<Progress>> {
        // With `=`, PostgreSQL may prefer to walk the primary key backwards and filter.
        let select = format!(
            "SELECT job_id FROM requests WHERE key_hash BETWEEN given.a AND given.a AND {}
            ORDER BY key_hash DESC, job_id DESC LIMIT 1",
            self.is_unexpired()
        );
        let given = Vec::from_iter(hashes.into_iter().map(|hash| [hash]));
        let ids: Vec<JobId> = self.sql.for_each(&select, &given, args![]).await?;
        self.load_jobs(ids).await
    }
}

/// Two keys can share a hash, so what was found by one is checked against the key itself.
pub fn has_key(job: &Progress, tenant: TenantId, key: &str) -> bool {
    job.tenant == tenant && job.key.as_deref() == Some(key)
}
