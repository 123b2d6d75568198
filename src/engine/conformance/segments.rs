//! On PostgreSQL, delivered and cancelled jobs go with their segment of the history.

use super::*;
use crate::model::attempt_log::AttemptFilter;
use crate::model::change::BulkAction;
use crate::model::filter::JobFilter;
use crate::store::testing::tenants_tables;

/// The fixture keeps finished jobs for an hour.
const SPAN: Duration = Duration::from_secs(450);
const EXPIRED: Duration = Duration::from_mins(61);
const NEVER_FULL: u64 = u64::MAX;

on_postgres!(
    a_segment_closes_only_when_it_is_both_old_and_large,
    segments_do_not_pile_up,
    lists_and_changes_reach_every_segment,
    a_segment_goes_whole_and_takes_only_its_own_jobs,
    rows_are_erased_one_by_one_if_their_segment_is_late,
    a_key_names_its_older_job_once_the_newer_has_expired,
    a_purge_takes_the_version_of_a_key_whose_other_jobs_have_expired,
    a_deleted_tenant_waits_for_its_expired_jobs,
    a_backup_puts_changes_off_and_holds_up_no_job,
);

impl Fixture {
    async fn tend(&self, after: Duration, least_bytes: u64) {
        self.engine.tend_segments(self.store.now() + after, least_bytes).await.unwrap();
    }

    async fn close_segment(&self) {
        self.tend(SPAN * 2, 0).await;
    }

    async fn deliver(&self, draft: DraftParts) -> JobId {
        let id = self.create(draft).await;
        self.answer(&self.claim(1).await, 200).await;
        id
    }

    async fn listed(&self) -> Vec<JobId> {
        ids(&self.records().jobs(JobFilter::default(), 100).await.unwrap().items)
    }
}

async fn a_segment_closes_only_when_it_is_both_old_and_large(f: &Fixture) {
    f.close_segment().await;
    f.deliver(f.draft(NOW)).await;
    for (after, least_bytes, segments) in
        [(SPAN / 2, 1, 2), (SPAN * 2, 1 << 20, 2), (SPAN * 2, 1, 3)]
    {
        f.tend(after, least_bytes).await;
        assert_eq!(f.rows_in("segments").await, segments);
    }
}

async fn segments_do_not_pile_up(f: &Fixture) {
    for _ in 0..20 {
        f.close_segment().await;
    }
    assert_eq!(f.rows_in("segments").await, 16);
}

async fn lists_and_changes_reach_every_segment(f: &Fixture) {
    let mut jobs = Vec::new();
    for _ in 0..3 {
        jobs.insert(0, f.deliver(f.draft(NOW)).await);
        f.close_segment().await;
    }
    assert_eq!(f.rows_in("history_segment_1").await, 1);
    assert_eq!(f.listed().await, jobs);
    let log = f.records().attempt_log(AttemptFilter::default(), 10).await.unwrap().page.items;
    assert_eq!(Vec::from_iter(log.iter().map(|entry| entry.job.progress.id)), jobs);

    f.engine.bulk(f.tenant.id, JobFilter::default(), BulkAction::Purge, None).await.unwrap();
    assert_eq!((f.rows_in("history").await, f.counts().await), (0, vec![0; 6]));
}

