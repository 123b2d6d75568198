//! New jobs on their way into the store, and what they do to the keys and quotas there.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use futures_util::try_join;

use super::group::Member;
use crate::engine::Result;
use crate::engine::rules::accept::{KeyEffect, Keyed};
use crate::engine::rules::quota;
use crate::model::audit::AuditEntry;
use crate::model::destination::Destination;
use crate::model::draft::{Draft, Terms};
use crate::model::id::{KeyId, LaneId, TenantId, name_hash};
use crate::model::job::{Acceptance, Accepted, Idempotency, Progress};

use crate::model::placement::{FlowKey, Placement, first_sequence};
use crate::model::refusal::Refusal;

use crate::model::tenant::Tenant;
use crate::model::time::Time;
use crate::store::{Db, Destinations, Ledger, Request, Store, Versions, Writes, idempotency_hash};

/// One request's jobs, to be stored all or not at all.
pub struct Submission {
    tenant: TenantId,
    max_pending_jobs: u64,
    idempotency: Option<Idempotency>,
    items: Vec<Item>,
    audit: Option<Box<AuditEntry>>,
}

pub struct Item {
    progress: Progress,
    request: Request,
    key_hash: Option<i64>,
    flow: Option<String>,
    destination: Option<String>,
    delay: Option<Duration>,
    terms: Terms,
}

pub struct Submitted {
    pub accepted: Vec<Accepted>,
    /// The last job that this very request has stored, with its destination.
    pub stored: Option<(Progress, Option<Arc<Destination>>)>,
}

impl Item {
    /// The work that needs no transaction, done on the caller's own task.
    pub fn new(
        store: &Store,
        tenant: TenantId,
        draft: &Draft,
        created_by: Option<KeyId>,
    ) -> Result<Self> {
        let (progress, request) = store.new_job(tenant, draft, None)?;
        Ok(Self {
            key_hash: progress.key_hash(),
            progress: Progress { created_by, ..progress },
            request,
            flow: draft.spec.flow.clone(),
            destination: draft.spec.destination().map(str::to_owned),
            delay: draft.delay,
            terms: draft.terms.clone(),
        })
    }

    fn key(&self) -> Option<(TenantId, String)> {
        Some((self.progress.tenant, self.progress.key.clone()?))
    }

    fn may_be_ordered(&self) -> bool {
        self.names_a_setting() || self.progress.placement.flow_key != FlowKey::NONE
    }

    fn names_a_setting(&self) -> bool {
        self.flow.is_some() || self.destination.is_some()
    }
}

impl Submission {
    pub fn new(tenant: &Tenant, idempotency: Option<Idempotency>, items: Vec<Item>) -> Self {
        Self {
            tenant: tenant.id,
            max_pending_jobs: tenant.max_pending_jobs,
            idempotency,
            items,
            audit: None,
        }
    }

    pub fn audited(self, entry: AuditEntry) -> Self {
        Self { audit: Some(Box::new(entry)), ..self }
    }

    fn key_hashes(&self) -> impl Iterator<Item = i64> {
        self.items.iter().filter_map(|item| item.key_hash)
    }

    fn idempotency_hash(&self) -> Option<i64> {
        idempotency_hash(self.tenant, self.idempotency.as_ref())
    }
}

impl Member for Submission {
    type Answer = Submitted;

    fn tenant(&self) -> TenantId {
        self.tenant
    }

    fn slots(&self) -> usize {
        self.items.iter().map(|item| item.progress.placement.weight).sum()
    }

    fn names(&self) -> Option<Vec<i64>> {
        let quota =
            quota::is_exact(self.max_pending_jobs).then(|| name_hash(self.tenant, "quota", ""));
        let hashes = Vec::from_iter(self.key_hashes().chain(self.idempotency_hash()).chain(quota));
        let names_a_setting = self.items.iter().any(Item::names_a_setting);
        (!hashes.is_empty() || names_a_setting).then_some(hashes)
    }

    async fn targets(db: &Db, members: &[Self]) -> Result<Vec<Progress>> {
        db.key_holders(Vec::from_iter(members.iter().flat_map(Self::key_hashes))).await
    }

