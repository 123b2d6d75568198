//! A key's pending writes are settled together.

use super::*;

in_both_modes!(
    beside_postgres:
    no_timeout_fires_whose_cancel_waits_anywhere_in_the_backlog,
    a_key_ends_as_its_writes_would_have_left_it_in_time,
    a_write_that_is_refused_or_stale_overtakes_nothing,
);

async fn no_timeout_fires_whose_cancel_waits_anywhere_in_the_backlog(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let timeout = json!({ "url": scene.receiver.url("/"), "delay": "3s" });
    let large =
        json!({ "url": scene.receiver.url("/"), "delay": "3s", "body": "x".repeat(300_000) });
    // The heartbeats and the large writes are each more than a round takes of one key.
    shop.sql(&format!(
        "SELECT duehook_outbox.put('order-' || n, '{timeout}') FROM generate_series(1, 50) AS n;
         SELECT duehook_outbox.put('beat', '{timeout}') FROM generate_series(1, 2500);
         SELECT duehook_outbox.put('large', '{large}') FROM generate_series(1, 10);
         SELECT duehook_outbox.cancel('order-' || n) FROM generate_series(1, 50) AS n;
         SELECT duehook_outbox.cancel('beat'), duehook_outbox.cancel('large')"
    ))
    .await;
    shop.age().await;

    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.left_with(0).await;
    scene.tenant.jobs_in("cancelled", 52).await;
    // The order is known to have been paid.
    shop.put("order-1", json!({ "url": scene.receiver.url("/"), "delay": 0, "if_new": true }))
        .await;
    shop.left_with(0).await;
    scene.pass(now()).await;
    assert_eq!(scene.receiver.requests().len(), 0);
    assert_eq!(shop.refusals().await, [""; 0]);
}

async fn a_key_ends_as_its_writes_would_have_left_it_in_time(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let url = scene.receiver.url("/");
    let far = "2090-01-01T00:00:00.000Z";
    for key in ["replaced", "extended", "later", "due"] {
        shop.put(key, json!({ "url": url, "delay": "3s", "json": "first" })).await;
    }
    shop.put("once", json!({ "url": url, "delay": "3s", "json": "first", "if_new": true })).await;
    shop.put("replaced", json!({ "url": url, "run_at": far, "json": "second" })).await;
    shop.put("later", json!({ "url": url, "run_at": far, "json": "second", "if_later": true }))
        .await;
    shop.extend("extended", json!({ "delay": "30m" })).await;
    shop.extend("extended", json!({ "run_at": far, "before_due": true, "version": 7 })).await;
    shop.extend("once", json!({ "run_at": far })).await;
    shop.put("due", json!({ "url": url, "delay": "3s", "json": "due" })).await;
    shop.extend("due", json!({ "delay": "1m" })).await;
    shop.age().await;

    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.left_with(0).await;
    for (key, payload) in
        [("replaced", "second"), ("later", "second"), ("extended", "first"), ("once", "first")]
    {
        let job = expiry(&scene.tenant, key).await;
        assert_eq!(
            [job.text("state"), job.text("run_at"), job.text("json")],
            ["scheduled", far, payload]
        );
    }
    scene.tenant.delete("/v1/expiries/extended?version=6").await.problem(409);
    scene.receiver.received(1).await;
    scene.pass(now()).await;
    assert_eq!(payloads(&scene.receiver.requests()), ["due"]);
    assert_eq!(shop.refusals().await, [""; 0]);
}

async fn a_write_that_is_refused_or_stale_overtakes_nothing(mode: Mode) {
    let installation = Installation::new(mode).await.with("DUEHOOK_HTTPS_ONLY", "true");
    let (scene, shop) = tokio::join!(Scene::alone(&installation), Shop::new());
    let url = scene.receiver.url("/").replace("http:", "https:");
    let good = json!({ "url": url, "delay": "2h", "json": "good" });
    let keys = ["no-time", "null-time", "plain", "stale"];
    scene.tenant.delete("/v1/expiries/stale?version=9").await.expect(204);
    for key in keys {
        shop.put(key, good.clone()).await;
    }
    shop.put("no-time", json!({ "url": url })).await;
    shop.put("null-time", json!({ "url": url, "run_at": null })).await;
    // Only the node knows that it refuses this one.
    shop.put("plain", json!({ "url": scene.receiver.url("/"), "delay": "2h" })).await;
    shop.sql("SELECT duehook_outbox.cancel('stale', 8)").await;

    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.left_with(0).await;
    for key in keys {
        let job = expiry(&scene.tenant, key).await;
        assert_eq!([job.text("state"), job.text("json")], ["scheduled", "good"], "{key}");
    }
    let refusals = shop.refusals().await;
    let [no_time, null_time, plain] = &refusals[..] else { panic!("{refusals:?}") };
    assert!(
        no_time.contains(r#""delay": 0"#) && null_time.contains(r#""delay": 0"#),
        "{refusals:?}"
    );
    assert!(plain.contains("422"), "{plain}");
}
