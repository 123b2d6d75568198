//! Finding jobs by id and by key.

use super::rows::Success;
use crate::model::attempt::Attempt;
use crate::model::id::{JobId, TenantId, key_hash};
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
            let (progress, success) = (Progress::list(), Success::list());
            let sql = format!("SELECT {progress}, {success} FROM jobs WHERE id = $1");
            let found = db.sql.first::<(Progress, Success)>(&sql, args![id]).await?;
            let (job, success) =
                found.filter(|(job, _)| job.tenant == tenant).ok_or(Refusal::NotFound("job"))?;
            let mut attempts = Vec::from_iter(success.into_attempt(&job));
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

    /// In the order of ids.
    pub async fn load_jobs(&self, ids: impl IntoIterator<Item = JobId>) -> Result<Vec<Progress>> {
        self.jobs_by_id(Value::list(ids), "").await
    }

    /// Locks in the order of ids, which rules out deadlocks.
    pub async fn lock_jobs(&self, ids: impl IntoIterator<Item = JobId>) -> Result<Vec<Progress>> {
        Ok(self.noted(self.jobs_by_id(Value::list(ids), "FOR UPDATE").await?))
    }

    /// Leaves out those that another transaction has locked.
    pub async fn try_lock_jobs(&self, ids: Vec<JobId>) -> Result<Vec<Progress>> {
        Ok(self.noted(self.try_lock_for_claim(ids).await?))
    }

    /// As [`Self::try_lock_jobs`], for a claim: no other claim will pass over them meanwhile.
    pub async fn try_lock_for_claim(&self, jobs: Vec<JobId>) -> Result<Vec<Progress>> {
        self.jobs_by_id(Value::list(jobs), "FOR UPDATE SKIP LOCKED").await
    }

    /// Has the lanes of locked jobs looked at again afterwards.
    fn noted(&self, locked: Vec<Progress>) -> Vec<Progress> {
        self.notes.locked.lock().extend(locked.iter().filter_map(Progress::wake_up));
        locked
    }

    async fn jobs_by_id(&self, ids: Value, lock: &str) -> Result<Vec<Progress>> {
        if ids == Value::Ints(Vec::new()) {
            return Ok(Vec::new());
        }
        let sql =
            format!("SELECT {} FROM jobs WHERE id = ANY($1) ORDER BY id {lock}", Progress::list());
        self.sql.all(&sql, args![ids]).await
    }

    pub async fn find_job(&self, tenant: TenantId, job: &JobRef) -> Result<Progress> {
        let found = match job {
            JobRef::Id(id) => self.load_jobs([*id]).await?.pop().filter(|job| job.tenant == tenant),
            JobRef::Key(key) => {
                let holders = self.key_holders(vec![key_hash(tenant, key)]).await?;
                match holders.into_iter().find(|job| has_key(job, tenant, key)) {
                    None => self.latest_with_key(tenant, key).await?,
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
            "SELECT {} FROM jobs
            WHERE key_hash = ANY($1) AND key_hash IS NOT NULL AND due_at IS NOT NULL AND cancelling = 0
            ORDER BY key_hash, tenant_id",
            Progress::list()
        );
        self.sql.all(&sql, args![Value::Ints(hashes)]).await
    }

    pub async fn latest_with_key(&self, tenant: TenantId, key: &str) -> Result<Option<Progress>> {
        let sql = format!(
            "SELECT {} FROM jobs WHERE id = (
                SELECT job_id FROM requests WHERE key_hash = ANY($1) AND key_hash IS NOT NULL
                ORDER BY key_hash DESC, job_id DESC LIMIT 1
            )",
            Progress::list()
        );
        let latest = self.sql.first(&sql, args![Value::list([key_hash(tenant, key)])]).await?;
        Ok(latest.filter(|job| has_key(job, tenant, key)))
    }
}

/// Two keys can share a hash, so what was found by one is checked against the key itself.
pub fn has_key(job: &Progress, tenant: TenantId, key: &str) -> bool {
    job.tenant == tenant && job.key.as_deref() == Some(key)
}
