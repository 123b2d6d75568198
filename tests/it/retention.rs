//! Finished jobs go after a time, and waiting ones stay.

use std::time::Duration;

use crate::support::*;

in_both_modes!(
    only_finished_jobs_are_removed_counted_from_their_end,
    dead_jobs_are_kept_for_their_own_time
);

async fn only_finished_jobs_are_removed_counted_from_their_end(mode: Mode) {
    let installation = Installation::new(mode).await.with("DUEHOOK_RETENTION", "4s");
    let Scene { tenant, receiver, .. } = &Scene::alone(&installation).await;
    let jobs = [
        json!({ "url": receiver.url("/"), "delay": "10 days" }),
        json!({ "url": receiver.answering("/failing", [Answer::status(500)]), "retry": { "initial_delay": "1h" } }),
        json!({ "url": receiver.url("/"), "delay": "1h", "key": "cancelled" }),
        json!({ "url": receiver.answering("/gone", [Answer::status(410)]) }),
        json!({ "url": receiver.url("/"), "delay": "3s" }),
    ];
    let jobs = tenant.create_all(jobs).await;
    tenant.delete("/v1/expiries/cancelled").await.expect(200);
    let last = receiver.first_for(jobs[4].id()).await;

    let only_waiting = async || Some(tenant.list("/v1/jobs").await).filter(|left| left.len() <= 2);
    let left = eventually("the finished jobs to go", only_waiting).await;

    assert!(now() >= last.at + Duration::from_millis(3999), "a job went too soon");
    assert_eq!(Vec::from_iter(left.iter().map(|job| job.text("state"))), ["retrying", "scheduled"]);
    tenant.get(&format!("/v1/jobs/{}/attempts", last.job())).await.problem(404);
    tenant.get("/v1/expiries/cancelled").await.problem(404);
}

async fn dead_jobs_are_kept_for_their_own_time(mode: Mode) {
    let installation = Installation::new(mode).await.with("DUEHOOK_RETENTION", "1s");
    let Scene { tenant, receiver, .. } =
        &Scene::alone(&installation.with("DUEHOOK_DEAD_RETENTION", "1h")).await;
    let dead =
        tenant.create(json!({ "url": receiver.answering("/gone", [Answer::status(410)]) })).await;
    tenant.job_in("dead", dead.id()).await;
    tenant.create(json!({ "url": receiver.url("/") })).await;

    let only_one = async || Some(tenant.list("/v1/jobs").await).filter(|left| left.len() <= 1);
    let left = eventually("the delivered job to go", only_one).await;

    assert_eq!(Vec::from_iter(left.iter().map(|job| job.id())), [dead.id()]);
}
