//! What QStash's protocol costs a tenant and a node. `scripts/check-qstash` tests the protocol itself.

use futures_util::future::join_all;

use crate::support::*;

const MIB: usize = 1024 * 1024;

in_both_modes!(
    a_refused_batch_changes_nothing,
    idle_keys_make_room_at_the_quota_of_flows,
    a_large_message_to_a_large_group_stays_within_the_nodes_memory,
    refused_endpoints_leave_no_destination,
    a_cron_is_refused_only_if_qstash_may_read_it_otherwise,
);

fn publish(scene: &Scene, key: &str, limits: &str) -> Call {
    (scene.tenant.trigger(&format!("/v2/publish/{}", scene.receiver.url("/"))))
        .header("upstash-flow-control-key", key)
        .header("upstash-flow-control-value", limits)
}

fn add_endpoints(scene: &Scene, count: usize) -> Call {
    let endpoints = (0..count).map(|n| json!({ "url": scene.receiver.url(&format!("/{n}")) }));
    let endpoints = json!({ "endpoints": Value::from_iter(endpoints) });
    scene.tenant.post("/v2/topics/team/endpoints", endpoints)
}

async fn flow_names(client: &Client) -> Vec<String> {
    client.list("/v1/flows").await.iter().map(|flow| flow.text("name").to_owned()).collect()
}

async fn a_cron_is_refused_only_if_qstash_may_read_it_otherwise(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let path = format!("/v2/schedules/{}", receiver.url("/"));
    for (cron, status) in [
        ("0 0 */2 * MON", 400),
        ("0 0 * * 1/2", 400),
        ("0 0 1-31/2 * MON", 201),
        ("*/45 0 1 1 *", 201),
        ("0 0 ? * 2", 201),
    ] {
        let answer = tenant.trigger(&path).header("upstash-cron", cron).await;
        assert_eq!(
            (answer.status, answer.text.contains("two readings")),
            (status, status == 400),
            "{cron}"
        );
    }
}

async fn a_refused_batch_changes_nothing(mode: Mode) {
    let scene = Scene::shared(mode).await;
    scene.configure(json!({ "max_pending_jobs": 3 })).await;
    let batch = |ids: &[u8]| {
        let messages = ids.iter().map(|id| {
            let headers =
                json!({ "Upstash-Deduplication-Id": id.to_string(), "Upstash-Delay": "1h" });
            json!({ "destination": scene.receiver.url("/"), "queue": "line", "headers": headers })
        });
        scene.tenant.post("/v2/batch", Value::from_iter(messages))
    };
    batch(&[1, 2, 3, 4, 5]).await.expect(429);
    assert_eq!(scene.tenant.list("/v1/jobs").await.len(), 0);
    assert_eq!(flow_names(&scene.tenant).await.len(), 0);

    // No id was used up, and a repeat takes no room.
    let first = batch(&[1, 2, 1]).await.expect(200);
    let second = batch(&[2, 3, 1, 3]).await.expect(200);
    let repeats = |answer: &Value| {
        Vec::from_iter(answer.as_array().unwrap().iter().map(|of| of["deduplicated"] == true))
    };
    assert_eq!(repeats(&first), [false, false, true]);
    assert_eq!(repeats(&second), [true, false, true, true]);
    assert_eq!(second[0]["messageId"], first[1]["messageId"]);
    assert_eq!(scene.tenant.list("/v1/jobs").await.len(), 3);
}

async fn idle_keys_make_room_at_the_quota_of_flows(mode: Mode) {
    let scene = Scene::shared(mode).await;
    scene.configure(json!({ "max_flows": 4 })).await;
    publish(&scene, "waiting", "parallelism=1").header("upstash-delay", "9d").await.expect(201);
    publish(&scene, "rated", "rate=1, period=1h").await.expect(201);
    publish(&scene, "set", "parallelism=1").await.expect(201);
    scene.tenant.put("/v1/flows/qstash-flow:set", json!({ "concurrency": 1 })).await.expect(200);
    for invoice in 0..3 {
        scene.tenant.jobs_in("delivered", 2 + invoice).await;
        publish(&scene, &format!("invoice-{invoice}"), "parallelism=1").await.expect(201);
    }
    let kept = ["invoice-2", "rated", "set", "waiting"].map(|key| format!("qstash-flow:{key}"));
    assert_eq!(flow_names(&scene.tenant).await, kept);

    scene.tenant.trigger("/v2/flowControl/invoice-2/pause").await.expect(200);
    publish(&scene, "one-too-many", "parallelism=1").await.expect(412);
    assert_eq!(scene.tenant.list("/v1/jobs").await.len(), 6);
    let trail = scene.tenant.list("/v1/audit").await;
    assert_eq!(trail.iter().filter(|entry| entry["action"] == "flow.put").count(), 2);
}

async fn a_large_message_to_a_large_group_stays_within_the_nodes_memory(mode: Mode) {
    let scene = Scene::alone(&Installation::new(mode).await).await;
    scene.configure(json!({ "max_pending_jobs": 100 })).await;
    add_endpoints(&scene, 100).await.expect(200);
    let publish = || {
        let call = scene.tenant.trigger("/v2/publish/team").header("upstash-delay", "1h");
        call.body(vec![b'x'; MIB]).into_future()
    };
    let before = peak_memory(scene.node());
    let messages = publish().await.expect(201);
    for refused in join_all((0..16).map(|_| publish())).await {
        refused.expect(429);
    }
    let growth = peak_memory(scene.node()) - before;
    assert!(growth < 150 * MIB, "the node grew by {} MiB", growth / MIB);

    assert_eq!(scene.tenant.list("/v1/jobs").await.len(), 100);
    let last = scene.tenant.job(messages[99].text("messageId")).await;
    assert_eq!((last.text("url"), last.text("body").len()), (&*scene.receiver.url("/99"), MIB));
}

fn peak_memory(node: &Node) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

async fn refused_endpoints_leave_no_destination(mode: Mode) {
    let scene = Scene::shared(mode).await;
    scene.configure(json!({ "max_destinations": 3 })).await;
    add_endpoints(&scene, 3).await.expect(412);
    assert_eq!(scene.tenant.list("/v1/destinations").await.len(), 0);
    add_endpoints(&scene, 2).await.expect(200);
}
