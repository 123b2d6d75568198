//! An ordered flow keeps the order of commits.

use super::*;

in_both_modes!(
    beside_postgres:
    jobs_arrive_in_the_order_of_their_commits_however_they_come_to_their_flow,
    a_line_keeps_its_order_while_its_destination_is_missing,
);

async fn jobs_arrive_in_the_order_of_their_commits_however_they_come_to_their_flow(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let (tenant, receiver) = (&scene.tenant, &scene.receiver);
    tenant
        .put("/v1/flows/o", json!({ "ordered": true, "origin": receiver.origin() }))
        .await
        .expect(201);
    tenant
        .put("/v1/destinations/d", json!({ "url": receiver.url("/"), "flow": "o" }))
        .await
        .expect(201);
    let url = receiver.url("/");
    let ways = [json!({ "url": url, "flow": "o" }), json!({ "to": "d" }), json!({ "url": url })];
    let job = |line: &str, number: usize| {
        let mut job = ways[number % ways.len()].clone();
        job["json"] = json!([line, number]);
        match line {
            "keyless" => {}
            "delayed" => {
                job["flow_key"] = line.into();
                job["delay"] = "1s".into();
            }
            _ => {
                job["flow_key"] = line.into();
                job["key"] = format!("key-{number}").into();
            }
        }
        format!("SELECT duehook_outbox.job('{job}');")
    };
    let lines = ["keyless", "delayed", "keyed"];
    let both = |number| lines.map(|line| job(line, number) + &job(line, number + 1)).concat();
    // The last to commit is the first to call.
    let slow = connect(&shop.url).await.unwrap();
    slow.batch_execute(&format!("BEGIN; {}", both(28))).await.unwrap();
    for number in (0..14).step_by(2) {
        shop.sql(&both(number)).await;
    }
    let _relay = shop.relay(scene.node(), tenant);
    for number in (14..28).step_by(2) {
        shop.sql(&both(number)).await;
    }
    slow.batch_execute("COMMIT").await.unwrap();

    let arrived = payloads(&receiver.received(90).await);
    for line in lines {
        let own = arrived.iter().filter(|payload| payload[0] == line);
        assert_eq!(
            Vec::from_iter(own.map(|payload| payload[1].clone())),
            Vec::from_iter(0..30),
            "{line}"
        );
    }
}

async fn a_line_keeps_its_order_while_its_destination_is_missing(mode: Mode) {
    let (scene, shop) = tokio::join!(Scene::shared(mode), Shop::new());
    let (tenant, receiver) = (&scene.tenant, &scene.receiver);
    let _relay = shop.relay(scene.node(), tenant);
    // They are more than a round sends of one line.
    shop.sql(
        "SELECT duehook_outbox.job(json_build_object('to', 'd', 'flow_key', 'k', 'json', n))
         FROM generate_series(0, 109) AS n",
    )
    .await;
    shop.left_with(110).await;

    tenant.put("/v1/flows/o", json!({ "ordered": true })).await.expect(201);
    tenant
        .put("/v1/destinations/d", json!({ "url": receiver.url("/"), "flow": "o" }))
        .await
        .expect(201);
    shop.job(json!({ "to": "d", "flow_key": "k", "json": 110 })).await;
    let received = receiver.received_within(BACKLOG_PATIENCE, 111).await;
    assert_eq!(payloads(&received), Vec::from_iter(0..111));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn an_ordered_delay_counts_on_a_test_clock_that_has_been_moved() {
    let (installation, shop) = tokio::join!(Installation::new(Mode::Embedded), Shop::new());
    let mut node = installation.spawn(&["dev"]);
    node.listening().await;
    let (tenant, receiver) = tokio::join!(node.new_tenant(), Receiver::start());
    let advance =
        async |span| tenant.post("/v1/dev/clock", json!({ "advance": span })).await.expect(200);
    tenant.put("/v1/flows/o", json!({ "ordered": true })).await.expect(201);
    advance("20d").await;

    let _relay = shop.relay(&node, &tenant);
    shop.job(json!({ "url": receiver.url("/"), "flow": "o", "delay": "30m" })).await;
    shop.left_with(0).await;
    advance("25m").await;
    assert_eq!(receiver.requests().len(), 0);
    advance("5m").await;
    receiver.received(1).await;
}
