//! Cancelling, moving, repairing and replaying one job.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use futures_util::try_join;

use super::group::Member;
use crate::engine::rules::{accept, change};
use crate::engine::{Engine, Result};
use crate::model::change::Change;
use crate::model::draft::Terms;
use crate::model::id::{JobId, KeyId, LaneId, TenantId, key_hash};
use crate::model::job::{Idempotency, Job, JobRef, Progress, State};
use crate::model::refusal::Refusal;
use crate::model::time::Time;
use crate::store::{Access, Db, Ledger, Versions, Writes, idempotency_hash};

/// One request's change to one job.
pub struct Amendment {
    tenant: TenantId,
    target: JobRef,
    change: Change,
    terms: Terms,
    by: Option<KeyId>,
    /// Of the key by which it finds its job, or which a replay gives back to it.
    key_hash: Option<i64>,
    idempotency: Option<Idempotency>,
}

pub enum Changed {
    Applied(Box<Job>),
    /// The key has had this very version, so nothing was done.
    Unchanged(Box<Job>),
    /// A cancel with a version found no job, and is remembered.
    NoJob,
}

pub enum Answer {
    Fresh(Changed),
    /// An earlier request with the same `Idempotency-Key` changed this job.
    Repeated(JobId),
}

impl Engine {
    /// A job that is `running` after a cancel has an attempt in flight, and none will follow.
    pub async fn change(
        &self,
        tenant: TenantId,
        target: JobRef,
        change: Change,
        idempotency: Option<Idempotency>,
    ) -> Result<Job> {
        match self.change_if(tenant, target, (change, Terms::default()), idempotency).await? {
            Changed::Applied(job) | Changed::Unchanged(job) => Ok(*job),
            Changed::NoJob => Err(Refusal::NotFound("job").into()),
        }
    }

    /// As [`Self::change`], on the version and the precondition of `terms`.
    pub async fn change_if(
        &self,
        tenant: TenantId,
        target: JobRef,
        (change, terms): (Change, Terms),
        idempotency: Option<Idempotency>,
    ) -> Result<Changed> {
        let key_hash = match (&target, &change) {
            (JobRef::Key(key), _) => Some(key_hash(tenant, key)),
            (&JobRef::Id(id), Change::Replay) => {
                let read = move |db: Db| async move { db.load_jobs([id]).await };
                let found = self.store().run_for(tenant, Access::Read, read).await?;
                found.iter().filter(|job| job.tenant == tenant).find_map(Progress::key_hash)
            }
            (JobRef::Id(_), _) => None,
        };
        let amendment = Amendment {
            tenant,
            target,
            change,
            terms,
            by: self.actor().key,
            key_hash,
            idempotency,
        };
        match self.0.intakes.changes.commit(self.store(), amendment).await? {
            Answer::Fresh(changed) => Ok(changed),
            Answer::Repeated(id) => {
                Ok(Changed::Applied(Box::new(self.answered_job(tenant, id).await?)))
            }
        }
    }
}

impl Amendment {
    fn idempotency_hash(&self) -> Option<i64> {
        idempotency_hash(self.tenant, self.idempotency.as_ref())
    }

    fn flow(&self) -> Option<LaneId> {
        self.change.flow().map(|name| LaneId::of_flow(self.tenant, name))
    }

    fn is_meant_for(&self, job: &Progress) -> bool {
        job.is_seen_by(self.tenant)
            && match &self.target {
                JobRef::Id(id) => job.id == *id,
                JobRef::Key(key) => job.key.as_ref() == Some(key),
            }
    }
}

impl Member for Amendment {
    type Answer = Answer;

    fn tenant(&self) -> TenantId {
        self.tenant
    }

    /// Its answer carries a payload whose size is not known yet.
    fn slots(&self) -> usize {
        2
    }

    fn names(&self) -> Option<Vec<i64>> {
        let hashes = Vec::from_iter(self.key_hash.into_iter().chain(self.idempotency_hash()));
        (!hashes.is_empty() || self.flow().is_some()).then_some(hashes)
    }

    /// The jobs that are named by id, and those that hold a key or else were the last to have it.
    async fn targets(db: &Db, members: &[Self]) -> Result<Vec<Progress>> {
        let id = |of: &Self| if let JobRef::Id(id) = of.target { Some(id) } else { None };
        let (mut jobs, holders) = try_join!(
            db.load_jobs(Vec::from_iter(members.iter().filter_map(id))),
            db.key_holders(Vec::from_iter(members.iter().filter_map(|of| of.key_hash))),
        )?;
        // Another tenant's job must not be locked for one who has only guessed its id.
        jobs.retain(|job| members.iter().any(|of| of.is_meant_for(job)));
        let is_unheld = |of: &&Self| {
            matches!(of.target, JobRef::Key(_)) && !holders.iter().any(|job| of.is_meant_for(job))
        };
        let unheld = members.iter().filter(is_unheld).filter_map(|of| of.key_hash).collect();
        jobs.extend(db.latest_with_keys(unheld).await?);
        jobs.extend(holders);
        Ok(jobs)
    }

