//! One transaction that carries out several callers' writes of one kind.

use std::collections::HashMap;

use futures_util::try_join;

use crate::engine::Result;
use crate::model::id::TenantId;
use crate::model::job::Progress;
use crate::store::{Access, Db, Names, Store};

/// A caller's write that can share its transaction.
pub trait Member: Send + Sync + Sized + 'static {
    type Answer: Send + 'static;

    fn tenant(&self) -> TenantId;

    /// Its share of a group's size.
    fn slots(&self) -> usize;

    /// The hashes of the names to lock. `None` if it depends on nothing that others could change.
    fn names(&self) -> Option<Vec<i64>>;

    /// The stored jobs that these may change, read once their names are locked.
    fn targets(db: &Db, members: &[Self]) -> impl Future<Output = Result<Vec<Progress>>> + Send;

    /// Gives a result for each. A member that is refused changes nothing.
    fn write(
        db: &Db,
        members: Vec<Self>,
        locked: Vec<Progress>,
    ) -> impl Future<Output = Result<Vec<Result<Self::Answer>>>> + Send;
}

/// What became of a member in a group that waits for no lock.
pub enum Fate<M: Member> {
    Answered(Result<M::Answer>),
    /// Another transaction has locked something of its tenant's that the group needs.
    Contended(M),
}

/// Commits several tenants' writes together, and so waits for none of their locks.
pub async fn commit_at_once<M: Member>(store: &Store, members: Vec<M>) -> Result<Vec<Fate<M>>> {
    let committing = store.run(Access::Write, |db| async move {
        // They travel together, and run in this order.
        let (mut contended, targets) =
            try_join!(db.try_lock_names(names(&members)), M::targets(&db, &members))?;
        let locked = db.try_lock_jobs(targets.iter().map(|job| job.id).collect()).await?;
        let is_missing =
            |job: &&Progress| locked.binary_search_by_key(&job.id, |got| got.id).is_err();
        contended.extend(targets.iter().filter(is_missing).map(|job| job.tenant));

        let (mut free, mut left_out) = (Vec::new(), Vec::new());
        for member in members {
            if contended.contains(&member.tenant()) {
                left_out.push(Some(Fate::Contended(member)));
            } else {
                left_out.push(None);
                free.push(member);
            }
        }
        let mut answers = M::write(&db, free, locked).await?.into_iter().map(Fate::Answered);
        Ok(left_out.into_iter().filter_map(|fate| fate.or_else(|| answers.next())).collect())
    });
    committing.await
}

/// Commits one tenant's writes in its turn, waiting for its locks. Gives a result for each.
pub async fn commit_waiting<M: Member>(
    store: &Store,
    access: Access,
    members: Vec<M>,
) -> Vec<Result<M::Answer>> {
    let (tenant, count) = (members.first().map_or(TenantId::NONE, M::tenant), members.len());
    let committing = store.run_for(tenant, access, |db| async move {
        for names in names(&members) {
            db.lock_names(names).await?;
        }
        let targets = Vec::from_iter(M::targets(&db, &members).await?.iter().map(|job| job.id));
        M::write(&db, members, db.lock_jobs(targets).await?).await
    });
    committing.await.unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
}

fn names<M: Member>(members: &[M]) -> Vec<Names> {
    let mut names = HashMap::<_, Vec<_>>::new();
    for member in members {
        if let Some(hashes) = member.names() {
            names.entry(member.tenant()).or_default().extend(hashes);
        }
    }
    names.into_iter().map(|(tenant, hashes)| Names { tenant, hashes }).collect()
}
