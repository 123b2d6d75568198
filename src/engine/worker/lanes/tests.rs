use super::shares::{SMALL_LANE, SMALL_TENANT};
use super::window::LANE_SLOTS;
use super::*;

const NOW: Time = Time(1_000_000);
const NODE_SLOTS: usize = 8192;
const TENANT_SLOTS: usize = 4096;

fn wake(lanes: &mut Lanes, tenant: i64, lane: i64) {
    lanes.wake(WakeUp { due_at: NOW, lane: LaneId(lane), tenant: TenantId(tenant) }, NOW);
    lanes.set_limit(TenantId(tenant), TENANT_SLOTS);
}

/// Plays a store with an endless backlog for receivers that hang. Returns the slots taken.
fn hang_until(lanes: &mut Lanes, end: Time) -> usize {
    let (before, mut now) = (lanes.in_flight(), NOW);
    lanes.tenants.values_mut().for_each(|tenant| _ = tenant.ramp.room(tenant.used, NOW));
    while now <= end {
        lanes.end_sleeps(now);
        let wants = lanes.plan(ClaimKind::Common, now);
        if wants.is_empty() {
            let Some(next) = lanes.next_alarm() else { break };
            now = next;
        }
        for want in wants {
            lanes.claimed(want.lane, want.slots, Remainder::MoreFrom(want.from), now);
        }
    }
    lanes.in_flight() - before
}

fn hang(lanes: &mut Lanes) -> usize {
    hang_until(lanes, Time::MAX)
}

#[test]
fn a_tenants_slots_grow_at_a_bounded_pace() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    (0..50).for_each(|lane| wake(&mut lanes, 1, lane));
    let taken = hang_until(&mut lanes, Time(NOW.0 + 200));
    let paced = LANE_SLOTS + 200 * Ramp::SLOTS_PER_MILLISECOND;
    assert!((paced - 100..=paced + 100).contains(&taken), "{taken}");
}

#[test]
fn a_lane_is_capped_and_refills_as_its_slots_free_up() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    wake(&mut lanes, 1, 1);
    assert_eq!(hang(&mut lanes), LANE_SLOTS);
    lanes.freed(LaneId(1), 10);
    assert_eq!(hang(&mut lanes), 10);
}

#[test]
fn hanging_destinations_leave_room_for_the_tenants_other_ones() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    for lane in 0..=200 {
        wake(&mut lanes, 1, lane);
        assert!(hang(&mut lanes) >= SMALL_LANE, "lane {lane}");
    }
    assert!(lanes.in_flight() <= TENANT_SLOTS);
}

#[test]
fn hanging_tenants_leave_room_for_other_tenants() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    for tenant in 0..30 {
        (0..50).for_each(|lane| wake(&mut lanes, tenant, tenant * 100 + lane));
        assert!(hang(&mut lanes) >= SMALL_TENANT, "tenant {tenant}");
    }
    assert!(lanes.in_flight() <= NODE_SLOTS);
}

#[test]
fn a_tenant_does_not_queue_behind_anothers_many_lanes() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    (0..5000).for_each(|lane| wake(&mut lanes, 1, lane));
    wake(&mut lanes, 2, -1);
    assert_eq!(lanes.plan(ClaimKind::Common, NOW)[1].tenant, TenantId(2));
}

#[test]
fn a_light_tenant_has_a_claim_of_its_own_while_a_crowds_are_under_way() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    (0..5000).for_each(|lane| wake(&mut lanes, 1, lane));
    let kinds = Vec::from_iter(std::iter::from_fn(|| Some(lanes.next_claim(NOW)?.0)));
    assert_eq!(kinds, [ClaimKind::Common; COMMON_CLAIMS]);

    wake(&mut lanes, 2, -1);

    let (kind, wants) = lanes.next_claim(NOW).unwrap();
    assert_eq!((kind, wants.len(), wants[0].tenant), (ClaimKind::Express, 1, TenantId(2)));
}

#[test]
fn a_wake_up_during_a_claim_is_not_lost() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    wake(&mut lanes, 1, 1);
    assert_eq!(lanes.plan(ClaimKind::Common, NOW).len(), 1);
    wake(&mut lanes, 1, 1);
    assert_eq!(lanes.plan(ClaimKind::Common, NOW), []);
    for _ in 0..2 {
        assert!(!lanes.is_idle());
        lanes.claimed(LaneId(1), 0, Remainder::NothingBy(NOW), NOW);
        lanes.plan(ClaimKind::Common, NOW);
    }
    assert!(lanes.is_idle() && lanes.tenants.is_empty() && lanes.used == 0);
}

#[test]
fn a_claim_that_was_early_by_the_stores_clock_is_made_again() {
    let mut lanes = Lanes::new(NODE_SLOTS);
    wake(&mut lanes, 1, 1);
    let first = lanes.plan(ClaimKind::Common, NOW);
    lanes.claimed(LaneId(1), 0, Remainder::NothingBy(Time(NOW.0 - 3000)), NOW);
    assert_eq!(
        (lanes.plan(ClaimKind::Common, NOW), lanes.next_alarm()),
        (vec![], Some(Time(NOW.0 + 3000)))
    );
    lanes.end_sleeps(Time(NOW.0 + 3000));
    assert_eq!(lanes.plan(ClaimKind::Common, NOW), first);
}

#[test]
fn a_lane_with_no_slot_overflows_at_once_and_then_as_a_reminder() {
    let mut lanes = Lanes::new(4);
    let told = |lanes: &mut Lanes, now| {
        lanes.review();
        Vec::from_iter(lanes.overflow(now).iter().map(|wake_up| wake_up.lane.0))
    };
    wake(&mut lanes, 1, 1);
    assert!(told(&mut lanes, NOW).is_empty(), "it has room");
    hang(&mut lanes);
    assert_eq!(told(&mut lanes, NOW), [1]);
    wake(&mut lanes, 2, 2);
    let second_hand = WakeUp { due_at: NOW, lane: LaneId(3), tenant: TenantId(3) };
    assert!(lanes.wake_with_the_others(second_hand, NOW));
    assert!(!lanes.wake_with_the_others(second_hand, NOW));
    assert_eq!(told(&mut lanes, NOW), [2]);
    assert_eq!(told(&mut lanes, NOW + REMINDER).len(), 2);
}
