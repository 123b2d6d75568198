//! Walks the store a horizon ahead of the clock, and issues the tickets for what it passes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::issue::{HORIZON, issue};
use crate::engine::{Engine, logged};
use crate::model::id::LaneId;
use crate::model::time::Time;
use crate::store::Access;

const STEP: Duration = Duration::from_secs(1);
/// How long after a leader's death another node takes over. Its tickets last far longer.
const TERM: Duration = Duration::from_secs(5);
const PAGE: usize = 5000;

/// Everything up to here has a confirmed ticket on the broker of this generation.
struct Watermark {
    /// With the clock's skew, since a jump leaves the tickets that are out late.
    generation: (u64, Duration),
    position: (Time, LaneId),
}

pub async fn run(engine: Engine) {
    let mut watermark: Option<Watermark> = None;
    loop {
        let tenure = engine.store().take_tenure("leader".to_owned(), TERM).await;
        let leads = logged("asking to lead", tenure).unwrap_or(false);
        engine.0.leads.store(leads, Relaxed);

        let generation = (engine.broker().generation(), engine.store().skew());
        watermark.take_if(|mark| !leads || mark.generation != generation);
        if leads && engine.broker().is_up() {
            let position = (engine.store().now() - STEP, LaneId(i64::MIN));
            advance(&engine, watermark.get_or_insert(Watermark { generation, position })).await;
        }
        tokio::time::sleep(STEP).await;
    }
}

async fn advance(engine: &Engine, watermark: &mut Watermark) {
    let until = engine.store().now() + HORIZON;
    loop {
        let after = watermark.position;
        let page = engine.store().run(Access::WorkerRead, move |db| async move {
            db.wake_ups(after, until, PAGE).await
        });
        let Some(page) = logged("looking ahead", page.await) else { return };
        let last_of_full_page = page.get(PAGE - 1).map(|last| (last.due_at, last.lane));
        if !issue(engine, page.into_iter().collect()).await {
            return;
        }
        watermark.position = last_of_full_page.unwrap_or((until, LaneId(i64::MAX)));
        if last_of_full_page.is_none() {
            return;
        }
    }
}
