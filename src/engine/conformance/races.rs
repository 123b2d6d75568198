//! Writes that commit between two statements of a claim, which only PostgreSQL allows.

use super::*;
use crate::model::destination::{Destination, Kind, Receiver, Target};
use crate::model::flow::KeyRules;
use crate::store::StoredDestination;

on_postgres!(
    a_keys_first_job_in_a_new_line_is_not_overtaken,
    a_keys_first_job_in_a_new_lane_is_not_overtaken,
    a_first_job_with_no_key_in_a_new_lane_is_not_overtaken,
);

async fn a_keys_first_job_in_a_new_line_is_not_overtaken(f: &Fixture) {
    keeps_its_order(f, Some("k"), |spec| spec.flow = Some("f".into())).await;
}

async fn a_keys_first_job_in_a_new_lane_is_not_overtaken(f: &Fixture) {
    keeps_its_order(f, Some("k"), address_to_shop).await;
}

async fn a_first_job_with_no_key_in_a_new_lane_is_not_overtaken(f: &Fixture) {
    keeps_its_order(f, None, address_to_shop).await;
}

fn address_to_shop(spec: &mut Spec) {
    spec.url.clear();
    spec.to = Some(Box::new(Target { name: "shop".into(), ..Target::default() }));
}

/// Two jobs are stored during a claim. The second is in the line that the claim is reading.
async fn keeps_its_order(f: &Fixture, flow_key: Option<&str>, move_first: fn(&mut Spec)) {
    f.put_flow(Flow { keys: KeyRules { ordered: true, ..KeyRules::default() }, ..flow() }).await;
    let shop = Receiver { url: format!("{ORIGIN}/"), ..Receiver::default() };
    let kind = Kind::Receiver(Box::new(shop));
    let destination =
        Destination { name: "shop".into(), revision: 1, created_at: Time::EPOCH, kind };
    let stored = StoredDestination { tenant: f.tenant.id, destination };
    f.query(|db| async move { db.save_destination(&stored).await }).await;
    let mut second = f.draft(NOW);
    second.spec.flow_key = flow_key.map(str::to_owned);
    let mut first = second.clone();
    move_first(&mut first.spec);
    // Its end leaves a cue, by which the claim comes to that line.
    f.create(second.clone()).await;
    f.answer(&f.claim(1).await, 200).await;
    f.tick().await;

    let (mut started, jobs) = claim_around(f, f.create_many([first, second])).await;
    started.extend(f.claim(1).await);

    assert_eq!(ids(&started), jobs[..1]);
}

/// Holds a claim up at its read of the leases, which lies between those of cues and of lines.
async fn claim_around<T>(f: &Fixture, write: impl Future<Output = T>) -> (Vec<Job>, T) {
    let want = Want { lane: LaneId::of_flow(f.tenant.id, "f"), ..f.want(1) };
    let gated = f.engine.claim(vec![want], LEASE).await.unwrap().gated;
    let claim_and_write = f.while_locked("leases", async {
        let engine = f.engine.clone();
        let claim = tokio::spawn(async move { engine.claim_gated(gated, LEASE).await });
        let waiters = "pg_locks WHERE relation = 'leases'::regclass AND NOT granted";
        while f.rows_in(waiters).await == 0 {}
        (claim, write.await)
    });
    let (claim, written) = claim_and_write.await;
    (claim.await.unwrap().unwrap().remove(0).jobs, written)
}
