//! Writes that must wait, and writes that are refused.

use super::*;

in_both_modes!(
    beside_postgres:
    a_cause_that_can_pass_is_waited_out_and_holds_back_only_its_key,
    a_small_quota_of_requests_only_slows_the_relay,
    a_refused_write_is_counted_and_retried_unless_it_is_overtaken,
    odd_writes_stop_neither_the_caller_nor_the_relay,
);

async fn a_cause_that_can_pass_is_waited_out_and_holds_back_only_its_key(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let (tenant, url) = (&scene.tenant, scene.receiver.url("/"));
    scene.configure(json!({ "max_pending_jobs": 2 })).await;
    for key in ["moved", "paid"] {
        tenant.create(json!({ "url": url, "delay": "1h", "key": key })).await;
    }
    let relay = shop.relay(scene.node(), tenant);
    shop.put("quota", json!({ "url": url, "delay": "1h" })).await;
    shop.put("destination", json!({ "to": "d", "delay": "1h" })).await;
    shop.put("flow", json!({ "url": url, "flow": "f", "delay": "1h" })).await;
    shop.put("paid", json!({ "to": "never", "delay": "1h" })).await;
    shop.put("moved", json!({ "url": url, "delay": "1h", "json": "new" })).await;
    shop.left_with(4).await;
    assert_eq!(expiry(tenant, "moved").await["json"], "new");
    assert!(shop.outbox(&["status"]).await.contains("too_many_pending_jobs"));
    assert!(metrics(&relay).await.contains("duehook_outbox_put_off 4\n"));

    // The cancel does not wait behind its put, and makes room for another.
    shop.cancel("paid").await;
    shop.left_with(2).await;
    assert_eq!(expiry(tenant, "paid").await["state"], "cancelled");
    scene.configure(json!({ "max_pending_jobs": 10 })).await;
    tenant.put("/v1/destinations/d", json!({ "url": url })).await.expect(201);
    tenant.put("/v1/flows/f", json!({})).await.expect(201);
    shop.left_with(0).await;
    tenant.jobs_in("scheduled", 4).await;
    assert_eq!(shop.refusals().await, [""; 0]);
}

async fn a_small_quota_of_requests_only_slows_the_relay(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    scene.configure(json!({ "requests_per_second": 2 })).await;
    shop.put("paid", json!({ "url": scene.receiver.url("/"), "delay": 0, "json": "paid" })).await;
    shop.cancel("paid").await;
    shop.job(json!({ "url": scene.receiver.url("/"), "json": "sent" })).await;
    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.left_with(0).await;
    assert_eq!(payloads(&scene.receiver.received(1).await), ["sent"]);
}

async fn a_refused_write_is_counted_and_retried_unless_it_is_overtaken(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let relay = shop.relay(scene.node(), &scene.tenant);
    for key in ["paid", "unpaid"] {
        shop.put(key, json!({ "url": scene.receiver.url("/"), "delay": "soon", "json": key }))
            .await;
    }
    shop.left_with(0).await;
    assert!(metrics(&relay).await.contains("duehook_outbox_refused 2\n"));
    shop.cancel("paid").await;
    shop.left_with(0).await;

    shop.sql(
        r#"UPDATE duehook_outbox.refused SET body = replace(body::text, '"soon"', '0')::json"#,
    )
    .await;
    let said = shop.outbox(&["retry", "--json"]).await;
    assert_eq!(said.trim(), r#"{"retried":1,"overtaken":1}"#);
    scene.receiver.received(1).await;
    scene.pass(now()).await;
    assert_eq!(payloads(&scene.receiver.requests()), ["unpaid"]);
    assert_eq!(shop.column::<String>("SELECT key FROM duehook_outbox.refused").await, ["paid"]);
}

async fn odd_writes_stop_neither_the_caller_nor_the_relay(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let url = scene.receiver.url("/");
    let long_key = String::from_iter((0..5000).map(|_| format!("{:014x}", rand::random::<u64>())));
    shop.put(&long_key, json!({ "url": url, "delay": 0 })).await;
    shop.cancel(&long_key).await;
    shop.sql(&format!(
        r#"SELECT duehook_outbox.job('[]'), duehook_outbox.job('{{"\u0000": 1}}');
           SELECT duehook_outbox.job('{{"url": "{url}", "key": "\ud83d"}}');
           SELECT duehook_outbox.job('{{"url": "{url}", "json": ["\ud83d", "\u0000"]}}');
           SELECT duehook_outbox.job('{{"url": "{url}", "json": "\udc00", "key": "\ud83d\ude00\\u0000\/u"}}');
           SELECT duehook_outbox.cancel('😀\u0000/u')"#
    ))
    .await;
    shop.sql("SET session_replication_role = replica").await;
    shop.job(json!({ "url": url, "json": "replica" })).await;

    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.left_with(0).await;
    scene.receiver.received(2).await;
    scene.pass(now()).await;
    let mut bodies =
        Vec::from_iter(scene.receiver.requests().into_iter().map(|request| request.body));
    bodies.sort();
    assert_eq!(bodies, [r#""replica""#, r#"["\ud83d", "\u0000"]"#]);
    let refusals = shop.refusals().await;
    assert!(refusals.len() == 5 && refusals[0].contains("256 bytes"), "{refusals:?}");
}

async fn metrics(relay: &Node) -> String {
    let output = relay.prints("/metrics\n").await;
    let url = output.lines().find_map(|line| line.strip_prefix("metrics on ")).unwrap();
    Client::at(url).get("").await.text
}
