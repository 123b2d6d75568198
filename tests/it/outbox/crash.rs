//! Writers go on while relays, the node and their own database are killed.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use rand::prelude::*;
use tokio::time::sleep;
use tokio_postgres::error::SqlState;
use tokio_util::sync::CancellationToken;

use super::*;

const KEYS: i32 = 8;
/// Each committed transaction counts up its key's row, so the counts say what was committed and in
/// which order. It sends the count as a job of an ordered flow, and as the key's expiry. It also
/// sets a timeout that is shorter than the relays' outage, and cancels it.
const WRITE: &str = "
    WITH counted AS (UPDATE counts SET count = count + 1 WHERE key = $1 RETURNING key, count)
    SELECT duehook_outbox.job(json_build_object(
               'url', $2::text, 'delay', '0.2s', 'flow', 'sent', 'flow_key', key::text,
               'json', json_build_array(key, count))),
           duehook_outbox.put('key-' || key, json_build_object(
               'url', $2::text, 'delay', '1h', 'json', count)),
           duehook_outbox.put('paid-' || key || '-' || count, json_build_object(
               'url', $2::text, 'delay', '0.2s', 'json', 'paid')),
           duehook_outbox.cancel('paid-' || key || '-' || count)
    FROM counted";

in_both_modes!(beside_postgres: on_its_own_service_what_was_committed_happens_once_and_in_order);

async fn on_its_own_service_what_was_committed_happens_once_and_in_order(mode: Mode) {
    let postgres = OwnService::start("postgres").await;
    let shop = Shop::on(&postgres).await;
    shop.outbox(&["install"]).await;
    shop.sql(&format!(
        "CREATE TABLE counts AS SELECT generate_series(0, {KEYS} - 1) AS key, 0 AS count"
    ))
    .await;
    shop.put("key-0", json!({ "delay": "soon" })).await;
    let installation = Installation::new(mode).await;
    // In a cluster, the attempts of a killed worker would wait out their leases.
    let api = installation.with("DUEHOOK_ROLES", "api");
    let mut node = if mode == Mode::Cluster { api } else { installation.clone() }.start().await;
    let _worker = match mode {
        Mode::Cluster => Some(installation.start().await),
        Mode::Embedded => None,
    };
    let (tenant, receiver) = tokio::join!(node.new_tenant(), Receiver::start());
    tenant.put("/v1/flows/sent", json!({ "ordered": true })).await.expect(201);

    let done = CancellationToken::new();
    let mut relays = [shop.relay(&node, &tenant), shop.relay(&node, &tenant)];
    let strike = async {
        let _done = done.drop_guard_ref();
        let settings = format!("/v1/admin/tenants/{}", tenant.id);
        for round in 0..14 {
            sleep(Duration::from_millis(400)).await;
            match round {
                1 | 10 => drop(
                    node.admin()
                        .patch(&settings, json!({ "max_pending_jobs": 1 }))
                        .await
                        .expect(200),
                ),
                4 | 13 => drop(
                    node.admin()
                        .patch(&settings, json!({ "max_pending_jobs": 100_000 }))
                        .await
                        .expect(200),
                ),
                3 => node.restart().await,
                7 => postgres.order("restart").await,
                8 => relays.iter_mut().for_each(Node::kill),
                _ => {
                    relays[round % 2].kill();
                    relays[round % 2] = shop.relay(&node, &tenant);
                }
            }
        }
    };
    let url = receiver.url("/");
    tokio::join!(strike, join_all((0..8).map(|seed| write_until(&done, &shop.url, &url, seed))));

    let shop = Shop::at(shop.url.clone(), shop.shell.clone()).await;
    shop.left_with(0).await;
    assert_eq!(shop.refusals().await.len(), 1);
    let mut wanted = BTreeMap::new();
    for (key, count) in (0..).zip(shop.column::<i32>("SELECT count FROM counts ORDER BY key").await)
    {
        assert_eq!(expiry(&tenant, &format!("key-{key}")).await["json"], count);
        wanted.insert(key, Vec::from_iter(1..=count));
    }
    let total = wanted.values().flatten().count();
    assert!(total > 30, "only {total} transactions were committed");
    receiver.received_within(BACKLOG_PATIENCE, total).await;
    tenant.jobs_in("delivered", total).await;
    tenant.jobs_in("scheduled", wanted.len()).await;
    assert_eq!(counts_by_key(&receiver), wanted);
}

/// In the order of their arrival. The killed node may have repeated a job, under the same id.
fn counts_by_key(receiver: &Receiver) -> BTreeMap<i32, Vec<i32>> {
    let mut jobs = std::collections::HashSet::new();
    let mut counts = BTreeMap::<i32, Vec<i32>>::new();
    for request in
        receiver.requests().iter().filter(|request| jobs.insert(request.job().to_owned()))
    {
        let (key, count) = serde_json::from_value(request.json()).expect("a paid order timed out");
        counts.entry(key).or_default().push(count);
    }
    counts
}

async fn write_until(done: &CancellationToken, shop: &str, url: &str, seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut session = async || {
        let mut client = connect(shop).await?;
        while !done.is_cancelled() {
            let transaction = client.transaction().await?;
            transaction.execute(WRITE, &[&rng.random_range(0..KEYS), &url]).await?;
            sleep(Duration::from_millis(if rng.random_ratio(1, 30) { 600 } else { 40 })).await;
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
