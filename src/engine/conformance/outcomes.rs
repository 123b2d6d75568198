//! Storing outcomes without waiting for a lock.

use std::collections::HashSet;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::{Fixture, NOW, on_both_stores};
use crate::engine::queue::{Audience, Report};
use crate::model::attempt::Reply;
use crate::model::change::Change;
use crate::model::job::{Job, State};
use crate::store::Access;

on_both_stores!(a_delivery_is_stored_at_once_unless_a_caller_has_changed_its_job);

fn delivered(f: &Fixture, job: Job) -> Report {
    let now = f.store.now();
    let reply =
        Reply::Answered { status: 200, retry_after: None, wish: None, excerpt: Bytes::new() };
    let outcome = job.progress.judge(&job.spec, reply, (now, now), 0.0);
    Report::new(job, outcome, None, Audience::default(), now)
}

async fn a_delivery_is_stored_at_once_unless_a_caller_has_changed_its_job(f: &Fixture) {
    let ids = f.create_many([f.draft(NOW), f.draft(NOW)]).await;
    let reports = Vec::from_iter(f.claim(2).await.into_iter().map(|job| delivered(f, job)));
    assert_eq!(f.change(ids[1], Change::Cancel).await, Ok(State::Running));

    assert_eq!(f.engine.settle_at_once(reports.clone()).await.unwrap(), HashSet::from([ids[1]]));
    assert_eq!(f.progress(ids[0]).await.state(), State::Delivered);
    assert!(f.progress(ids[1]).await.is_cancelling());
    // A repeat changes nothing.
    assert_eq!(f.engine.settle_at_once(reports.clone()).await.unwrap().len(), 2);
    f.engine.settle(reports).await.unwrap();
    assert_eq!(f.counts().await, [0, 0, 0, 2, 0, 0]);
}

/// SQLite's one writer has no row locks.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_delivery_passes_over_a_locked_job() {
    let f = &Fixture::postgres().await;
    let ids = f.create_many([f.draft(NOW), f.draft(NOW)]).await;
    let reports = Vec::from_iter(f.claim(2).await.into_iter().map(|job| delivered(f, job)));
    let (locked, is_locked) = oneshot::channel();
    let (release, is_released) = oneshot::channel();
    let held = ids[1];
    let holder = f.store.run(Access::Write, move |db| async move {
        db.lock_jobs([held]).await?;
        locked.send(()).unwrap();
        Ok(is_released.await.is_ok())
    });
    let settler = async {
        is_locked.await.unwrap();
        let left_out = f.engine.settle_at_once(reports).await.unwrap();
        release.send(()).unwrap();
        left_out
    };
    let (was_released, left_out) = tokio::join!(holder, settler);
    assert!(was_released.unwrap());
    assert_eq!(left_out, HashSet::from([held]));
    f.script(&format!("DROP SCHEMA {} CASCADE", f.schema)).await;
}
