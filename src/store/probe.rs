//! Looks at a store for `duehook doctor`. It takes no lock, runs no migration and writes nothing.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::migrate;
use super::postgres::{self, Postgres};
use super::sql::{Session, args, system_micros};
use super::{Result, StoreError, sqlite};
use crate::secrets::MasterKey;
use crate::tls::ServiceTls;

pub struct Probe {
    /// The database and its version.
    pub product: String,
    /// How many migrations have run.
    pub format: usize,
    /// How far apart this machine's clock and the database's are, at least.
    pub clock_skew: Duration,
    /// What would not stop a start, with the cure.
    pub concerns: Vec<String>,
}

/// A store that a node would refuse is an error, in the same words.
pub async fn probe_sqlite(data_dir: &Path, key: MasterKey) -> Result<Probe> {
    let describe = "SELECT 'SQLite ' || sqlite_version(),
        (SELECT count(*) FROM sqlite_schema WHERE name = 'duehook_migrations')";
    examine(&*sqlite::reader(data_dir)?, describe, &key).await
}

pub async fn probe_postgres(
    url: &str,
    schema: Option<&str>,
    tls: &ServiceTls,
    key: MasterKey,
) -> Result<Probe> {
    let describe = "SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1),
        count(to_regclass('duehook_migrations'))";
    let driver = Postgres::new(url, tls)?;
    let schema = driver.enter_schema(schema).await?;
    let look = async |db: Arc<dyn Session>| {
        let probe = examine(&*db, describe, &key).await?;
        let concerns = postgres_concerns(&*db).await?.into_iter().chain(schema.concern).collect();
        Ok(Probe { concerns, ..probe })
    };
    driver.inspect(look).await
}

/// `describe` selects the product's name, and 1 if it has the table of migrations.
async fn examine(db: &(dyn Session + 'static), describe: &str, key: &MasterKey) -> Result<Probe> {
    let (product, tables): (String, u64) = db.first(describe, args![]).await?.unwrap_or_default();
    let format = if tables == 0 { 0 } else { migrate::readable_format(db).await? };
    if format > 0 {
        super::master_keys::is_bound_to_key(db, key).await?;
    }
    let (asked, reading, answered) = (system_micros(), db.now_micros().await?, system_micros());
    let clock_skew = Duration::from_micros(reading.abs_diff(reading.max(asked).min(answered)));
    Ok(Probe { product, format, clock_skew, concerns: Vec::new() })
}

async fn postgres_concerns(db: &(dyn Session + 'static)) -> Result<Vec<String>> {
    let holds = async |condition: &str| {
        db.count(&format!("SELECT count(*) WHERE {condition}"), args![]).await.map(|rows| rows > 0)
    };
    if holds("current_setting('transaction_read_only') = 'on'").await? {
        let cause = "the database is read-only: connect to the primary, not to a standby";
        return Err(StoreError::Unusable(cause.to_owned()));
    }
    let few_connections = format!(
        "current_setting('max_connections')::int
            < {} + (SELECT sum(numbackends) FROM pg_stat_database)",
        postgres::CONNECTIONS
    );
    let mut concerns = Vec::new();
    for (condition, concern) in [
        ("current_setting('fsync') = 'off'", "a power cut can lose accepted jobs: turn fsync on"),
        ("current_setting('autovacuum') = 'off'", "the queue will slow down: turn autovacuum on"),
        (
            "current_setting('synchronous_standby_names') <> ''
                AND NOT EXISTS (SELECT FROM pg_stat_replication)",
            "writes will fail, since commits wait for a standby and none is connected: start it",
        ),
        (
            "current_setting('synchronous_standby_names') <> ''
                AND current_setting('synchronous_commit') = 'local'",
            "a failover can lose accepted jobs: set synchronous_commit to on",
        ),
        (&few_connections, "too few connections are free for another node: raise max_connections"),
    ] {
        if holds(condition).await? {
            concerns.push(concern.to_owned());
        }
    }
    Ok(concerns)
}
