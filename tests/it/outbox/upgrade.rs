//! An outbox of format 1 is upgraded in place.

use super::*;

const FORMAT_1: &str = include_str!("../../fixtures/outbox/format-1.sql");

in_both_modes!(beside_postgres: pending_and_refused_writes_outlast_an_upgrade);

async fn pending_and_refused_writes_outlast_an_upgrade(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::without_outbox());
    let job = |payload| json!({ "url": scene.receiver.url("/"), "delay": 0, "json": payload });
    shop.sql(FORMAT_1).await;
    // A role that every server has stands in for the relay's.
    shop.sql("GRANT SELECT, DELETE ON duehook_outbox.writes TO pg_signal_backend").await;
    // Its relay was killed before it could delete this one.
    shop.job(job("sent")).await;
    let token = shop.column::<String>("SELECT token::text FROM duehook_outbox.writes").await;
    let sent = scene.tenant.post("/v1/jobs", job("sent"));
    sent.header("idempotency-key", &format!("outbox-{}", token[0])).await.expect(201);
    shop.put("paid", job("paid")).await;
    shop.cancel("paid").await;
    shop.put("pending", job("pending")).await;
    shop.sql(&format!(
        "INSERT INTO duehook_outbox.refused (id, called_at, action, key, body, reason)
         VALUES (0, now(), 'put', 'refused', '{}', 'too_many_pending_jobs');
         SET session_replication_role = replica",
        job("refused")
    ))
    .await;
    shop.put("replica", job("replica")).await;
    let mut early = shop.relay(scene.node(), &scene.tenant);
    assert!(!early.exit().await.success() && early.output().contains("outbox install"));

    // While the upgrade waits for one writer, it does not keep another out.
    let open = connect(&shop.url).await.unwrap();
    let begin = format!("BEGIN; SELECT duehook_outbox.put('open', '{}')", job("open"));
    open.batch_execute(&begin).await.unwrap();
    let writers = async {
        let waits = "SELECT pid FROM pg_locks WHERE relation = 'duehook_outbox.writes'::regclass AND NOT granted";
        eventually("the upgrade to wait", async || shop.column::<i32>(waits).await.pop()).await;
        shop.cancel("nothing").await;
        open.batch_execute("COMMIT").await.unwrap();
    };
    tokio::join!(shop.outbox(&["install"]), writers);
    let may_update =
        "SELECT has_table_privilege('pg_signal_backend', 'duehook_outbox.writes', 'UPDATE')";
    assert_eq!(shop.column::<bool>(may_update).await, [true]);
    assert_eq!(shop.refusals().await, ["too_many_pending_jobs"]);

    let _relay = shop.relay(scene.node(), &scene.tenant);
    shop.outbox(&["retry", "0"]).await;
    shop.left_with(0).await;
    scene.receiver.received(5).await;
    scene.pass(now()).await;
    let mut arrived = payloads(&scene.receiver.requests());
    arrived.sort_by_key(Value::to_string);
    assert_eq!(arrived, ["open", "pending", "refused", "replica", "sent"]);
    assert_eq!(shop.refusals().await, [""; 0]);
}
