//! What nodes keep in the store about themselves: tenures, and which roles are being served.

use std::time::Duration;

use super::error::{Result, StoreError};
use super::sql::{Access, args, columns};
use super::{Db, Store};
use crate::model::id::NODE_NUMBERS;
use crate::model::stats::NodeReport;
use crate::model::time::Time;

/// The roles under which nodes note their presence.
pub const WORKERS: &str = "worker";
pub const API: &str = "api";
/// Long enough to outlast an outage, short enough that a crash loop does not use up the numbers.
const NODE_NUMBER_TERM: Duration = Duration::from_mins(10);

/// Some node has had a role without a gap from `since` to `seen_at`.
#[derive(Clone, Copy, Debug)]
pub struct Presence {
    pub since: Time,
    pub seen_at: Time,
}
columns!(Presence { since, seen_at });

impl Db {
    /// Notes that this node has `role` now. After a silence longer than `gap`, presence starts anew.
    pub async fn note_presence(&self, role: &str, gap: Duration) -> Result<()> {
        let sql = "INSERT INTO presence (role, since, seen_at) VALUES ($1, $2, $2)
            ON CONFLICT (role) DO UPDATE SET seen_at = $2,
                since = CASE WHEN presence.seen_at < $3 THEN $2 ELSE presence.since END";
        let now = self.store.now();
        self.sql.execute(sql, args![role.to_owned(), now, now - gap]).await
    }

    /// It also forgets the nodes that have been silent for long.
    pub async fn note_node(&self, report: &NodeReport) -> Result<()> {
        let (holder, now) = (self.store.0.holder, self.store.now());
        let sql = "INSERT INTO nodes (holder, seen_at, report) VALUES ($1, $2, $3)
                   ON CONFLICT (holder) DO UPDATE SET seen_at = $2, report = $3";
        self.sql.execute(sql, args![holder, now, serde_json::to_string(report)?]).await?;
        self.sql
            .execute("DELETE FROM nodes WHERE seen_at < $1", args![now - NODE_NUMBER_TERM])
            .await
    }

    /// Each with when it was last heard of.
    pub async fn nodes(&self) -> Result<Vec<(NodeReport, Time)>> {
        let rows: Vec<(String, Time)> =
            self.sql.all("SELECT report, seen_at FROM nodes", args![]).await?;
        Ok(rows
            .into_iter()
            .filter_map(|(report, at)| Some((serde_json::from_str(&report).ok()?, at)))
            .collect())
    }

    pub async fn presence(&self, role: &str) -> Result<Option<Presence>> {
        let sql = "SELECT since, seen_at FROM presence WHERE role = $1";
        self.sql.first(sql, args![role.to_owned()]).await
    }
}

impl Store {
    /// Takes or renews the tenure of `name`, which one process at a time may have. Returns whether
    /// this one has it.
    pub async fn take_tenure(&self, name: String, term: Duration) -> Result<bool> {
        self.run(Access::WorkerStatement, move |db| async move {
            let sql = "INSERT INTO tenures (name, holder, until) VALUES ($1, $2, $3)
                ON CONFLICT (name) DO UPDATE SET holder = $2, until = $3
                WHERE tenures.holder = $2 OR tenures.until < $4 RETURNING holder";
            let now = db.store.now();
            db.sql.exists(sql, args![name, db.store.0.holder, now + term, now]).await
        })
        .await
    }

    /// Lets another node take over at once what this one had.
    pub async fn end_tenures(&self) -> Result<()> {
        self.run(Access::WorkerStatement, |db| async move {
            db.sql.execute("DELETE FROM nodes WHERE holder = $1", args![db.store.0.holder]).await?;
            db.sql.execute("DELETE FROM tenures WHERE holder = $1", args![db.store.0.holder]).await
        })
        .await
    }

    /// Renews the number that keeps this node's ids apart from others', or takes a free one.
    pub async fn keep_node_number(&self) -> Result<()> {
        let current = self.0.ids.lock().node;
        for number in (0..NODE_NUMBERS).map(|step| (current + step) % NODE_NUMBERS) {
            if self.take_tenure(format!("node {number}"), NODE_NUMBER_TERM).await? {
                self.0.ids.lock().node = number;
                return Ok(());
            }
        }
        Err(StoreError::Unavailable(format!("all {NODE_NUMBERS} node numbers are taken")))
    }

    /// For a store that this process has to itself: whatever another one had is free.
    pub(super) async fn forget_other_processes(&self) -> Result<()> {
        self.run(Access::Write, |db| async move {
            db.sql
                .script("DELETE FROM tenures; DELETE FROM nodes; UPDATE leases SET until = 0")
                .await?;
            // However short the restart was, nobody could make a request.
            db.sql.execute("DELETE FROM presence WHERE role = $1", args![API.to_owned()]).await?;
            db.note_presence(API, Duration::ZERO).await
        })
        .await
    }
}
