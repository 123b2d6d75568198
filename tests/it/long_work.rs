//! Work that takes long: a 202 with a report later, and the snooze.

use std::time::Duration;

use crate::support::*;

in_both_modes!(
    a_report_outlives_a_restart_and_reaches_only_its_attempt,
    a_failure_and_a_missed_deadline_are_failed_attempts,
    a_report_that_overtakes_the_202_counts,
    a_heartbeat_moves_the_deadline_and_tells_of_a_cancel,
    a_snooze_uses_no_attempt,
);

fn export(receiver: &Receiver) -> Value {
    let url = receiver.answering("/export", [Answer::status(202)]);
    json!({ "url": url, "ack_within": "1h", "retry": { "initial_delay": "10ms" } })
}

async fn awaiting(tenant: &Tenant, id: &str) -> Value {
    let probe = async || Some(tenant.job(id).await).filter(|job| job["ack_deadline"].is_string());
    eventually("the 202 to be stored", probe).await
}

async fn a_report_outlives_a_restart_and_reaches_only_its_attempt(mode: Mode) {
    let mut node = Installation::new(mode).await.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    tenant.put("/v1/flows/one", json!({ "concurrency": 1 })).await.expect(201);
    let job = json!({ "flow": "one", "on_success": receiver.url("/heard") });
    let jobs = tenant.create_all(vec![export(&receiver).with(job); 2]).await;
    let request = receiver.first_for(jobs[0].id()).await;
    assert_eq!(awaiting(&tenant, jobs[0].id()).await["state"], "running");

    node.kill();
    node.restart().await;

    assert_eq!(tenant.job(jobs[1].id()).await["held_by"], "concurrency");
    let (stranger, done) = (node.client(), request.ack_path("done"));
    let mut forged = done.clone().into_bytes();
    let place = forged.len() - "/done".len() - 5;
    forged[place] = if forged[place] == b'a' { b'b' } else { b'a' };
    stranger.trigger(&String::from_utf8(forged).unwrap()).await.problem(404);
    for _ in 0..2 {
        stranger.trigger(&done).body("42 rows").await.expect(200);
    }
    let late = stranger.trigger(&request.ack_path("fail")).await;
    assert_eq!(late.problem(409)["code"], "attempt_over");
    assert_eq!(tenant.job(jobs[0].id()).await["state"], "delivered");
    let requests = receiver.received(3).await;
    let notice = requests.iter().find(|request| request.target == "/heard").unwrap().json();
    assert_eq!(notice["response"]["body_base64"], "NDIgcm93cw==");
    assert_eq!(receiver.requests_for(jobs[0].id()).len(), 1);
}

async fn a_failure_and_a_missed_deadline_are_failed_attempts(mode: Mode) {
    let Scene { tenant, peer, receiver, .. } = &Scene::shared(mode).await;
    let job = tenant.create(export(receiver)).await;
    let first = receiver.first_for(job.id()).await;
    awaiting(tenant, job.id()).await;
    peer.post(&first.ack_path("fail"), json!({ "error": "disk full" })).await.expect(200);

    let second = receiver.received(2).await.remove(1);
    peer.trigger(&first.ack_path("done")).await.problem(409);
    peer.post(&second.ack_path("fail"), json!({ "retry": false })).await.expect(200);

    assert_eq!(tenant.job_in("dead", job.id()).await["dead_reason"], "gone");
    assert_eq!(tenant.attempts(job.id()).await[0]["error"], "disk full");
    let hasty = json!({ "ack_within": "1s", "retry": { "max_attempts": 1 } });
    let silent = tenant.create(export(receiver).with(hasty)).await;
    assert_eq!(tenant.job_in("dead", silent.id()).await["last_error"], "ack_timeout");
    peer.trigger(&receiver.first_for(silent.id()).await.ack_path("done")).await.problem(409);
}

async fn a_report_that_overtakes_the_202_counts(mode: Mode) {
    let scene @ Scene { tenant, peer, receiver, .. } = &Scene::shared(mode).await;
    let job = export(receiver);
    receiver.answering("/export", [Answer::status(202).held()]);
    let job = tenant.create(job).await;

    peer.trigger(&receiver.first_for(job.id()).await.ack_path("done")).await.expect(200);
    receiver.release();

    scene.pass(now()).await;
    assert_eq!(tenant.job(job.id()).await["state"], "delivered");
    assert_eq!(tenant.attempts(job.id()).await.len(), 1);
}

async fn a_heartbeat_moves_the_deadline_and_tells_of_a_cancel(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let job = tenant.create(export(receiver)).await;
    let request = receiver.first_for(job.id()).await;
    let deadline = awaiting(tenant, job.id()).await.time("ack_deadline");
    sleep_till(from_now(5)).await;

    let beat = tenant.trigger(&request.ack_path("extend")).await.expect(200);
    assert!(beat.time("deadline") > deadline && beat["cancelled"] == false, "{beat}");
    tenant.delete(&format!("/v1/jobs/{}", job.id())).await.expect(202);

    assert_eq!(tenant.trigger(&request.ack_path("extend")).await.expect(200)["cancelled"], true);
    tenant.trigger(&request.ack_path("fail")).await.expect(200);
    tenant.job_in("cancelled", job.id()).await;
}

async fn a_snooze_uses_no_attempt(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let snooze = |wait| Answer::status(503).header("duehook-snooze", wait);
    let url = receiver.answering("/", [snooze("300ms"), snooze("1ms"), Answer::status(200)]);
    let job = tenant.create(json!({ "url": url, "retry": { "max_attempts": 1 } })).await;

    assert_eq!(tenant.job_in("delivered", job.id()).await["attempts"], 1);
    let requests = receiver.requests();
    requests[1].assert_on_time(requests[0].at + Duration::from_millis(300));
    let url = receiver.answering("/later", [snooze("2h")]);
    let job = tenant.create(json!({ "url": url, "max_lateness": "1h" })).await;
    assert_eq!(tenant.job_in("dead", job.id()).await["dead_reason"], "too_late");
}
