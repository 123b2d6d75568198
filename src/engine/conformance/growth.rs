//! What is stored and read grows with the jobs, and not with the writes or with other settings.

use super::*;
use crate::model::destination::{Destination, Kind, Receiver};
use crate::model::flow::KeyRules;
use crate::model::id::destination_hash;
use crate::model::precondition::Precondition;
use crate::store::{StoredDestination, Writes};

on_both_stores!(
    replaced_expiries_leave_one_cue_for_each_key,
    a_members_groups_are_found_without_opening_any,
);

async fn replaced_expiries_leave_one_cue_for_each_key(f: &Fixture) {
    let keys = KeyRules { concurrency: Some(1), ..KeyRules::default() };
    f.put_flow(Flow { paused: true, keys, ..flow() }).await;
    let expiry = |number: usize| {
        let mut draft = keyed(&format!("order-{number}"), f.draft(HOUR / 2));
        draft.spec.flow_key = Some(format!("customer-{}", number % 10));
        draft
    };

    for _ in 0..20 {
        f.create_many((0..30).map(expiry)).await;
    }

    assert_eq!(f.rows_in("cues").await, 10);
}

async fn a_members_groups_are_found_without_opening_any(f: &Fixture) {
    let tenant = f.tenant.id;
    let member =
        Kind::Receiver(Box::new(Receiver { url: format!("{ORIGIN}/"), ..Receiver::default() }));
    for (name, kind) in [("shop", member), ("all", Kind::Group(vec!["shop".into()]))] {
        let destination =
            Destination { name: name.into(), revision: 1, created_at: Time::EPOCH, kind };
        f.query(move |db| async move {
            db.save_destination(&StoredDestination { tenant, destination }).await
        })
        .await;
    }
    let [member, group] = ["shop", "all"].map(|name| destination_hash(tenant, name));
    let members_own = format!("SELECT sealed FROM destinations WHERE name_hash = {member}");
    f.script(&format!(
        "UPDATE destinations SET sealed = ({members_own}) WHERE name_hash = {group}"
    ))
    .await;

    let deleted = f.engine.delete_destination(tenant, "shop".into(), Precondition::default()).await;

    assert_eq!(refusal(deleted.unwrap_err()), Refusal::DestinationInUse("groups"));
}

/// A quiet hour leaves such statistics, and the next burst meets them.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_queue_that_was_analysed_while_empty_is_still_read_by_id() {
    const JOBS: u64 = 500;
    // Each has as many rows as this connection has made scans, or read entries.
    const WRONG_SCANS: &str =
        "generate_series(1, pg_stat_get_xact_numscans('queue_by_state'::regclass)
        + pg_stat_get_xact_numscans('cues_by_key'::regclass))";
    const CUES_READ: &str =
        "generate_series(1, pg_stat_get_xact_tuples_returned('cues_pkey'::regclass))";
    let f = &Fixture::postgres().await;
    let with_key = |number: u64| {
        let mut draft = f.draft(HOUR / 2);
        draft.spec.flow_key = Some(number.to_string());
        draft
    };
    f.create_many((0..JOBS).map(with_key)).await;
    f.script("DELETE FROM queue; DELETE FROM cues").await;
    f.script("ANALYZE queue, cues").await;
    let id = f.create_many((0..JOBS).map(with_key)).await[0];

    let counts = f.query(move |db| async move {
        let before = [db.rows_in(WRONG_SCANS).await?, db.rows_in(CUES_READ).await?];
        db.load_jobs([id]).await?;
        db.dequeue_untouched(vec![id]).await?;
        db.replace_cues(vec![id.0], Vec::new()).await?;
        Ok((before, [db.rows_in(WRONG_SCANS).await?, db.rows_in(CUES_READ).await?]))
    });

    let (before, after) = counts.await;
    assert_eq!(after, before);
    f.script(&format!("DROP SCHEMA {} CASCADE", f.schema)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn dead_jobs_that_were_analysed_while_none_was_kept_are_still_changed_by_id() {
    const JOBS: usize = 500;
    const ENTRIES_READ: &str =
        "generate_series(1, (SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid))
        FROM pg_index WHERE indrelid = 'dead_history'::regclass)::bigint)";
    let f = &Fixture::postgres().await;
    let let_die = async || {
        let ids = f.create_many((0..JOBS).map(|_| f.draft(NOW))).await;
        f.answer(&f.claim(JOBS).await, 410).await;
        ids
    };
    let_die().await;
    f.script("DELETE FROM history").await;
    f.script("ANALYZE history").await;
    let some = let_die().await[..10].to_vec();

    let read = f.query(move |db| async move {
        let (before, mut writes) = (db.rows_in(ENTRIES_READ).await?, Writes::new(db.store.now()));
        db.lock_jobs(some).await?.iter().for_each(|job| writes.refile(job, job.clone()));
        db.apply(writes).await?;
        Ok(db.rows_in(ENTRIES_READ).await? - before)
    });

    let read = read.await;
    assert!(read < 100, "{read} entries were read");
    f.script(&format!("DROP SCHEMA {} CASCADE", f.schema)).await;
}