    async fn write(
        db: &Db,
        members: Vec<Self>,
        locked: Vec<Progress>,
    ) -> Result<Vec<Result<Submitted>>> {
        let (mut group, mut receipts) = (Group::load(db, &members, locked).await?, Vec::new());
        for mut submission in members {
            let (audit, receipt) = (submission.audit.take(), group.place(submission));
            if let Some(entry) =
                audit.filter(|_| receipt.as_ref().is_ok_and(|new| new.stored.is_some()))
            {
                db.record(*entry).await?;
            }
            receipts.push(receipt);
        }
        db.apply(group.writes).await?;
        db.save_versions(group.keys.versions).await?;
        db.save_ledger(group.ledger).await.map(|()| receipts)
    }
}

/// What the store holds that bears on a group, kept current as each submission is placed.
struct Group {
    ledger: Ledger,
    flows: HashSet<LaneId>,
    destinations: Destinations,
    pending: HashMap<TenantId, u64>,
    keys: Keys,
    /// The database's own time and the next place in the order, which all nodes agree on. It is
    /// read only for jobs that may be ordered.
    stamp: Option<(Time, i64)>,
    writes: Writes,
}

struct Keys {
    /// The job that holds each key or, where the terms ask, the latest that had it.
    jobs: HashMap<(TenantId, String), Progress>,
    versions: Versions,
    claims_known_after: Time,
}

impl Keys {
    fn effect(&self, item: &Item) -> Result<KeyEffect<'_>, Refusal> {
        let keyed = item.key().map(|key| {
            let version = item.terms.version.and_then(|_| self.versions.of(key.0, &key.1));
            Keyed { job: self.jobs.get(&key), version }
        });
        KeyEffect::of(
            keyed.unwrap_or_default(),
            &item.terms,
            item.progress.run_at,
            self.claims_known_after,
        )
    }
}

impl Group {
    async fn load(db: &Db, submissions: &[Submission], holders: Vec<Progress>) -> Result<Self> {
        let by_key = |job: Progress| Some(((job.tenant, job.key.clone()?), job));
        let mut jobs: HashMap<_, _> = holders.into_iter().filter_map(by_key).collect();
        let items = || submissions.iter().flat_map(|submission| &submission.items);
        let is_free = |item: &&Item| {
            item.key().is_none_or(|key| !jobs.get(&key).is_some_and(Progress::is_live))
        };
        let looks_back = |item: &&Item| item.terms.if_new || item.terms.version.is_some();
        let unheld =
            items().filter(looks_back).filter(is_free).filter_map(|item| item.key_hash).collect();
        let may_add = |item: &&Item| is_free(item) || item.destination.is_some();
        let tenants = HashSet::<_>::from_iter(items().filter(may_add).map(|of| of.progress.tenant));
        let versioned =
            items().filter(|item| item.terms.version.is_some()).filter_map(|item| item.key_hash);
        let clock =
            OptionFuture::from(items().any(Item::may_be_ordered).then(|| db.exact_micros()));
        let (pending, ledger, flows, destinations, versions, latest, micros) = try_join!(
            db.pending(Vec::from_iter(tenants)),
            db.load_ledger(Vec::from_iter(
                submissions.iter().filter_map(Submission::idempotency_hash)
            )),
            db.existing_flows(HashSet::from_iter(
                items().filter_map(|item| item.progress.placement.flow)
            )),
            db.destinations(Vec::from_iter(
                items().filter_map(|item| item.progress.placement.destination)
            )),
            db.load_versions(Vec::from_iter(versioned)),
            db.latest_with_keys(unheld),
            async { clock.await.transpose() }
        )?;
        jobs.extend(latest.into_iter().filter_map(by_key));
        let keys = Keys { jobs, versions, claims_known_after: db.store.claims_known_after() };
        let stamp = micros.map(|micros| (Time(micros / 1000 + 1), first_sequence(micros)));
        Ok(Self {
            ledger,
            flows,
            destinations,
            pending,
            keys,
            stamp,
            writes: Writes::new(db.store.now()),
        })
    }

