//! How many more slots a lane or a tenant may take.

use std::time::Duration;

use super::window::{LANE_SLOTS, Window};
use crate::model::time::Time;

/// The last quarter of a tenant's slots is kept for lanes that hold fewer than this, and the last
/// quarter of the node's for tenants that hold fewer than that. So those who hang never take all.
pub const SMALL_LANE: usize = 4;
pub const SMALL_TENANT: usize = 64;
/// A flow's concurrency is a wish for so many at once, so it leaves only this many to small lanes.
const RESERVE_BESIDE_A_FLOW: usize = 64;
/// A limit under this is a wish for so many at once, and is not split up.
const SMALLEST_SPLIT_LIMIT: usize = 256;

/// For a tenant that has `held`, on a node where `used` of `capacity` are taken.
pub fn of_node(capacity: usize, used: usize, held: usize) -> usize {
    room(capacity, capacity / 4, used, SMALL_TENANT.saturating_sub(held))
}

/// For a lane that has `held`, of a tenant that has `used` of its `limit`.
pub fn of_tenant(limit: usize, used: usize, held: usize, window: &Window) -> usize {
    let reserve = if window.is_fixed_by_flow { RESERVE_BESIDE_A_FLOW } else { limit / 4 };
    let room = room(limit, reserve, used, SMALL_LANE.saturating_sub(held));
    room.min(window.size().saturating_sub(held))
}

/// The asker may have `entitled` slots even out of the `reserve`.
fn room(limit: usize, reserve: usize, used: usize, entitled: usize) -> usize {
    let reserve = if limit < SMALLEST_SPLIT_LIMIT { 0 } else { reserve };
    let open_to_all = (limit - reserve).saturating_sub(used);
    open_to_all.max(entitled).min(limit.saturating_sub(used))
}

/// Lets a tenant's slots grow only so fast. Each new one is a new connection, and thousands at once
/// would keep the processor from everyone else's jobs.
pub struct Ramp {
    ceiling: usize,
    moved_at: Time,
}

impl Ramp {
    pub const STEP: Duration = Duration::from_millis(8);
    pub const SLOTS_PER_MILLISECOND: usize = 8;

    pub fn new(now: Time) -> Self {
        Self { ceiling: LANE_SLOTS, moved_at: now }
    }

    /// The ceiling drifts, up or down, towards one lane's worth above what is `used`.
    pub fn room(&mut self, used: usize, now: Time) -> usize {
        let drift = now.since(self.moved_at).as_millis() as usize * Self::SLOTS_PER_MILLISECOND;
        let (lowest, highest) = (self.ceiling.saturating_sub(drift), self.ceiling + drift);
        (self.ceiling, self.moved_at) = ((used + LANE_SLOTS).clamp(lowest, highest), now);
        self.ceiling.saturating_sub(used)
    }
}
