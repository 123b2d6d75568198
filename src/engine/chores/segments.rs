//! Closing the history's segments as they fill, and dropping them as they expire.

use std::time::Duration;

use crate::engine::{Engine, Result, logged};
use crate::model::time::Time;
use crate::store::Access;

const SEGMENTS_PER_RETENTION: u32 = 8;
/// A look-up by id tries each one. With this many, expiry is behind, and the open one stays open.
const MOST_SEGMENTS: usize = 16;
/// About 130,000 jobs. Fewer are quickly erased by the row, and each of them on time.
const LEAST_BYTES: u64 = 32 << 20;
/// A change that cannot get its lock holds up the history for a moment, so it is tried seldom.
const PAUSE: Duration = Duration::from_secs(10);

pub async fn run(engine: Engine) {
    loop {
        if engine.leads() {
            let tended = engine.tend_segments(engine.store().now(), LEAST_BYTES).await;
            logged("tending the history's segments", tended);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Engine {
    /// How long a segment stays open at least.
    pub(super) fn segment_span(&self) -> Duration {
        self.0.parts.retention / SEGMENTS_PER_RETENTION
    }

    /// Takes the open segment and the oldest one step further each, if their time has come.
    pub(in crate::engine) async fn tend_segments(&self, now: Time, least_bytes: u64) -> Result<()> {
        let real_now = now - self.store().skew();
        let (cutoff, span) = (real_now - self.0.parts.retention, self.segment_span());
        let tending = self.store().run(Access::WorkerStatement, move |db| async move {
            let segments = db.segments().await?;
            let Some((&oldest, &open)) = segments.first().zip(segments.last()) else {
                return Ok(());
            };
            let may_close = open.opened_at + span <= real_now && segments.len() < MOST_SEGMENTS;
            if may_close && db.segment_bytes(open).await? >= least_bytes {
                db.close_segment(open).await?;
            }
            if oldest.is_erased() {
                db.drop_segment(oldest).await?;
            } else if !oldest.has_expired() && oldest.closed_at.is_some_and(|at| at < cutoff) {
                db.expire_segment(oldest).await?;
            }
            Ok(())
        });
        tending.await
    }
}
