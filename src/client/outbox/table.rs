//! The outbox's tables, on one connection.

use std::time::Duration;

use serde::Serialize;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use super::write::Write;
use crate::model::time::Time;
use crate::store::{ForeignDatabase, Link, StoreError};

/// What one round holds in memory, but for one write that is larger by itself.
const ROUND_WRITES: i64 = 2000;
const ROUND_BYTES: i64 = 2 * 1024 * 1024;
/// Writers notify only while a relay holds this advisory lock.
const BELL: &str = "'duehook_outbox.writes'::regclass::oid::integer, -2";

pub enum Bell {
    Taken,
    WritersAreCommitting,
    WithAnotherRelay,
}

pub struct Table {
    client: Client,
    pub link: Link,
}

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("this database has no outbox: run `duehook outbox install` first")]
    NotInstalled,
    #[error("cannot use the outbox: {0}")]
    Failed(String),
}

impl From<StoreError> for TableError {
    fn from(error: StoreError) -> Self {
        Self::Failed(match error {
            StoreError::Unavailable(cause) | StoreError::Internal(cause) => cause,
            other => other.to_string(),
        })
    }
}

impl From<tokio_postgres::Error> for TableError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_SCHEMA_NAME) => Self::NotInstalled,
            _ => StoreError::from(error).into(),
        }
    }
}

type Result<T> = std::result::Result<T, TableError>;

#[derive(Serialize)]
pub struct Status {
    pub pending: i64,
    /// How long ago the function was called for the write that is next.
    pub oldest_pending_seconds: f64,
    pub refused: i64,
    /// The reason of the latest.
    pub last_refusal: Option<String>,
}

impl Table {
    pub async fn open(database: &ForeignDatabase) -> Result<Self> {
        let (client, link) = database.connect().await?;
        Ok(Self { client, link })
    }

    pub async fn install(&self, script: &str) -> Result<()> {
        Ok(self.client.batch_execute(script).await?)
    }

    pub async fn listen(&self) -> Result<()> {
        Ok(self.client.batch_execute("LISTEN duehook_outbox").await?)
    }

    /// Takes the lock that makes writers notify. Those that did not have committed by then.
    pub async fn take_bell(&self) -> Result<Bell> {
        let sql = format!(
            "SELECT pg_try_advisory_lock({BELL}), pg_try_advisory_xact_lock_shared({BELL})"
        );
        let row = self.client.query_typed_one(&sql, &[]).await?;
        Ok(match (row.try_get(0)?, row.try_get(1)?) {
            (true, _) => Bell::Taken,
            (false, true) => Bell::WritersAreCommitting,
            (false, false) => Bell::WithAnotherRelay,
        })
    }

    pub async fn leave_bell(&self) -> Result<()> {
        Ok(self.client.batch_execute(&format!("SELECT pg_advisory_unlock({BELL})")).await?)
    }

    pub async fn status(&self) -> Result<Status> {
        let sql = "SELECT (SELECT count(*) FROM duehook_outbox.writes),
            coalesce((SELECT round(extract(epoch FROM clock_timestamp() - called_at)::numeric, 3)::float8
                      FROM duehook_outbox.writes WHERE place IS NOT NULL ORDER BY place LIMIT 1), 0),
            (SELECT count(*) FROM duehook_outbox.refused),
            (SELECT reason FROM duehook_outbox.refused ORDER BY id DESC LIMIT 1)";
        let row = self.client.query_typed_one(sql, &[]).await?;
        Ok(Status {
            pending: row.try_get(0)?,
            oldest_pending_seconds: row.try_get(1)?,
            refused: row.try_get(2)?,
            last_refusal: row.try_get(3)?,
        })
    }

    /// Starts a round: a transaction in which this relay alone has the outbox, and its first writes.
    /// `None` if another has it. The server ends a round that a frozen relay has left for `limit`.
    pub async fn begin(&self, limit: Duration) -> Result<Option<Vec<Write>>> {
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {};
             SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off",
            limit.as_millis()
        );
        let lock =
            "SELECT pg_try_advisory_xact_lock('duehook_outbox.writes'::regclass::oid::integer, -1)";
        let (_, locked) = tokio::try_join!(
            self.client.batch_execute(&begin),
            self.client.query_typed_one(lock, &[])
        )?;
        if !locked.try_get::<_, bool>(0)? {
            return self.client.batch_execute("ROLLBACK").await.map(|()| None).map_err(Into::into);
        }
        let read = format!(
            "SELECT id, token::text, action, key, body::text, (extract(epoch FROM called_at) * 1000)::bigint,
                    (extract(epoch FROM clock_timestamp() - called_at) * 1000)::bigint
             FROM (SELECT *, sum(bytes) OVER (ORDER BY place) - bytes AS bytes_before
                   FROM (SELECT * FROM duehook_outbox.writes WHERE place IS NOT NULL
                         ORDER BY place LIMIT {ROUND_WRITES}) AS first) AS counted
             WHERE bytes_before < {ROUND_BYTES} ORDER BY place"
        );
        self.client
            .query_typed(&read, &[])
            .await?
            .iter()
            .map(read_write)
            .collect::<Result<_>>()
            .map(Some)
    }

    /// Ends the round. `done` are deleted, and those with a reason are kept as refused.
    pub async fn finish(&self, done: &[(i64, Option<String>)]) -> Result<()> {
        if !done.is_empty() {
            let (ids, reasons): (Vec<_>, Vec<_>) = done.iter().cloned().unzip();
            let sql = "WITH gone AS (DELETE FROM duehook_outbox.writes WHERE id = ANY($1) RETURNING *)
                INSERT INTO duehook_outbox.refused (id, called_at, action, key, body, reason)
                SELECT id, called_at, action, key, body, reason
                FROM (SELECT * FROM unnest($1, $2) AS given (id, reason) WHERE reason IS NOT NULL) AS refusals
                JOIN gone USING (id)";
            self.client
                .query_typed(sql, &[(&ids, Type::INT8_ARRAY), (&reasons, Type::TEXT_ARRAY)])
                .await?;
        }
        Ok(self.client.batch_execute("COMMIT").await?)
    }

    /// Autovacuum comes by only once a minute. A role that does not own the table gets a warning.
    /// To shrink the file it waits up to 5 s for a lock, which is worth it only after a long backlog.
    pub async fn vacuum(&self, shrinks: bool) -> Result<()> {
        Ok(self
            .client
            .batch_execute(&format!(
                "VACUUM (SKIP_LOCKED, TRUNCATE {shrinks}) duehook_outbox.writes"
            ))
            .await?)
    }
}

fn read_write(row: &Row) -> Result<Write> {
    Ok(Write {
        id: row.try_get(0)?,
        token: row.try_get(1)?,
        action: row.try_get(2)?,
        key: row.try_get(3)?,
        body: row.try_get::<_, Option<_>>(4)?.unwrap_or_default(),
        called_at: Time(row.try_get(5)?),
        age: Duration::from_millis(row.try_get::<_, i64>(6)?.try_into().unwrap_or(0)),
    })
}
