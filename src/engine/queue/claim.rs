//! Claiming the due jobs of lanes that no flow governs.

use std::collections::HashSet;
use std::time::Duration;

use crate::engine::rules::claim::{Clearances, Grants, Remainder, Want};
use crate::engine::{Engine, Result};
use crate::model::id::{LaneId, TenantId};
use crate::model::job::Job;
use crate::model::tenant::{Keyring, Tenant};
use crate::store::{Access, LaneHead, Outlook};

#[derive(Debug, Default)]
pub struct Claim {
    pub lanes: Vec<LaneClaim>,
    /// The wants that a flow governs, with that flow, for [`Engine::claim_from_flows`].
    pub metered: Vec<(Want, LaneId)>,
    /// The tenants that were asked for, with their secrets.
    pub tenants: Vec<(Tenant, Keyring)>,
    /// Those whose secrets cannot be read, and that are not marked so yet.
    pub newly_damaged: Vec<TenantId>,
}

#[derive(Debug)]
pub struct LaneClaim {
    pub want: Want,
    /// In due order, with their payloads.
    pub jobs: Vec<Job>,
    pub remainder: Remainder,
    /// The flow that has let them through.
    pub flow: Option<LaneId>,
    /// What its flow may start next depends on how these end.
    pub is_awaited: bool,
}

impl LaneClaim {
    pub fn empty(want: Want, remainder: Remainder) -> Self {
        Self { want, jobs: Vec::new(), remainder, flow: None, is_awaited: false }
    }

    /// The slots that its jobs take.
    pub fn slots(&self) -> usize {
        self.jobs.iter().map(|job| job.progress.placement.weight).sum()
    }
}

impl Engine {
    pub(in crate::engine) async fn claim(
        &self,
        wants: Vec<Want>,
        lease: Duration,
    ) -> Result<Claim> {
        let taking = self.store().run(Access::WorkerStatement, move |db| async move {
            let (owners, lanes): (HashSet<_>, Vec<_>) =
                wants.iter().map(|w| (w.tenant, w.lane)).unzip();
            let Outlook { now, tenants, flows } = db.outlook(Vec::from_iter(owners), lanes).await?;
            let mut claim = Claim::default();
            for stored in tenants {
                match stored.keyring(&db.store) {
                    Some(keyring) => claim.tenants.push((stored.tenant, keyring)),
                    None if stored.tenant.damaged => {}
                    None => claim.newly_damaged.push(stored.tenant.id),
                }
            }
            let readable = claim.tenants.iter().map(|(tenant, _)| tenant);
            let grants = Clearances::new(readable, &flows).grant(wants);
            let head = |&Want { lane, from, slots, .. }| LaneHead {
                lane,
                flow: None,
                from,
                slots,
                jobs: slots,
            };
            let taken =
                db.take(&Vec::from_iter(grants.open.iter().map(head)), now, now + lease).await?;
            Ok((claim, grants, taken, now))
        });
        let (mut claim, Grants { open, metered, refused }, taken, now) = taking.await?;

        let mut jobs = taken.open(self.store());
        for want in open {
            let mut lane = LaneClaim::empty(want, Remainder::NothingBy(now));
            lane.jobs = jobs.remove(&want.lane).unwrap_or_default();
            if let Some(last) = lane.jobs.last().filter(|_| lane.slots() >= want.slots) {
                lane.remainder = Remainder::MoreFrom(last.progress.position());
            }
            claim.lanes.push(lane);
        }
        claim.lanes.extend(refused.into_iter().map(|(want, why)| LaneClaim::empty(want, why)));
        Ok(Claim { metered, ..claim })
    }
}
