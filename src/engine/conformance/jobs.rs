//! Creating, keeping and erasing jobs.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Error, Fixture, HOUR, LEASE, NOW, keyed, new_tenant, on_both_stores, refusal};
use crate::model::change::{BulkAction, Change};
use crate::model::draft::Draft;
use crate::model::filter::JobFilter;
use crate::model::job::{Acceptance, Idempotency, JobRef};
use crate::model::refusal::Refusal;
use crate::model::tenant::Tenant;
use crate::store::testing::tenants_tables;
use crate::store::{Access, Writes};

on_both_stores!(
    a_job_reads_back_whole_and_only_for_its_tenant,
    puts_on_one_key_at_once_leave_one_job,
    a_repeated_request_gets_its_first_answer,
    a_quota_is_exact_and_spares_replacements,
    retention_erases_finished_jobs_only,
    a_transaction_sees_its_writes_and_keeps_none_if_the_last_fails,
    a_deleted_tenant_leaves_nothing,
    a_repeat_whose_job_was_purged_says_so_and_makes_none,
    folding_keeps_the_totals,
    every_table_is_copied_or_belongs_to_no_tenant,
    nothing_is_written_to_or_claimed_from_a_newer_store,
    a_migration_that_differs_from_the_stores_is_refused,
);

async fn a_job_reads_back_whole_and_only_for_its_tenant(f: &Fixture) {
    let mut draft = keyed("order/42 é", f.draft(HOUR * 24 * 60));
    draft.spec.headers = vec![("authorization".into(), "Bearer hunter2".into())];
    draft.spec.tags = vec!["a".into(), "b".into(), "a".into()];
    let (created, _) = f.create_for(&f.tenant, draft.clone(), None).await.unwrap();
    let stranger = new_tenant(&f.engine).await.id;
    for by in [JobRef::Id(created.progress.id), JobRef::Key("order/42 é".into())] {
        let job = f.records().job(by.clone()).await.unwrap();
        assert_eq!((&job.progress, &job.spec), (&created.progress, &draft.spec));
        assert_eq!(job.body.unwrap(), draft.body);
        let cancel = f.engine.change(stranger, by, Change::Cancel, None).await;
        assert_eq!(refusal(cancel.unwrap_err()), Refusal::NotFound("job"));
    }
}

async fn puts_on_one_key_at_once_leave_one_job(f: &Fixture) {
    let put = || f.create_for(&f.tenant, keyed("k", f.draft(HOUR)), None);
    let answers: Vec<_> = join_all((0..50).map(|_| put())).await.into_iter().flatten().collect();
    assert_eq!(answers.len(), 50);
    assert_eq!(answers.iter().filter(|(_, result)| *result == Acceptance::Created).count(), 1);
    assert_eq!(answers.iter().map(|(job, _)| job.progress.id).collect::<HashSet<_>>().len(), 1);
    assert_eq!(f.counts().await, [1, 0, 0, 0, 0, 0]);
}

async fn a_repeated_request_gets_its_first_answer(f: &Fixture) {
    let idempotency = |fingerprint| Some(Idempotency::new("i".into(), [fingerprint; 32]));
    let mut in_no_flow = f.draft(HOUR);
    in_no_flow.spec.flow = Some("missing".into());
    assert!(f.create_for(&f.tenant, in_no_flow, idempotency(9)).await.is_err());

    let create = |n| f.create_for(&f.tenant, f.draft(HOUR * n), idempotency(1));
    let answers = join_all((1..=20).map(create)).await;
    let jobs: HashSet<_> =
        answers.iter().map(|a| &a.as_ref().unwrap().0.progress).map(|p| (p.id, p.run_at)).collect();
    assert_eq!((jobs.len(), f.rows_in("requests").await), (1, 1));
    let other = f.create_for(&f.tenant, f.draft(HOUR), idempotency(2)).await;
    assert_eq!(refusal(other.unwrap_err()), Refusal::IdempotencyKeyReused);

    f.engine.erase_old_records(f.store.now() + HOUR * 23, 10).await.unwrap();
    assert_eq!(f.rows_in("idempotency").await, 1);
    f.engine.erase_old_records(f.store.now() + HOUR * 25, 10).await.unwrap();
    assert_eq!(f.rows_in("idempotency").await, 0);
}

async fn a_quota_is_exact_and_spares_replacements(f: &Fixture) {
    let tenant = Tenant { max_pending_jobs: 5, ..f.tenant.clone() };
    let heartbeat = || f.create_for(&tenant, keyed("k", f.draft(HOUR)), None);
    heartbeat().await.unwrap();
    let answers = join_all((0..30).map(|_| f.create_for(&tenant, f.draft(HOUR), None))).await;
    let refusals: Vec<_> = answers.into_iter().filter_map(Result::err).map(refusal).collect();
    assert_eq!(refusals, vec![Refusal::TooManyPendingJobs(5); 26]);
    assert_eq!(heartbeat().await.unwrap().1, Acceptance::Replaced);
}

