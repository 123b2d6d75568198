//! How a tenant's settings change: one change at a time, each with its entry in the audit trail.

use std::collections::BTreeSet;

use super::audit::setting_of;
use crate::engine::{Engine, Result};
use crate::model::alert::Alerts;
use crate::model::flow::Flow;
use crate::model::id::LaneId;
use crate::model::id::TenantId;
use crate::model::precondition::Precondition;
use crate::model::refusal::Refusal;
use crate::model::setting::SettingName;
use crate::model::spec::origin_of;
use crate::store::StoredFlow;
use crate::store::{Access, Db, StoredTenant};

/// What a `PUT` asks beside the thing itself.
#[derive(Default)]
pub struct PutTerms {
    /// `None` leaves it paused or not, as it was.
    pub paused: Option<bool>,
    pub precondition: Precondition,
    /// The fields that a schedule repeats from an earlier answer, and that its destination gave.
    pub inherited: Vec<String>,
    /// The schedule repeats an earlier answer that named its front, and so stays that front's.
    pub keeps_front: bool,
}

impl Engine {
    pub(super) async fn change_settings<T, F>(
        &self,
        tenant: TenantId,
        (action, target): (&str, String),
        change: impl FnOnce(Db, StoredTenant) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let deleted = SettingName::deleted_by(action, &target);
        let mut entry = self.audit_entry(tenant, action, target);
        // The operator does not wait behind the tenant's requests, which may be the reason for this.
        let turn = self.actor().key.map_or(TenantId::NONE, |_| tenant);
        let actor = self.actor().clone();
        let changing = self.store().run_for(turn, Access::Write, move |db| async move {
            let owner = db.lock_settings(tenant).await?;
            entry.id = db.store.mint_id();
            // Before the change, which may revoke this very key.
            entry.names = Some(db.party_names(&entry).await?);
            let old = setting_of(&db, &entry).await?;
            let done = change(db.clone(), owner).await?;
            let new = setting_of(&db, &entry).await?;
            actor.note_change(&mut entry, old.as_ref(), new.as_ref());
            if let Some(setting) = deleted {
                // The application may make another of this name, which `apply` must not prune.
                db.unmark_applied(tenant, &setting).await?;
            }
            db.record(entry).await.map(|()| done)
        });
        changing.await
    }

    /// Puts those of the settings that exist into a set, from which `duehook apply --prune` deletes.
    pub async fn mark_applied(
        &self,
        tenant: TenantId,
        set: String,
        given: BTreeSet<SettingName>,
    ) -> Result<()> {
        let marking = self.store().run_for(tenant, Access::BulkWrite, move |db| async move {
            db.lock_settings(tenant).await?;
            let mut existing = Vec::new();
            for setting in given {
                if db.has_setting(tenant, &setting).await? {
                    existing.push(setting);
                }
            }
            db.mark_applied(tenant, set, existing).await
        });
        marking.await
    }

    /// Also returns their entity tag.
    pub async fn put_alerts(
        &self,
        tenant: TenantId,
        mut alerts: Alerts,
        precondition: Precondition,
    ) -> Result<(Alerts, String)> {
        let origin = origin_of(&alerts.url);
        let putting =
            self.change_settings(tenant, ("alerts.put", origin), move |db, mut owner| async move {
                precondition.check(owner.alerts_tag().map(|tag| || tag))?;
                alerts
                    .restore(owner.alerts(&db.store).ok().flatten().as_ref())
                    .map_err(Refusal::from)?;
                owner.set_alerts(Some(&alerts), &db.store)?;
                if db.existing_flows([LaneId::of_alerts(tenant)].into()).await?.is_empty() {
                    db.save_flows(vec![StoredFlow::new(tenant, Flow::for_alerts(), 0)]).await?;
                }
                let tag = owner.alerts_tag().unwrap_or_default();
                db.save_tenant(owner).await.map(|()| (alerts, tag))
            });
        putting.await
    }

    pub async fn delete_alerts(&self, tenant: TenantId, precondition: Precondition) -> Result<()> {
        let deleting = self.change_settings(
            tenant,
            ("alerts.delete", "alerts".to_owned()),
            move |db, mut owner| async move {
                precondition.check(owner.alerts_tag().map(|tag| || tag))?;
                owner.set_alerts(None, &db.store)?;
                db.forget_troubles(tenant).await?;
                db.save_tenant(owner).await
            },
        );
        deleting.await
    }
}
