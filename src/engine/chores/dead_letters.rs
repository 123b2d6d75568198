//! Tells the broker of each death that the store has kept for it.

use std::time::{Duration, Instant};

use super::BATCH;
use crate::engine::{Engine, Result};
use crate::store::Access;

const COMPLAINT_INTERVAL: Duration = Duration::from_mins(1);

pub async fn run(engine: Engine) {
    let mut complained_at = None;
    loop {
        engine
            .do_chore(
                "telling the broker of dead jobs",
                BATCH,
                Duration::ZERO,
                bury(&engine, &mut complained_at),
            )
            .await;
    }
}

async fn bury(engine: &Engine, complained_at: &mut Option<Instant>) -> Result<usize> {
    let store = engine.store();
    let letters =
        store.run(Access::WorkerRead, |db| async move { db.dead_letters(BATCH).await }).await?;
    let jobs: Vec<_> = letters.iter().map(|letter| letter.job_id).collect();
    if jobs.is_empty() {
        return Ok(0);
    }
    if let Err(error) = engine.broker().bury(letters).await {
        // A broker that is down has been complained of already.
        if engine.broker().is_up()
            && complained_at.is_none_or(|at| at.elapsed() > COMPLAINT_INTERVAL)
        {
            tracing::error!(%error, "the broker takes no dead letters; they wait in the store");
            *complained_at = Some(Instant::now());
        }
        return Ok(0);
    }
    let count = jobs.len();
    store
        .run(Access::WorkerStatement, |db| async move { db.forget_dead_letters(jobs).await })
        .await?;
    Ok(count)
}