    async fn write(
        db: &Db,
        members: Vec<Self>,
        locked: Vec<Progress>,
    ) -> Result<Vec<Result<Answer>>> {
        let versioned = members.iter().filter(|of| of.terms.version.is_some());
        let (versions, jobs, ledger, flows) = try_join!(
            db.load_versions(Vec::from_iter(versioned.filter_map(|of| of.key_hash))),
            db.with_requests(locked),
            db.load_ledger(Vec::from_iter(members.iter().filter_map(Self::idempotency_hash))),
            db.existing_flows(HashSet::from_iter(members.iter().filter_map(Self::flow))),
        )?;
        let live = jobs.iter().filter(|job| job.progress.is_live());
        let held = live.filter_map(|job| job.progress.key_hash()).collect();
        let mut group = Group { jobs, versions, ledger, flows, held, originals: HashMap::new() };
        let mut writes = Writes::new(db.store.now());
        let answers = members.into_iter().map(|one| group.amend(one, writes.now)).collect();

        for Job { progress, spec, .. } in group.jobs {
            match group.originals.get(&progress.id) {
                Some(Original { job, is_amended: true }) => {
                    let request = db.store.seal_request(job.tenant, &spec, Bytes::new())?;
                    writes.amend(job, progress, request);
                }
                Some(Original { job, is_amended: false }) => writes.advance(job, progress),
                None => {}
            }
        }
        db.apply(writes).await?;
        db.save_versions(group.versions).await?;
        db.save_ledger(group.ledger).await.map(|()| answers)
    }
}

/// What the store holds that bears on a group, kept current as each amendment is made.
struct Group {
    jobs: Vec<Job>,
    versions: Versions,
    ledger: Ledger,
    flows: HashSet<LaneId>,
    /// The hashes of the keys that a live job holds, or held when the group began.
    held: HashSet<i64>,
    /// Of the jobs that have been changed.
    originals: HashMap<JobId, Original>,
}

struct Original {
    job: Progress,
    /// Whether its request must be written too.
    is_amended: bool,
}

impl Group {
    fn amend(&mut self, amendment: Amendment, now: Time) -> Result<Answer> {
        let Amendment { tenant, ref change, ref terms, ref idempotency, .. } = amendment;
        if let Some(id) = self.ledger.recall(tenant, idempotency.as_ref())? {
            return Ok(Answer::Repeated(id));
        }
        let meant = self.jobs.iter_mut().filter(|job| amendment.is_meant_for(&job.progress));
        let stored = meant.max_by_key(|job| (job.progress.is_live(), job.progress.id));
        terms.precondition.check(stored.as_ref().map(|job| || job.progress.entity_tag()))?;
        let key = if let JobRef::Key(key) = &amendment.target { Some(key) } else { None };
        let version = key.zip(terms.version);
        let is_news = accept::is_news(
            terms.version,
            version.and_then(|(key, _)| self.versions.of(tenant, key)),
        )?;
        // Whatever becomes of the cancel, no earlier write may bring the job back.
        if let (Change::Cancel, Some((key, version))) = (change, version) {
            self.versions.raise(tenant, key, version);
            if stored.is_none() {
                return Ok(Answer::Fresh(Changed::NoJob));
            }
        }
        let stored = stored.ok_or(Refusal::NotFound("job"))?;
        let mut job = stored.clone();
        if !is_news {
            return Ok(Answer::Fresh(Changed::Unchanged(Box::new(job))));
        }
        change::apply(change, &mut job, now)?;
        // A repeated cancel leaves the job as the first one did.
        if stored.progress.state() != State::Cancelled {
            job.progress.changed_by = amendment.by;
            job.progress.revision = stored.progress.next_revision();
        }
        if let Some(name) = change
            .flow()
            .filter(|_| amendment.flow().is_some_and(|flow| !self.flows.contains(&flow)))
        {
            return Err(Refusal::UnknownFlow { name: name.to_owned(), items: vec![0] }.into());
        }
        let is_revived = stored.progress.state() == State::Dead && job.progress.is_live();
        if is_revived && job.progress.key_hash().is_some_and(|key| !self.held.insert(key)) {
            return Err(Refusal::KeyTaken.into());
        }

        self.ledger.remember(tenant, idempotency.clone(), &job.progress.id)?;
        version.into_iter().for_each(|(key, version)| self.versions.raise(tenant, key, version));
        let before = std::mem::replace(stored, job.clone()).progress;
        let original =
            self.originals.entry(before.id).or_insert(Original { job: before, is_amended: false });
        original.is_amended |= matches!(change, Change::Extend { .. } | Change::Patch { .. });
        Ok(Answer::Fresh(Changed::Applied(Box::new(job))))
    }
}
