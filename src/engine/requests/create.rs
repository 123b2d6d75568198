//! Storing new jobs.

use super::group::{Member, commit_waiting};
use super::submission::{Item, Submission, Submitted};
use crate::engine::{Engine, Error, Result};
use crate::model::alert::Trouble;
use crate::model::audit::AuditEntry;
use crate::model::draft::Draft;
use crate::model::id::{JobId, TenantId};
use crate::model::job::{Acceptance, Accepted, Idempotency, Job, JobRef, State};
use crate::model::refusal::{Damage, Refusal};
use crate::model::tenant::Tenant;
use crate::store::Access;

/// A request that weighs more than this many slots shares no transaction, so none waits for it.
pub(super) const LIGHT_SLOTS: usize = 64;

impl Engine {
    /// There is no job if the key has had the draft's very version, and none is kept.
    pub async fn create(
        &self,
        tenant: &Tenant,
        draft: Draft,
        idempotency: Option<Idempotency>,
    ) -> Result<(Option<Job>, Acceptance)> {
        let submission = self.submission(tenant, std::slice::from_ref(&draft), idempotency)?;
        self.create_one(submission, draft).await
    }

    pub(super) async fn create_audited(
        &self,
        tenant: &Tenant,
        draft: Draft,
        entry: AuditEntry,
        idempotency: Option<Idempotency>,
    ) -> Result<Job> {
        let submission =
            self.submission(tenant, std::slice::from_ref(&draft), idempotency)?.audited(entry);
        Ok(self.create_one(submission, draft).await?.0.ok_or(Refusal::NotFound("job"))?)
    }

    /// Sends a delivered job again, as a new job.
    pub async fn resend(
        &self,
        tenant: &Tenant,
        id: JobId,
        idempotency: Option<Idempotency>,
    ) -> Result<Job> {
        let job = self.records(tenant.id).job(JobRef::Id(id)).await?;
        if job.progress.state() != State::Delivered {
            return Err(Refusal::NotDelivered(job.progress.state()).into());
        }
        if job.spec.is_damaged() {
            return Err(Refusal::Damaged(Damage::Job).into());
        }
        self.create_keyless(tenant, Draft::repeating(job, self.now()), idempotency).await
    }

    pub async fn send_test_alert(
        &self,
        tenant: &Tenant,
        idempotency: Option<Idempotency>,
    ) -> Result<Job> {
        let (alerts, _) = self.records(tenant.id).alerts().await?.ok_or(Refusal::ALERTS_ARE_OFF)?;
        let draft = alerts.draft(&Trouble::Test {}, self.store().now());
        self.create_keyless(tenant, draft, idempotency).await
    }

    async fn create_keyless(
        &self,
        tenant: &Tenant,
        draft: Draft,
        idempotency: Option<Idempotency>,
    ) -> Result<Job> {
        let (job, _) = self.create(tenant, draft, idempotency).await?;
        Ok(job.ok_or(Refusal::NotFound("job"))?)
    }

    /// No key may stand twice in `drafts`.
    pub async fn create_batch(
        &self,
        tenant: &Tenant,
        drafts: Vec<Draft>,
        idempotency: Option<Idempotency>,
    ) -> Result<Vec<Accepted>> {
        let submission = self.submission(tenant, &drafts, idempotency)?;
        drop(drafts);
        Ok(self.submit(submission).await?.accepted)
    }

    pub(super) fn submission(
        &self,
        tenant: &Tenant,
        drafts: &[Draft],
        idempotency: Option<Idempotency>,
    ) -> Result<Submission> {
        let items =
            drafts.iter().map(|draft| Item::new(self.store(), tenant.id, draft, self.actor().key));
        Ok(Submission::new(tenant, idempotency, items.collect::<Result<_>>()?))
    }

    async fn create_one(
        &self,
        submission: Submission,
        draft: Draft,
    ) -> Result<(Option<Job>, Acceptance)> {
        let (tenant, draft) = (submission.tenant(), draft.into_parts());
        let Submitted { accepted, stored } = self.submit(submission).await?;
        let Accepted { id, result, .. } = *accepted.first().ok_or(Refusal::NotFound("job"))?;
        let job = match stored {
            Some((progress, destination)) => {
                Ok(Job { destination, ..Job::new(progress, draft.spec, Some(draft.body)) })
            }
            None => self.answered_job(tenant, id).await,
        };
        match job {
            Err(Error::Refused(Refusal::JobErased(_)))
                if result == Acceptance::Skipped && draft.terms.version.is_some() =>
            {
                Ok((None, result))
            }
            job => Ok((Some(job?), result)),
        }
    }

    /// The job that an earlier write was answered with.
    pub(super) async fn answered_job(&self, tenant: TenantId, id: JobId) -> Result<Job> {
        self.records(tenant).job(JobRef::Id(id)).await.map_err(|error| match error {
            Error::Refused(Refusal::NotFound(_)) => Refusal::JobErased(id).into(),
            other => other,
        })
    }

    pub(super) async fn submit(&self, submission: Submission) -> Result<Submitted> {
        let receipt = if submission.slots() <= LIGHT_SLOTS {
            self.0.intakes.creates.commit(self.store(), submission).await?
        } else {
            let results = commit_waiting(self.store(), Access::BulkWrite, vec![submission]).await;
            results.into_iter().next().ok_or(Refusal::NotFound("job"))??
        };
        let stored = receipt.accepted.iter().filter(|job| job.result != Acceptance::Skipped);
        self.metrics().accepted(stored.count() as u64);
        Ok(receipt)
    }
}
