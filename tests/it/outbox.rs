//! The outbox, in a caller's own PostgreSQL, used by a role that is no superuser.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use rand::prelude::*;
use tokio::time::sleep;
use tokio_postgres::error::SqlState;
use tokio_util::sync::CancellationToken;

use crate::support::*;

const KEYS: i32 = 8;
/// Each committed transaction counts up its key's row, so the counts say what was committed and in
/// which order. It sends the count twice: as a job of its own, and as the key's expiry.
const WRITE: &str = "
    WITH counted AS (UPDATE counts SET count = count + 1 WHERE key = $1 RETURNING key, count)
    SELECT duehook_outbox.job(json_build_object(
               'url', $2::text, 'delay', '1h', 'flow_key', key || '-' || count, 'flow', 'sent')),
           duehook_outbox.put('key-' || key, json_build_object(
               'url', $2::text, 'delay', '1h', 'json', count, 'version', count))
    FROM counted";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn on_its_own_service_each_committed_write_counts_once_while_everything_is_killed() {
    let postgres = OwnService::start("postgres").await;
    let shop = &create_shop(&postgres).await;
    let mut node = Installation::new(Mode::Embedded).await.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    tenant.put("/v1/flows/sent", json!({})).await.expect(201);
    let shell = (Installation::new(Mode::Embedded).await.with("DUEHOOK_OUTBOX_URL", shop))
        .with("DUEHOOK_API_KEY", &tenant.api_key);
    assert!(shell.spawn(&["outbox", "install"]).exit().await.success());
    let refused = "SELECT duehook_outbox.put('key-0', '{\"delay\": \"soon\"}')";
    connect(shop).await.unwrap().batch_execute(refused).await.unwrap();

    let (done, url) = (CancellationToken::new(), receiver.url("/"));
    let relay = |node: &Node| shell.with("DUEHOOK_URL", node.url()).spawn(&["outbox", "relay"]);
    let mut relays = [relay(&node), relay(&node)];
    let strike = async {
        let _done = done.drop_guard_ref();
        for round in 0..12 {
            sleep(Duration::from_millis(400)).await;
            match round {
                3 => {
                    node.kill();
                    node.restart().await;
                }
                7 => {
                    postgres.order("kill").await;
                    postgres.order("start").await;
                }
                _ => {
                    relays[round % 2].kill();
                    relays[round % 2] = relay(&node);
                }
            }
        }
    };
    tokio::join!(strike, join_all((0..20).map(|seed| write_until(&done, shop, &url, seed))));

    let database = connect(shop).await.unwrap();
    let count = async |table| {
        let sql = format!("SELECT count(*) FROM duehook_outbox.{table}");
        database.query_one(&sql, &[]).await.unwrap().get::<_, i64>(0)
    };
    eventually("an empty outbox", async || (count("writes").await == 0).then_some(())).await;
    // A put that came out of its order would have been refused for its version.
    assert_eq!(count("refused").await, 1);
    let mut wanted = BTreeMap::new();
    for row in database.query("SELECT key, count FROM counts", &[]).await.unwrap() {
        let (key, count): (i32, i32) = (row.get(0), row.get(1));
        assert_eq!(tenant.get(&format!("/v1/expiries/key-{key}")).await.expect(200)["json"], count);
        wanted.extend((1..=count).map(|count| (format!("{key}-{count}"), 1)));
    }
    let mut made = BTreeMap::new();
    for job in tenant.list("/v1/jobs?flow=sent&limit=1000").await {
        *made.entry(job.text("flow_key").to_owned()).or_default() += 1;
    }
    assert!(wanted.len() > 50 && made == wanted, "{} writes made {made:?}", wanted.len());
}

/// Gives the URL of a database that an ordinary role owns.
async fn create_shop(postgres: &OwnService) -> String {
    let admin = connect(&postgres.url).await.unwrap();
    admin.batch_execute("CREATE ROLE shop LOGIN PASSWORD 'shop'").await.unwrap();
    admin.batch_execute("CREATE DATABASE shop OWNER shop").await.unwrap();
    let port = reqwest::Url::parse(&postgres.url).unwrap().port().unwrap();
    let url = format!("postgres://shop:shop@127.0.0.1:{port}/shop");
    let table =
        format!("CREATE TABLE counts AS SELECT generate_series(0, {KEYS} - 1) AS key, 0 AS count");
    connect(&url).await.unwrap().batch_execute(&table).await.unwrap();
    url
}

async fn connect(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn write_until(done: &CancellationToken, shop: &str, url: &str, seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut session = async || {
        let mut client = connect(shop).await?;
        while !done.is_cancelled() {
            let transaction = client.transaction().await?;
            transaction.execute(WRITE, &[&rng.random_range(0..KEYS), &url]).await?;
            sleep(Duration::from_millis(if rng.random_ratio(1, 30) { 600 } else { 5 })).await;
            match rng.random_ratio(7, 10) {
                true => transaction.commit().await?,
                false => transaction.rollback().await?,
            }
        }
        Ok::<_, tokio_postgres::Error>(())
    };
    while let Err(error) = session().await {
        let is_outage = |code: &SqlState| code.code().starts_with("57");
        assert!(error.code().is_none_or(is_outage), "{error:?}");
        sleep(Duration::from_millis(100)).await;
    }
}