async fn a_segment_goes_whole_and_takes_only_its_own_jobs(f: &Fixture) {
    let mut tagged = f.draft(NOW);
    tagged.spec.tags = vec!["t".into()];
    let retried = f.create(tagged.clone()).await;
    f.answer(&f.claim(1).await, 500).await;
    f.change(retried, Change::Cancel).await.unwrap();
    for _ in 0..5 {
        f.deliver(tagged.clone()).await;
    }
    let finished_later = f.create(f.draft(HOUR)).await;
    f.close_segment().await;
    f.change(finished_later, Change::Cancel).await.unwrap();

    f.tend(HOUR - SPAN, NEVER_FULL).await;
    assert_eq!(f.erase_finished(EXPIRED, 1).await, 0);
    assert_eq!(f.listed().await.len(), 7);

    f.tend(EXPIRED, NEVER_FULL).await;
    assert_eq!(f.listed().await, [finished_later]);
    assert_eq!(f.erase_finished(EXPIRED, 4).await, 4);
    f.tend(EXPIRED, NEVER_FULL).await;
    assert_eq!(f.erase_finished(EXPIRED, 4).await, 2);
    f.tend(EXPIRED, NEVER_FULL).await;

    assert_eq!(f.counts().await, [0, 0, 0, 0, 0, 1]);
    for (table, rows) in [("requests", 1), ("tags", 0), ("attempts", 0), ("segments", 1)] {
        assert_eq!(f.rows_in(table).await, rows, "{table}");
    }
    let tables = f.query(|db| async move { db.table_names().await }).await;
    assert!(!tables.contains("history_segment_0"));
}

async fn rows_are_erased_one_by_one_if_their_segment_is_late(f: &Fixture) {
    f.deliver(f.draft(NOW)).await;
    f.close_segment().await;

    assert_eq!(f.erase_finished(EXPIRED + SPAN, 10).await, 1);

    f.tend(EXPIRED, NEVER_FULL).await;
    assert_eq!(f.erase_finished(EXPIRED, 10).await, 0);
    assert_eq!((f.rows_in("requests").await, f.counts().await), (0, vec![0; 6]));
}

async fn a_key_names_its_older_job_once_the_newer_has_expired(f: &Fixture) {
    let dead = f.create(keyed("k", f.draft(NOW))).await;
    f.answer(&f.claim(1).await, 410).await;
    f.deliver(keyed("k", f.draft(NOW))).await;
    f.close_segment().await;

    f.tend(EXPIRED, NEVER_FULL).await;

    assert_eq!(f.records().job(JobRef::Key("k".into())).await.unwrap().progress.id, dead);
    assert_eq!(f.change(dead, Change::Replay).await, Ok(State::Scheduled));
}

async fn a_purge_takes_the_version_of_a_key_whose_other_jobs_have_expired(f: &Fixture) {
    f.deliver(keyed("k", f.draft(NOW))).await;
    f.close_segment().await;
    f.tend(EXPIRED, NEVER_FULL).await;
    let mut newer = keyed("k", f.draft(HOUR));
    newer.terms.version = Some(7);
    f.create(newer).await;
    assert_eq!(f.rows_in("versions").await, 1);

    f.engine.bulk(f.tenant.id, JobFilter::default(), BulkAction::Purge, None).await.unwrap();

    assert_eq!(f.rows_in("versions").await, 0);
}

async fn a_deleted_tenant_waits_for_its_expired_jobs(f: &Fixture) {
    f.deliver(f.draft(NOW)).await;
    f.close_segment().await;
    f.tend(EXPIRED, NEVER_FULL).await;
    f.engine.delete_tenant(f.tenant.id).await.unwrap();
    let erase_tenant = async || {
        while f.engine.erase_old_records(f.store.now() + HOUR / 2, 10).await.unwrap() > 0 {}
    };

    erase_tenant().await;
    f.erase_finished(EXPIRED, 10).await;
    f.tend(EXPIRED, NEVER_FULL).await;
    erase_tenant().await;

    for table in tenants_tables().filter(|table| *table != "audit") {
        assert_eq!(f.rows_in(table).await, 0, "{table}");
    }
}

async fn a_backup_puts_changes_off_and_holds_up_no_job(f: &Fixture) {
    f.close_segment().await;
    let meanwhile = async {
        f.tend(EXPIRED, 0).await;
        f.deliver(f.draft(NOW)).await;
    };
    f.while_locked("history IN ACCESS SHARE MODE", meanwhile).await;
    assert_eq!(f.rows_in("segments WHERE erased_through IS NULL").await, 2);

    f.tend(EXPIRED, 0).await;
    assert_eq!(f.rows_in("segments WHERE erased_through IS NOT NULL OR number = 2").await, 2);
}
