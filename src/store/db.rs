//! Running one operation on the store, and what follows its end.

use std::sync::{Arc, OnceLock};

use futures_util::future::try_join;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::error::{Result, StoreError};
use super::sql::{Access, Session, Work};
use super::{Store, migrate};
use crate::model::id::TenantId;
use crate::model::ticket::WakeUp;
use crate::model::time::Time;
use crate::turns::Turn;

/// One operation's connection. Its methods are the queries, and lie beside the tables' rows.
#[derive(Clone)]
pub struct Db {
    pub store: Store,
    pub(super) sql: Arc<dyn Session>,
    pub(super) notes: Arc<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// For the due times that the operation wrote.
    written: Mutex<Vec<WakeUp>>,
    /// For the waiting jobs that it locked. A claim passes over those, whatever then becomes of them.
    pub locked: Mutex<Vec<WakeUp>>,
    /// The part of the totals to which it adds.
    pub part: OnceLock<i64>,
    /// Its entry in the store's `unsynced`.
    unsynced: OnceLock<(Time, i64)>,
}

impl Db {
    /// Has these announced once the transaction has committed.
    pub fn wake(&self, wake_ups: impl IntoIterator<Item = WakeUp>) {
        self.notes.written.lock().extend(wake_ups);
    }

    fn note_unsynced(&self) {
        if let Some(earliest) = self.notes.written.lock().iter().map(|wake_up| wake_up.due_at).min()
        {
            let entry = self.notes.unsynced.get_or_init(|| (earliest, rand::random()));
            self.store.0.unsynced.lock().insert(*entry);
        }
    }
}

/// What one tenant may read.
pub struct Records {
    pub(super) store: Store,
    pub(super) tenant: TenantId,
}

impl Records {
    pub(super) async fn read<T, F>(
        &self,
        access: Access,
        work: impl FnOnce(Db, TenantId) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let tenant = self.tenant;
        self.store.run_for(tenant, access, move |db| work(db, tenant)).await
    }
}

impl Store {
    pub fn records(&self, tenant: TenantId) -> Records {
        Records { store: self.clone(), tenant }
    }

    /// Runs one operation for the node itself. An `Err` from `work` rolls its transaction back.
    pub async fn run<T, F>(
        &self,
        access: Access,
        work: impl FnOnce(Db) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.run_in_turn(None, access, work).await
    }

    /// As [`Self::run`], once it is the tenant's turn.
    pub async fn run_for<T, F>(
        &self,
        tenant: TenantId,
        access: Access,
        work: impl FnOnce(Db) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let turn = self.0.turns.take(tenant, access).await?;
        self.run_in_turn(Some(turn), access, work).await
    }

    async fn run_in_turn<T, F>(
        &self,
        turn: Option<Turn>,
        access: Access,
        work: impl FnOnce(Db) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (result, outcome) = oneshot::channel();
        let (store, notes) = (self.clone(), Arc::<Notes>::default());
        let noted = notes.clone();
        let work: Work = Box::new(move |sql| {
            Box::pin(async move {
                let db = Db { store, sql, notes: noted };
                let done = match access {
                    Access::Write
                    | Access::BulkWrite
                    | Access::DurableWorkerWrite
                    | Access::WorkerWrite => try_join(db.check_format(), work(db.clone())).await?.1,
                    _ => work(db.clone()).await?,
                };
                if access.is_durable() {
                    db.note_unsynced();
                }
                let _ = result.send(done);
                Ok(())
            })
        });
        // A task of its own, so that a caller who hangs up stops neither the write nor its wake-ups.
        let task = tokio::spawn(self.clone().finish(access, work, notes, turn));
        task.await.map_err(|error| StoreError::Internal(error.to_string()))??;
        outcome.await.map_err(|_| StoreError::Internal("an operation gave no result".into()))
    }

    async fn finish(
        self,
        access: Access,
        work: Work,
        notes: Arc<Notes>,
        _turn: Option<Turn>,
    ) -> Result<()> {
        let result = self.0.driver.run(access, work).await;
        if let Some(entry) = notes.unsynced.get() {
            self.0.unsynced.lock().remove(entry);
        }
        let (mut wake_ups, now) = (std::mem::take(&mut *notes.locked.lock()), self.now());
        wake_ups.retain(|wake_up| wake_up.due_at <= now);
        if result.is_ok() {
            wake_ups.append(&mut notes.written.lock());
            // After a failure, the transaction may linger with its locks on that part.
            notes.part.get().into_iter().for_each(|&part| self.0.parts.give_back(part));
        }
        if let Some(listener) = self.0.due_times.lock().as_ref().filter(|_| !wake_ups.is_empty()) {
            let _ = listener.send(wake_ups);
        }
        result
    }

    /// Waits until no power cut can undo the write of a job that was due by `due_at`. Sent before
    /// that, the job might be made again under another id.
    pub async fn sync_jobs_due_by(&self, due_at: Time) -> Result<()> {
        let is_at_risk = self.0.unsynced.lock().first().is_some_and(|(first, _)| *first <= due_at);
        if is_at_risk { self.0.driver.sync().await } else { Ok(()) }
    }
}

impl Db {
    /// Fails if a newer node has migrated the store. Each transaction and each claim asks.
    pub async fn check_format(&self) -> Result<()> {
        migrate::readable_format(&*self.sql).await.map(drop)
    }
}