async fn retention_erases_finished_jobs_only(f: &Fixture) {
    let mut draft = f.draft(Duration::ZERO);
    draft.spec.tags = vec!["t".into()];
    f.create_many([draft.clone(), draft.clone(), draft, f.draft(HOUR * 240)]).await;
    f.answer(&f.claim(1).await, 200).await;
    f.answer(&f.claim(1).await, 410).await;
    f.answer(&f.claim(1).await, 500).await;
    assert_eq!(f.erase_finished(NOW, 10).await, 0);
    assert_eq!(f.erase_finished(HOUR * 2, 10).await, 2);
    assert_eq!(f.counts().await, [1, 0, 1, 0, 0, 0]);
    for (table, rows) in
        [("queue", 2), ("history", 0), ("requests", 2), ("tags", 1), ("attempts", 1)]
    {
        assert_eq!(f.rows_in(table).await, rows, "{table}");
    }
}

async fn a_transaction_sees_its_writes_and_keeps_none_if_the_last_fails(f: &Fixture) {
    for is_read_between in [true, false] {
        let (tenant, draft) = (f.tenant.id, Draft::unchecked(keyed("k", f.draft(HOUR))));
        let (seen, mut sightings) = tokio::sync::mpsc::unbounded_channel();
        let two_jobs_on_one_key = f.store.run(Access::Write, move |db| async move {
            for _ in 0..2 {
                let (job, request) = db.store.new_job(tenant, &draft, None)?;
                let (id, mut writes) = (job.id, Writes::new(db.store.now()));
                writes.insert(job, request);
                db.apply(writes).await?;
                if is_read_between {
                    seen.send(db.load_jobs([id]).await?.len()).unwrap();
                }
            }
            Ok(())
        });
        assert!(two_jobs_on_one_key.await.is_err());
        assert_eq!(sightings.recv().await, is_read_between.then_some(1));
        assert_eq!((f.rows_in("queue").await, f.rows_in("requests").await), (0, 0));
    }
}

async fn a_deleted_tenant_leaves_nothing(f: &Fixture) {
    f.create_many((0..25).map(|_| f.draft(Duration::ZERO))).await;
    f.answer(&f.claim(5).await, 200).await;
    f.engine.delete_tenant(f.tenant.id).await.unwrap();
    assert!(f.claim(5).await.is_empty());
    while f.engine.erase_old_records(f.store.now() + HOUR / 2, 10).await.unwrap() > 0 {}
    // The audit trail outlives the tenant, to say who deleted it.
    for table in tenants_tables().filter(|table| *table != "audit") {
        assert_eq!(f.rows_in(table).await, 0, "{table}");
    }
}

async fn a_repeat_whose_job_was_purged_says_so_and_makes_none(f: &Fixture) {
    let idempotency = |key: &str| Some(Idempotency::new(key.into(), [1; 32]));
    let create = || f.create_for(&f.tenant, f.draft(HOUR), idempotency("create"));
    let id = create().await.unwrap().0.progress.id;
    let cancel =
        || f.engine.change(f.tenant.id, JobRef::Id(id), Change::Cancel, idempotency("cancel"));
    cancel().await.unwrap();
    f.engine.bulk(f.tenant.id, JobFilter::default(), BulkAction::Purge, None).await.unwrap();

    assert_eq!(refusal(create().await.unwrap_err()), Refusal::JobErased(id));
    assert_eq!(refusal(cancel().await.unwrap_err()), Refusal::JobErased(id));
    assert_eq!(f.rows_in("requests").await, 0);
}

async fn folding_keeps_the_totals(f: &Fixture) {
    join_all((0..4).map(|_| f.create_many((0..100).map(|_| f.draft(NOW))))).await;
    f.answer(&f.claim(30).await, 200).await;
    let later = f.store.now() + HOUR;
    while f.query(move |db| async move { db.fold_counts(later, 1).await }).await > 0 {}
    assert_eq!((f.counts().await, f.rows_in("job_counts").await), (vec![370, 0, 0, 30, 0, 0], 1));
}

async fn every_table_is_copied_or_belongs_to_no_tenant(f: &Fixture) {
    let shared = ["duehook_migrations", "master_key_check", "tenures", "presence", "nodes"];
    let mut known: HashSet<_> = tenants_tables().chain(shared).map(str::to_owned).collect();
    // Only PostgreSQL has these, and nothing is copied from there.
    if !f.schema.is_empty() {
        let parts = ["dead_history", "segmented_history", "history_segment_0", "expired_history"];
        known.extend(parts.into_iter().chain(["segments"]).map(str::to_owned));
    }
    assert_eq!(f.query(|db| async move { db.table_names().await }).await, known);
}

async fn nothing_is_written_to_or_claimed_from_a_newer_store(f: &Fixture) {
    f.create(f.draft(NOW)).await;
    f.script("INSERT INTO duehook_migrations (version) VALUES (999)").await;
    for refused in [
        f.create_for(&f.tenant, f.draft(NOW), None).await.unwrap_err(),
        f.engine.claim(vec![f.want(1)], LEASE).await.unwrap_err(),
        f.store.migrate().await.unwrap_err(),
    ] {
        assert!(
            matches!(&refused, Error::Unusable(why) if why.contains("newer version")),
            "{refused}"
        );
    }
    assert_eq!(f.counts().await, [1, 0, 0, 0, 0, 0]);
}

async fn a_migration_that_differs_from_the_stores_is_refused(f: &Fixture) {
    f.store.migrate().await.unwrap();
    let first = "SELECT checksum FROM duehook_migrations WHERE version = 1";
    f.script(&format!("UPDATE duehook_migrations SET checksum = ({first})")).await;
    let refused = f.store.migrate().await.unwrap_err();
    assert!(matches!(&refused, Error::Unusable(why) if why.contains("migration 2")), "{refused}");
}
