//! Flows by key: limits, order, blocked keys, and the breaker.

use std::time::Duration;

use crate::support::*;

in_both_modes!(
    each_key_has_its_own_concurrency,
    a_slow_key_does_not_delay_another,
    a_key_runs_in_order_through_retries_and_across_nodes,
    a_dead_job_blocks_its_key_until_it_is_replayed_or_purged,
    a_flow_can_become_ordered_and_plain_again_with_jobs_waiting,
    a_breaker_holds_jobs_until_a_probe_succeeds,
);

const FLOW: &str = "/v1/flows/sync";

fn job(url: &str, key: &str, number: usize) -> Value {
    let retry = json!({ "initial_delay": "20ms", "multiplier": 1 });
    json!({ "url": url, "flow": "sync", "flow_key": key, "json": number, "retry": retry })
}

fn numbers(receiver: &Receiver) -> Value {
    receiver.requests().iter().map(Request::json).collect()
}

async fn each_key_has_its_own_concurrency(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    tenant.put(FLOW, json!({ "per_key": { "concurrency": 2 } })).await.expect(201);
    let url = receiver.answering("/", [Answer::status(200).held()]);
    let jobs = tenant.create_all((0..8).map(|n| job(&url, ["a", "b"][n % 2], n))).await;

    receiver.received(4).await;
    scene.pass(now()).await;

    assert_eq!(receiver.requests().len(), 4);
    assert_eq!(tenant.job(jobs[7].id()).await["held_by"], "concurrency");
    assert_eq!(tenant.list("/v1/jobs?flow_key=a&state=running").await.len(), 2);
    receiver.release();
    receiver.received(8).await;
    receiver.release();
    tenant.jobs_in("delivered", 8).await;
    assert_eq!(receiver.peak_concurrency(), 4);
}

async fn a_slow_key_does_not_delay_another(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let limits = json!({ "per_key": { "rate_per_second": 0.01, "burst": 3 } });
    tenant.put(FLOW, limits).await.expect(201);
    let backlog = tenant.create_all((0..500).map(|n| job(&receiver.url("/"), "busy", n))).await;
    receiver.received(3).await;

    let other = tenant.create(job(&receiver.url("/"), "quiet", 0)).await;

    tenant.job_in("delivered", other.id()).await;
    scene.pass(now()).await;
    assert_eq!(receiver.requests().len(), 4);
    assert_eq!(tenant.job(backlog[3].id()).await["held_by"], "rate");
}

async fn a_key_runs_in_order_through_retries_and_across_nodes(mode: Mode) {
    let Scene { tenant, peer, receiver, .. } = &Scene::shared(mode).await;
    tenant.put(FLOW, json!({ "ordered": true })).await.expect(201);
    let url = receiver.scripted("/", |request| {
        let fails = request.header("duehook-attempt") == Some("1");
        Answer::status(if fails { 500 } else { 200 }).after(Duration::from_millis(5))
    });
    tenant.create(job(&url, "order-1", 99).with(json!({ "delay": "1h" }))).await;

    for number in 0..6 {
        [tenant, peer][number % 2].create(job(&url, "order-1", number)).await;
    }
    peer.create_all((6..12).map(|number| job(&url, "order-1", number))).await;

    tenant.jobs_in("delivered", 12).await;
    assert_eq!(numbers(receiver), Value::from_iter((0..24).map(|call| call / 2)));
    assert_eq!(receiver.peak_concurrency(), 1);
}

async fn a_dead_job_blocks_its_key_until_it_is_replayed_or_purged(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    tenant.put(FLOW, json!({ "ordered": true, "on_dead": "block" })).await.expect(201);
    let url = receiver.answering("/", [410, 200, 410, 200].map(Answer::status));
    let jobs = tenant.create_all((0..3).map(|number| job(&url, "order-1", number))).await;
    tenant.job_in("dead", jobs[0].id()).await;
    scene.pass(now()).await;
    assert_eq!(tenant.job(jobs[1].id()).await["held_by"], jobs[0]["id"]);
    assert!(tenant.get(FLOW).await.expect(200)["blocked_by"].to_string().contains(jobs[0].id()));

    tenant.trigger(&format!("/v1/jobs/{}/replay", jobs[0].id())).await.expect(200);
    tenant.job_in("dead", jobs[1].id()).await;
    tenant.post("/v1/jobs/purge", json!({ "ids": [jobs[1].id()] })).await.expect(200);

    tenant.job_in("delivered", jobs[2].id()).await;
    assert_eq!(numbers(receiver), json!([0, 0, 1, 2]));
}

async fn a_flow_can_become_ordered_and_plain_again_with_jobs_waiting(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    tenant.put(FLOW, json!({ "paused": true })).await.expect(201);
    let url = receiver.answering("/", [Answer::status(200).held()]);
    tenant.create_all((0..6).map(|n| job(&url, ["a", "b"][n % 2], n))).await;

    tenant.put(FLOW, json!({ "ordered": true, "paused": false })).await.expect(200);
    receiver.received(2).await;
    scene.pass(now()).await;
    assert_eq!(receiver.requests().len(), 2);

    tenant.put(FLOW, json!({})).await.expect(200);
    receiver.received(6).await;
    receiver.release();
    tenant.jobs_in("delivered", 6).await;
}

async fn a_breaker_holds_jobs_until_a_probe_succeeds(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let flow = |probe_every| json!({ "concurrency": 1, "breaker": { "failures": 3, "probe_every": probe_every } });
    tenant.put(FLOW, flow("1h")).await.expect(201);
    let url = receiver.answering("/", [Answer::status(503)]);
    let jobs = tenant.create_all((0..20).map(|number| job(&url, "any", number))).await;
    receiver.received(3).await;
    scene.pass(now()).await;

    assert_eq!(receiver.requests().len(), 3);
    assert_eq!(tenant.get(FLOW).await.expect(200)["breaker_state"]["open"], true);
    let held = tenant.job(jobs[19].id()).await;
    assert_eq!((held.text("held_by"), &held["attempts"]), ("breaker", &json!(0)));

    receiver.answering("/", [503, 200].map(Answer::status));
    tenant.put(FLOW, flow("1s")).await.expect(200);
    tenant.jobs_in("delivered", 20).await;
    let requests = receiver.requests();
    assert!(requests.len() == 24 && requests[4].at >= requests[2].at + Duration::from_secs(1));
    assert_eq!(tenant.get(FLOW).await.expect(200)["breaker_state"]["open"], false);
}
