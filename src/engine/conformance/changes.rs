//! Changes that share a transaction.

use futures_util::future::{join, join_all};

use super::extend;
use super::{Fixture, HOUR, NOW, keyed, on_both_stores, refusal};
use crate::model::change::{Change, Repair};
use crate::model::job::{JobRef, State};
use crate::model::refusal::Refusal;

on_both_stores!(
    a_repeated_cancel_changes_nothing,
    changes_to_one_job_at_once_all_take_effect,
    a_refused_change_leaves_the_others_of_its_group,
    of_two_dead_jobs_with_one_key_only_one_comes_back,
    puts_and_cancels_at_once_keep_the_counts,
);

async fn changes_to_one_job_at_once_all_take_effect(f: &Fixture) {
    let id = f.create(f.draft(HOUR)).await;
    let latest = f.store.now() + HOUR * 20;
    let header =
        |n| Repair { headers: vec![(format!("x-{n}"), Some("1".into()))], ..Repair::default() };
    let changes = (0..10).flat_map(|n| {
        [extend(latest - HOUR * n), Change::Patch { run_at: None, repair: header(n) }]
    });
    let states = join_all(changes.chain([Change::Cancel]).map(|change| f.change(id, change))).await;
    assert!(states.iter().all(Result::is_ok), "{states:?}");

    let job = f.records().job(JobRef::Id(id)).await.unwrap();
    assert_eq!((job.progress.run_at, job.spec.headers.len()), (latest, 10));
    assert_eq!(job.body.unwrap(), f.draft(HOUR).body);
    assert_eq!(f.counts().await, [0, 0, 0, 0, 0, 1]);
}

async fn a_refused_change_leaves_the_others_of_its_group(f: &Fixture) {
    let id = f.create(f.draft(HOUR)).await;
    let (run_at, later) = (Some(f.store.now() + HOUR * 9), f.store.now() + HOUR * 2);
    let repair = Repair { flow: Some(Some("missing".into())), ..Repair::default() };
    let (refused, extended) =
        join(f.change(id, Change::Patch { run_at, repair }), f.change(id, extend(later))).await;
    assert!(matches!(refused, Err(Refusal::UnknownFlow { .. })), "{refused:?}");
    assert_eq!(extended, Ok(State::Scheduled));

    let job = f.records().job(JobRef::Id(id)).await.unwrap();
    assert_eq!((job.progress.run_at, job.spec.flow), (later, None));
}

async fn of_two_dead_jobs_with_one_key_only_one_comes_back(f: &Fixture) {
    let mut dead = Vec::new();
    for _ in 0..2 {
        dead.push(f.create(keyed("k", f.draft(NOW))).await);
        f.answer(&f.claim(1).await, 410).await;
    }
    let mut states = join_all(dead.iter().map(|&id| f.change(id, Change::Replay))).await;
    states.sort_by_key(Result::is_err);
    assert_eq!(states, [Ok(State::Scheduled), Err(Refusal::KeyTaken)]);
}

async fn puts_and_cancels_at_once_keep_the_counts(f: &Fixture) {
    let order = |n: usize| async move {
        let key = format!("order-{n}");
        let cancel =
            || f.engine.change(f.tenant.id, JobRef::Key(key.clone()), Change::Cancel, None);
        assert_eq!(refusal(cancel().await.unwrap_err()), Refusal::NotFound("job"));
        let id = f.create(keyed(&key, f.draft(HOUR))).await;
        if !n.is_multiple_of(10) {
            let (first, second) = join(cancel(), cancel()).await;
            assert_eq!([first.unwrap().progress.id, second.unwrap().progress.id], [id, id]);
        }
    };
    join_all((0..200).map(order)).await;
    assert_eq!(f.counts().await, [20, 0, 0, 0, 0, 180]);
}

async fn a_repeated_cancel_changes_nothing(f: &Fixture) {
    let id = f.create(f.draft(HOUR)).await;
    f.change(id, Change::Cancel).await.unwrap();
    let cancelled = f.progress(id).await;

    let again = f.engine.change(f.tenant.id, JobRef::Id(id), Change::Cancel, None).await.unwrap();

    assert_eq!(again.progress.revision, cancelled.revision);
    assert_eq!(f.progress(id).await.changed_at, cancelled.changed_at);
}
