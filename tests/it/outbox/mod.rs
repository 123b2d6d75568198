//! The outbox, in a caller's own PostgreSQL.

mod callers;
mod crash;
mod keys;
mod order;
mod setbacks;
mod upgrade;

use std::process::Output;
use std::time::Duration;

use tokio_postgres::types::FromSqlOwned;

use crate::support::*;

/// For hundreds of commits in a row, each of which waits for a disk that may be busy.
const BACKLOG_PATIENCE: Duration = Duration::from_mins(3);

/// A caller's database, and the commands that work on its outbox.
struct Shop {
    url: String,
    database: tokio_postgres::Client,
    shell: Installation,
}

impl Shop {
    /// A new database with an outbox.
    async fn new() -> Self {
        let shop = Self::without_outbox().await;
        shop.outbox(&["install"]).await;
        shop
    }

    async fn without_outbox() -> Self {
        let database = Some(Services::url_from("DUEHOOK_TEST_DATABASE_URL"));
        let shell = Installation::on(Services { database, ..Services::default() }).await;
        let url = shell.variable("DUEHOOK_DATABASE_URL").to_owned();
        Self::at(url, shell.without("DUEHOOK_DATABASE_URL")).await
    }

    /// A database with no outbox, which belongs to a role that is no superuser.
    async fn on(postgres: &OwnService) -> Self {
        let admin = connect(&postgres.url).await.unwrap();
        admin.batch_execute("CREATE ROLE shop LOGIN").await.unwrap();
        admin.batch_execute("CREATE DATABASE shop OWNER shop").await.unwrap();
        let port = reqwest::Url::parse(&postgres.url).unwrap().port().unwrap();
        let url = format!("postgres://shop@127.0.0.1:{port}/shop");
        Self::at(url, Installation::new(Mode::Embedded).await).await
    }

    async fn at(url: String, shell: Installation) -> Self {
        let database = connect(&url).await.unwrap();
        Self { shell: shell.with("DUEHOOK_OUTBOX_URL", &url), url, database }
    }

    fn relay(&self, node: &Node, tenant: &Tenant) -> Node {
        let shell =
            self.shell.with("DUEHOOK_URL", node.url()).with("DUEHOOK_API_KEY", &tenant.api_key);
        shell.spawn(&["outbox", "relay", "--metrics-listen=127.0.0.1:0"])
    }

    /// Runs `duehook outbox`, which must succeed, and gives what it prints.
    async fn outbox(&self, arguments: &[&str]) -> String {
        let mut command = self.shell.command();
        command.arg("outbox").args(arguments);
        let ended = tokio::task::spawn_blocking(move || command.output()).await;
        let Output { status, stdout, stderr } = ended.unwrap().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    async fn sql(&self, statements: &str) {
        self.database.batch_execute(statements).await.unwrap();
    }

    async fn column<T: FromSqlOwned>(&self, query: &str) -> Vec<T> {
        self.database.query(query, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
    }

    async fn put(&self, key: &str, body: Value) {
        self.sql(&format!("SELECT duehook_outbox.put('{key}', '{body}')")).await;
    }

    async fn extend(&self, key: &str, body: Value) {
        self.sql(&format!("SELECT duehook_outbox.extend('{key}', '{body}')")).await;
    }

    async fn cancel(&self, key: &str) {
        self.sql(&format!("SELECT duehook_outbox.cancel('{key}')")).await;
    }

    async fn job(&self, body: Value) {
        self.sql(&format!("SELECT duehook_outbox.job('{body}')")).await;
    }

    /// As if the pending writes had waited an hour for a relay.
    async fn age(&self) {
        self.sql(
            "UPDATE duehook_outbox.writes
             SET called_at = called_at - interval '1h', committed_at = committed_at - interval '1h'",
        )
        .await;
    }

    /// Waits until the outbox holds `count` writes, and each of those waits for a cause to pass.
    async fn left_with(&self, count: usize) {
        let query = "SELECT waits_for IS NOT NULL FROM duehook_outbox.writes";
        let probe = async || (self.column::<bool>(query).await == vec![true; count]).then_some(());
        let what = format!("the outbox to be left with {count} writes");
        eventually_within(BACKLOG_PATIENCE, &what, probe).await;
    }

    async fn refusals(&self) -> Vec<String> {
        self.column("SELECT reason FROM duehook_outbox.refused ORDER BY id").await
    }
}

async fn connect(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn expiry(tenant: &Tenant, key: &str) -> Value {
    tenant.get(&format!("/v1/expiries/{key}")).await.expect(200)
}

/// The JSON payloads, in the order of their arrival.
fn payloads(requests: &[Request]) -> Vec<Value> {
    requests.iter().map(Request::json).collect()
}
