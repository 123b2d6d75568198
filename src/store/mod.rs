//! The only truth. It runs transactions and queries, on SQLite or PostgreSQL, and decides nothing.
//!
//! The engine writes through a [`Db`], which [`Store::run`] lends it for one operation. A tenant's
//! reads need no decision, and are methods of [`Records`].

mod alerts;
mod applied;
mod audit;
mod clock;
mod copy;
mod counts;
mod cues;
mod db;
mod dead_groups;
mod dead_letters;
mod destinations;
mod error;
mod export;
mod flows;
mod idempotency;
mod jobs;
mod key_paces;
mod lanes;
mod leases;
mod locks;
mod master_keys;
mod migrate;
mod nodes;
mod postgres;
mod probe;
mod reseal;
mod retention;
mod schedules;
mod sealing;
mod segments;
mod sql;
mod sqlite;
mod stats;
mod tenants;
#[cfg(test)]
pub mod testing;
mod transient_flows;
mod turns;
mod usage;
mod versions;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use tokio::sync::mpsc;

pub use self::alerts::{StoredDeaths, StoredTrouble};
use self::clock::Clock;
use self::counts::Parts;
pub use self::cues::Cue;
pub use self::db::{Db, Records};
pub use self::destinations::{Destinations, StoredDestination};
use self::error::Result;
pub use self::error::{StoreError, if_any};
pub use self::flows::StoredFlow;
pub use self::idempotency::{Ledger, idempotency_hash};
pub use self::jobs::{Depth, Dequeued, Direction, Entry, Request, Role, Search, Stretch, Writes};
pub use self::key_paces::KeyPace;
pub use self::lanes::{Lane, Outlook, Route};
pub use self::leases::{InFlight, Lease};
pub use self::locks::Names;
pub use self::nodes::{API, Presence, WORKERS};
pub use self::postgres::{ForeignDatabase, Link, PostgresConfig};
pub use self::probe::{probe_postgres, probe_sqlite};
pub use self::reseal::Resealed;
pub use self::schedules::StoredSchedule;
pub use self::sealing::Sealing;
pub use self::sql::Access;
use self::sql::{Dialect, Driver};
pub use self::sqlite::{DATABASE_FILE, backup, is_backup, unmark_backup};
pub use self::tenants::StoredTenant;
pub use self::transient_flows::TransientFlow;
use self::turns::StoreTurns;
pub use self::turns::{TURN_WAIT, no_turn};
pub use self::versions::Versions;
use crate::model::id::{IdMint, NODE_NUMBERS, TenantId};
use crate::model::ticket::WakeUp;
use crate::model::time::Time;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    driver: Box<dyn Driver>,
    dialect: Dialect,
    sealing: Sealing,
    clock: Clock,
    opened_at: Time,
    /// Tells this process's tenures from those of others.
    holder: i64,
    ids: Mutex<IdMint>,
    turns: StoreTurns,
    parts: Parts,
    /// The tenant at which the search for old jobs goes on.
    retention_from: Mutex<TenantId>,
    /// The earliest due time in each durable transaction that is not known to be on disk yet.
    unsynced: Mutex<BTreeSet<(Time, i64)>>,
    due_times: Mutex<Option<mpsc::UnboundedSender<Vec<WakeUp>>>>,
}

impl Store {
    pub async fn sqlite(data_dir: &Path, sealing: impl Into<Sealing>) -> Result<Self> {
        let store = Self::new(sqlite::Sqlite::open(data_dir)?, Dialect::Sqlite, sealing.into());
        store.migrate().await?;
        store.follow_clock().await?;
        store.forget_other_processes().await?;
        store.keep_node_number().await.map(|()| store)
    }

    pub async fn postgres(config: &PostgresConfig, sealing: impl Into<Sealing>) -> Result<Self> {
        let driver = postgres::Postgres::new(config)?;
        let schema = driver.enter_schema(config.schema.as_deref()).await?;
        driver.create_schema(&schema).await?;
        let store = Self::new(driver, Dialect::Postgres, sealing.into());
        store.migrate().await?;
        store.follow_clock().await?;
        store.keep_node_number().await.map(|()| store)
    }

    /// For maintenance, beside a running node or not. It migrates nothing.
    pub fn visit_sqlite(data_dir: &Path, sealing: Sealing) -> Result<Self> {
        Ok(Self::new(sqlite::Sqlite::visit(data_dir)?, Dialect::Sqlite, sealing))
    }

    /// As [`Self::visit_sqlite`].
    pub async fn visit_postgres(config: &PostgresConfig, sealing: Sealing) -> Result<Self> {
        let driver = postgres::Postgres::new(config)?;
        driver.enter_schema(config.schema.as_deref()).await?;
        Ok(Self::new(driver, Dialect::Postgres, sealing))
    }

    fn new(driver: impl Driver + 'static, dialect: Dialect, sealing: Sealing) -> Self {
        let clock = Clock::new();
        Self(Arc::new(Shared {
            driver: Box::new(driver),
            dialect,
            sealing,
            opened_at: clock.now(),
            clock,
            holder: rand::random(),
            ids: Mutex::new(IdMint::new(rand::random_range(0..NODE_NUMBERS))),
            turns: StoreTurns::new(dialect),
            parts: Parts::default(),
            retention_from: Mutex::new(TenantId::NONE),
            unsynced: Mutex::default(),
            due_times: Mutex::default(),
        }))
    }

    pub async fn close(&self) {
        self.0.driver.close().await;
    }

    /// Every near due time that this process commits from now on, sent after its commit.
    pub fn due_times(&self) -> mpsc::UnboundedReceiver<Vec<WakeUp>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.0.due_times.lock() = Some(sender);
        receiver
    }

    /// A job that was due by this time may have been sent, although its row shows no claim: SQLite
    /// does not sync a claim at once, so a power cut before this start can have undone it.
    pub fn claims_known_after(&self) -> Time {
        if self.0.dialect == Dialect::Sqlite { self.0.opened_at } else { Time::EPOCH }
    }

    pub fn mint_id(&self) -> i64 {
        self.0.ids.lock().next(self.now())
    }
}
