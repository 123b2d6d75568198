//! The PostgreSQL driver. It runs work on a pooled connection, and answers within a deadline.

mod certificate;
mod codec;
mod connection;
mod error;
mod held;
mod host;
mod hosts;
mod pool;
mod pooler;
mod schema;
mod session;
mod url;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, timeout};

use self::connection::Transaction;
pub use self::host::Link;
use self::hosts::Hosts;
use self::pool::Pool;
use self::schema::Schema;
use super::error::Result;
use super::sql::{Access, Driver, Session, Work};
use crate::tls::ServiceTls;

const CALLER_CONNECTIONS: usize = 8;
const WORKER_CONNECTIONS: usize = 6;
/// The most that one node opens.
pub const CONNECTIONS: usize = CALLER_CONNECTIONS + WORKER_CONNECTIONS;
/// For a piece of work in all, with its wait for a connection. The server's own are shorter.
const DEADLINE: Duration = Duration::from_secs(6);
const CONNECTION_WAIT: Duration = Duration::from_secs(3);

pub struct Postgres {
    hosts: Arc<Hosts>,
    callers: Pool,
    workers: Pool,
    /// How long a start waits for a connection. A hosted database may have to wake up first.
    start_wait: Duration,
}

impl Postgres {
    pub fn new(url: &str, tls: &ServiceTls) -> Result<Self> {
        let target = url::parse(url, tls)?;
        let start_wait = target.connect_timeout.unwrap_or_default().max(DEADLINE);
        let hosts = Arc::new(Hosts::new(target)?);
        Ok(Self {
            callers: Pool::new(hosts.clone(), CALLER_CONNECTIONS)?,
            workers: Pool::new(hosts.clone(), WORKER_CONNECTIONS)?,
            hosts,
            start_wait,
        })
    }

    /// Finds the store's schema, and points every connection at it. It must be the first use.
    pub async fn enter_schema(&self, name: Option<&str>) -> Result<Schema> {
        let connection = self.callers.lend(self.start_wait).await?;
        let sql = connection.session();
        let schema = in_time(Schema::locate(&*sql, name)).await?;
        self.hosts.use_search_path(schema.search_path());
        in_time(sql.script(&schema.search_path())).await?;
        Ok(schema)
    }

    pub async fn create_schema(&self, schema: &Schema) -> Result<()> {
        let connection = self.callers.lend(self.start_wait).await?;
        in_time(schema.create(&*connection.session())).await
    }

    /// Lends a connection outside any transaction, for no longer than the usual deadline.
    pub async fn inspect<T>(
        &self,
        look: impl AsyncFnOnce(Arc<dyn Session>) -> Result<T>,
    ) -> Result<T> {
        let connection = self.callers.lend(self.start_wait).await?;
        in_time(look(connection.session())).await
    }
}

/// Another program's database, which is reached by the same URLs and TLS as the store.
pub struct ForeignDatabase(Hosts);

impl ForeignDatabase {
    pub fn new(url: &str, tls: &ServiceTls) -> Result<Self> {
        Hosts::new(url::parse(url, tls)?).map(Self)
    }

    pub async fn connect(&self) -> Result<(tokio_postgres::Client, Link)> {
        in_time(self.0.dial()).await
    }
}

async fn in_time<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(DEADLINE, step).await.map_err(|_| error::overdue())?
}

#[async_trait]
impl Driver for Postgres {
    async fn run(&self, access: Access, work: Work) -> Result<()> {
        let (pool, transaction) = match access {
            Access::Read | Access::Search => (&self.callers, Transaction::None),
            Access::Write | Access::BulkWrite => (&self.callers, Transaction::Confirmed),
            Access::LongWrite => (&self.callers, Transaction::Unhurried),
            Access::WorkerRead | Access::WorkerStatement => (&self.workers, Transaction::None),
            Access::WorkerWrite | Access::DurableWorkerWrite => (&self.workers, Transaction::Plain),
        };
        let (wait, deadline) = match transaction {
            Transaction::Unhurried => (self.start_wait, None),
            _ => (CONNECTION_WAIT, Some(Instant::now() + DEADLINE)),
        };
        pool.lend(wait).await?.run(transaction, work, deadline).await
    }

    async fn close(&self) {
        self.callers.close();
        self.workers.close();
    }
}