    fn place(&mut self, submission: Submission) -> Result<Submitted> {
        let Submission { tenant, max_pending_jobs, idempotency, mut items, .. } = submission;
        if let Some(accepted) = self.ledger.recall(tenant, idempotency.as_ref())? {
            return Ok(Submitted { accepted, stored: None });
        }
        self.check_names(&items)?;
        // A batch keeps its order, so all its jobs go by one clock.
        let is_stamped = items.iter().any(Item::may_be_ordered);
        let mut added = 0;
        for (place, item) in items.iter_mut().enumerate() {
            self.complete(item, is_stamped);
            added +=
                charge(self.keys.effect(item).map_err(|refusal| refusal.of_item(place))?, item);
        }
        let pending = self.pending.entry(tenant).or_default();
        *pending = quota::add_jobs(*pending, added, max_pending_jobs)?;
        let (mut accepted, mut last) = (Vec::with_capacity(items.len()), None);
        for item in items {
            let (job, result) = self.accept(item)?;
            accepted.push(Accepted { id: job.id, run_at: job.run_at, result });
            last = Some(job).filter(|_| result != Acceptance::Skipped);
        }
        self.ledger.remember(tenant, idempotency, &accepted)?;
        let with_destination =
            |job: Progress| (job.clone(), self.destinations.get(job.placement.destination));
        Ok(Submitted { accepted, stored: last.map(with_destination) })
    }

    fn check_names(&self, items: &[Item]) -> Result<(), Refusal> {
        let unknown = |name_if_unknown: &dyn Fn(&Item, Placement) -> Option<&str>| {
            let named = items.iter().enumerate().filter_map(|(place, item)| {
                Some((place, name_if_unknown(item, item.progress.placement)?))
            });
            let (places, names): (Vec<_>, Vec<_>) = named.unzip();
            Some(((*names.first()?).to_owned(), places))
        };
        if let Some((name, items)) = unknown(&|item, placement| {
            item.destination
                .as_deref()
                .filter(|_| self.destinations.get(placement.destination).is_none())
        }) {
            return Err(Refusal::UnknownDestination { name, items });
        }
        let flow = unknown(&|item, placement| {
            item.flow
                .as_deref()
                .filter(|_| placement.flow.is_some_and(|flow| !self.flows.contains(&flow)))
        });
        flow.map_or(Ok(()), |(name, items)| Err(Refusal::UnknownFlow { name, items }))
    }

    /// Adds what only the transaction knows: the size of its group, and its place in the order.
    fn complete(&mut self, item: &mut Item, is_stamped: bool) {
        let stamp = self.stamp.as_mut().filter(|_| is_stamped);
        let job = &mut item.progress;
        let destination = self.destinations.get(job.placement.destination);
        job.placement.copies = destination.and_then(|destination| destination.copies());
        if let Some((now, sequence)) = stamp {
            *sequence += 1;
            job.position.sequence = *sequence;
            if let Some(delay) = item.delay {
                job.move_to(*now + delay, *now).ok();
            }
        }
    }

    /// Returns the job that now stands for the item.
    fn accept(&mut self, item: Item) -> Result<(Progress, Acceptance)> {
        let (effect, key) = (self.keys.effect(&item)?, item.key());
        let (Item { mut progress, request, terms, .. }, result) = (item, effect.acceptance());
        match effect {
            KeyEffect::Skip(kept) => progress = kept.cloned().unwrap_or(progress),
            KeyEffect::Overwrite(old) => {
                let (id, revision, changed_by) = (old.id, old.next_revision(), progress.created_by);
                progress =
                    Progress { id, revision, created_by: old.created_by, changed_by, ..progress };
                self.writes.replace(old, progress.clone(), request);
            }
            KeyEffect::Supersede(old) => {
                let mut cancelled = Progress { changed_by: progress.created_by, ..old.clone() };
                if cancelled.cancel(self.writes.now).is_ok() {
                    self.writes.advance(old, cancelled);
                }
                self.writes.insert(progress.clone(), request);
            }
            KeyEffect::Create => self.writes.insert(progress.clone(), request),
        }
        if let Some(key) = key {
            terms
                .version
                .into_iter()
                .for_each(|version| self.keys.versions.raise(key.0, &key.1, version));
            self.keys.jobs.extend((result != Acceptance::Skipped).then(|| (key, progress.clone())));
        }
        Ok((progress, result))
    }
}

/// How many more jobs the item makes its tenant have. One to a group counts as its copies.
fn charge(effect: KeyEffect<'_>, item: &Item) -> u64 {
    let count = |job: &Progress| u64::from(job.placement.copies.unwrap_or(1));
    match effect {
        KeyEffect::Create => count(&item.progress),
        KeyEffect::Skip(_) => 0,
        KeyEffect::Overwrite(old) | KeyEffect::Supersede(old) => {
            count(&item.progress).saturating_sub(count(old))
        }
    }
}
