//! Writes that arrive out of order, or late: versions, conditions and the grace after an outage.

use std::time::Duration;

use rand::prelude::*;

use crate::support::*;

in_both_modes!(
    every_order_of_arrival_ends_in_the_same_state,
    a_version_applies_only_if_it_is_the_highest,
    if_later_and_before_due_look_at_the_time,
    a_stale_etag_changes_nothing,
    a_heartbeat_gets_its_grace_after_an_outage,
);

async fn every_order_of_arrival_ends_in_the_same_state(mode: Mode) {
    let Scene { tenant, peer, receiver, .. } = &Scene::shared(mode).await;
    let mut rng = StdRng::seed_from_u64(15);
    for case in 0..30 {
        let is_put = Vec::from_iter((0..rng.random_range(2..6)).map(|_| rng.random_bool(0.6)));
        let last = is_put.len() - 1;
        // Each write arrives once or twice, in any order, and in every other case all at once.
        let mut arrivals = Vec::from_iter((0..=last).chain((0..=last).filter(|_| rng.random())));
        arrivals.shuffle(&mut rng);
        let path = &format!("/v1/expiries/case-{case}");
        let write = async |version: usize| {
            let via = [tenant, peer][version % 2];
            let job = json!({ "url": receiver.url("/"), "delay": "1h", "json": version });
            let answer = match is_put[version] {
                true => via.put(path, job.with(json!({ "version": version }))).await,
                false => via.delete(&format!("{path}?version={version}")).await,
            };
            assert!(answer.status < 300 || (answer.status == 409 && version < last), "{answer:?}");
        };
        for together in arrivals.chunks(if case % 2 == 0 { 1 } else { arrivals.len() }) {
            futures_util::future::join_all(together.iter().copied().map(write)).await;
        }

        let waiting = tenant.list(&format!("/v1/jobs?key=case-{case}&state=scheduled")).await;
        assert_eq!(waiting.len(), usize::from(is_put[last]), "{is_put:?} as {arrivals:?}");
        for job in waiting {
            assert_eq!(tenant.job(job.id()).await["json"], last, "{is_put:?} as {arrivals:?}");
        }
    }
}

async fn a_version_applies_only_if_it_is_the_highest(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let path = "/v1/expiries/order-1";
    let job =
        |version, delay| json!({ "url": receiver.url("/"), "delay": delay, "version": version });
    tenant.delete(&format!("{path}?version=2")).await.expect(204);
    assert_eq!(tenant.put(path, job(1, "1h")).await.problem(409)["code"], "stale_version");

    let stored = tenant.put(path, job(3, "1h")).await.expect(201);
    assert_eq!(tenant.put(path, job(3, "2h")).await.expect(200)["run_at"], stored["run_at"]);
    let spared = tenant.delete(&format!("{path}?version=3")).await.expect(200);
    assert!(spared["state"] == "scheduled" && spared.list("warnings").len() == 1, "{spared}");
    let extend = |version| {
        tenant.post(&format!("{path}/extend"), json!({ "delay": "3h", "version": version }))
    };
    extend(2).await.problem(409);
    assert!(extend(4).await.expect(200).time("run_at") > stored.time("run_at"));
    tenant.delete(&format!("{path}?version=3")).await.problem(409);
}

async fn if_later_and_before_due_look_at_the_time(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    tenant.put("/v1/flows/behind", json!({ "paused": true })).await.expect(201);
    let put = async |key, delay| {
        let job = json!({ "url": receiver.url("/"), "flow": "behind", "if_later": true });
        let job = job.with(json!({ "delay": delay }));
        tenant.put(&format!("/v1/expiries/{key}"), job).await
    };
    let first = put("lease", "2h").await.expect(201).time("run_at");
    assert_eq!(put("lease", "1h").await.expect(200).time("run_at"), first);
    assert!(put("lease", "3h").await.expect(200).time("run_at") > first);

    let closed = put("auction", "0s").await.expect(201);
    sleep_till(closed.time("run_at") + Duration::from_millis(5)).await;
    let bid = json!({ "delay": "5h", "before_due": true });
    let refused = tenant.post("/v1/expiries/auction/extend", &bid).await;
    assert_eq!(refused.problem(409)["code"], "already_due");
    tenant.post("/v1/expiries/lease/extend", &bid).await.expect(200);
}

async fn a_stale_etag_changes_nothing(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let url = json!({ "url": receiver.url("/") });
    for (path, body, field, [first, second]) in [
        ("/v1/flows/a", json!({}), "concurrency", [json!(1), json!(2)]),
        ("/v1/destinations/a", url.clone(), "timeout", [json!("1s"), json!("2s")]),
        ("/v1/schedules/a", url.clone(), "every", [json!("1h"), json!("2h")]),
        ("/v1/expiries/a", url.with(json!({ "delay": "1h" })), "json", [json!(1), json!(2)]),
    ] {
        let put = |value: &Value| tenant.put(path, body.with(json!({ field: value })));
        put(&first).header("if-match", "*").await.problem(412);
        put(&first).header("if-none-match", "*").await.expect(201);
        put(&second).header("if-none-match", "*").await.problem(412);
        let read = tenant.get(path).await;
        let etag = read.header("etag").unwrap();

        put(&second).header("if-match", etag).await.expect(200);
        put(&first).header("if-match", etag).await.problem(412);
        tenant.delete(path).header("if-match", etag).await.problem(412);

        let stored = tenant.get(path).await.expect(200);
        assert_eq!(stored[field], second);
        if field != "json" {
            tenant.put(path, stored).await.expect(200);
        }
    }
}

async fn a_heartbeat_gets_its_grace_after_an_outage(mode: Mode) {
    let installation = Installation::new(mode).await;
    let mut node = installation.start().await;
    // In a cluster a worker stays up, and only the API is away.
    let _worker = match mode {
        Mode::Cluster => Some(installation.with("DUEHOOK_ROLES", "worker").start().await),
        Mode::Embedded => None,
    };
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let watch =
        |key| json!({ "url": receiver.url("/"), "delay": "6s", "outage_grace": "10s", "key": key });
    let jobs = tenant.create_all(["alive", "stopped"].map(watch)).await;
    node.kill();
    sleep_till(jobs[1].time("run_at") + Duration::from_secs(1)).await;

    let back = now();
    node.restart().await;
    tenant.post("/v1/expiries/alive/extend", json!({ "delay": "1h" })).await.expect(200);

    assert!(receiver.first_for(jobs[1].id()).await.at >= back + Duration::from_secs(10));
    assert_eq!(receiver.requests().len(), 1);
}
