//! Moves due jobs to Awa's queue, in place of Awa's own loop.
//!
//! That loop takes 4,096 jobs at a time and binds 18 parameters for each, but a statement can have
//! only 65,535. So once more than 3,640 jobs are due, it fails for ever. It also rests for 120
//! intervals after three slow rounds, which rules out a short interval.

use std::sync::Arc;
use std::time::Duration;

use awa::{AwaError, JobState, QueueStorage};
use sqlx::PgPool;
use tokio::time::{MissedTickBehavior, interval};

pub struct Promoter {
    pub pool: PgPool,
    pub queue: Arc<QueueStorage>,
    pub state: JobState,
    pub every: Duration,
    pub batch: u16,
}

impl Promoter {
    /// Returns only if it fails.
    pub async fn run(self) -> Result<(), AwaError> {
        let Self { pool, queue, state, every, batch } = self;
        let mut ticks = interval(every);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            while queue.promote_due(&pool, state, batch.into()).await? == usize::from(batch) {}
        }
    }
}
