use super::*;
use crate::engine::queue::Audience;
use crate::model::alert::{AlertFormat, Alerts};
use crate::model::attempt_log::AttemptFilter;

on_both_stores!(
    deaths_are_told_at_once_and_then_together,
    a_long_search_of_attempts_ends_early_and_goes_on,
    a_slow_success_is_found_by_its_end,
    retention_reaches_every_tenant,
);

/// Makes `count` jobs, and gives each an attempt that began `ago`.
async fn attempt(f: &Fixture, count: usize, status: u16, ago: Duration) {
    f.create_many(vec![f.draft(NOW); count]).await;
    let now = f.store.now();
    let report = |job: Job| {
        let reply =
            Reply::Answered { status, retry_after: None, wish: None, excerpt: Bytes::new() };
        let outcome = job.progress.judge(&job.spec, reply, (now - ago, now), 0.0);
        Report::new(job, outcome, None, Audience { flow: None, has_alerts: true }, now)
    };
    f.engine.settle(f.claim(count).await.into_iter().map(report).collect()).await.unwrap();
}

async fn deaths_are_told_at_once_and_then_together(f: &Fixture) {
    let alerts = Alerts { url: "http://127.0.0.1:7/".into(), format: AlertFormat::Json };
    f.engine.put_alerts(f.tenant.id, alerts, Default::default()).await.unwrap();
    let told = async || {
        let sent = f.records().sent_alerts(None, 10).await.unwrap().items;
        let count = |job: &Job| {
            let alert: serde_json::Value = serde_json::from_slice(job.body.as_ref()?).ok()?;
            alert["data"]["count"].as_u64()
        };
        Vec::from_iter(sent.iter().rev().filter_map(count))
    };
    let look_after = async |minutes| {
        let now = f.store.now() + Duration::from_mins(minutes);
        f.engine.alert_of_saved_deaths(now, 10).await.unwrap()
    };

    for count in [1, 2, 3] {
        attempt(f, count, 410, NOW).await;
    }
    assert_eq!((look_after(4).await, told().await), (0, vec![1]));
    assert_eq!((look_after(6).await, told().await), (1, vec![1, 5]));
    assert_eq!((look_after(12).await, told().await), (1, vec![1, 5]));
    attempt(f, 2, 410, NOW).await;
    assert_eq!(told().await, [1, 5, 2]);
}

async fn a_long_search_of_attempts_ends_early_and_goes_on(f: &Fixture) {
    attempt(f, 1, 201, NOW).await;
    attempt(f, 1, 410, NOW).await;
    f.script(
        "WITH RECURSIVE later (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 15000)
        INSERT INTO attempts (job_id, claim, tenant_id, number, started_at, lateness, duration, status, response)
        SELECT job_id, claim + n, tenant_id, number, started_at + 1 + n / 7, 0, 0, 500, response
        FROM attempts, later",
    )
    .await;

    for status in [201, 410] {
        let filter = AttemptFilter { status: Some(status), ..AttemptFilter::default() };
        let first = f.records().attempt_log(filter.clone(), 10).await.unwrap().page;
        assert!(first.items.is_empty() && first.next_cursor.is_some());
        let rest = AttemptFilter { cursor: first.next_cursor, ..filter };
        let second = f.records().attempt_log(rest, 10).await.unwrap().page;
        assert_eq!((second.items.len(), second.next_cursor), (1, None));
    }
}

async fn a_slow_success_is_found_by_its_end(f: &Fixture) {
    let finished_from = Some(f.store.now());
    attempt(f, 1, 200, Duration::from_secs(50)).await;
    attempt(f, 1, 200, HOUR).await;
    let filter = crate::model::filter::JobFilter { finished_from, ..Default::default() };
    assert_eq!(f.records().jobs(filter, 10).await.unwrap().items.len(), 2);
    let log = f.records().attempt_log(AttemptFilter::default(), 10).await.unwrap();
    assert_eq!(log.page.items.len(), 2);
}

async fn retention_reaches_every_tenant(f: &Fixture) {
    for tenant in [f.tenant.clone(), new_tenant(&f.engine).await] {
        for _ in 0..3 {
            let (job, _) = f.create_for(&tenant, f.draft(HOUR), None).await.unwrap();
            let job = JobRef::Id(job.progress.id);
            f.engine.change(tenant.id, job, Change::Cancel, None).await.unwrap();
        }
    }
    for erased in [2, 2, 2, 0] {
        assert_eq!(f.erase_finished(HOUR * 2, 2).await, erased);
    }
}
