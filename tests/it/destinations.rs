//! Destinations: named receivers that are read at each attempt, and groups of them.

use crate::support::*;

in_both_modes!(
    a_destination_gives_defaults_and_a_job_overrides_them,
    one_put_mends_waiting_and_dead_jobs_on_every_node,
    bad_destinations_and_paths_are_refused_by_name,
    secrets_are_hidden_and_stay_with_their_origin,
    a_destination_has_a_signing_secret_of_its_own,
    a_client_certificate_and_a_root_serve_one_destination_alone,
    a_group_is_one_job_until_it_falls_due,
);

const SHOP: &str = "/v1/destinations/shop";

async fn a_destination_gives_defaults_and_a_job_overrides_them(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let headers = json!({ "x-tier": "gold", "x-team": "a" });
    let shop = json!({ "url": receiver.url("/hooks"), "headers": headers, "timeout": "7s" });
    let stored = tenant.put(SHOP, shop).await.expect(201);
    tenant.put(&format!("{SHOP}?dry_run=true"), &stored).await.expect(204);
    assert_eq!(tenant.put(SHOP, &stored).await.expect(200), stored);

    let job = json!({ "to": "shop", "path": "/timeout?v=2", "headers": { "X-Team": "b" } });
    let job = tenant.create(job).await;

    let request = receiver.first_for(job.id()).await;
    assert_eq!(request.target, "/hooks/timeout?v=2");
    assert_eq!((request.header("x-team"), request.header("x-tier")), (Some("b"), Some("gold")));
    assert_eq!((job.text("url"), job.text("timeout")), (&*receiver.url(&request.target), "7s"));
    tenant.create(json!({ "url": receiver.url("/hooks") })).await;
    assert_eq!(tenant.list("/v1/jobs?to=shop").await.len(), 1);
}

async fn one_put_mends_waiting_and_dead_jobs_on_every_node(mode: Mode) {
    let Scene { tenant, peer, receiver, .. } = &Scene::shared(mode).await;
    let gone = receiver.answering("/old", [Answer::status(410)]);
    tenant.put(SHOP, json!({ "url": gone })).await.expect(201);
    for via in [tenant, peer] {
        via.create_all(vec![json!({ "to": "shop" }); 10]).await;
    }
    tenant.jobs_in("dead", 20).await;
    let waiting = tenant.create(json!({ "to": "shop", "delay": "1h" })).await;
    assert_eq!(tenant.delete(SHOP).await.problem(409)["code"], "destination_in_use");

    let moved = Receiver::start().await;
    tenant.put(SHOP, json!({ "url": moved.url("/new") })).await.expect(200);
    peer.post("/v1/jobs/replay", json!({ "to": "shop" })).await.expect(200);
    peer.patch(&format!("/v1/jobs/{}", waiting.id()), json!({ "delay": 0 })).await.expect(200);

    tenant.jobs_in("delivered", 21).await;
    assert_eq!((receiver.requests().len(), moved.requests().len()), (20, 21));
    tenant.delete(SHOP).await.expect(204);
}

async fn bad_destinations_and_paths_are_refused_by_name(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let shop = json!({ "url": receiver.url("/hooks/") });
    for (field, bad, pointer) in [
        ("ca", json!("not PEM"), "/ca"),
        ("signing_secret", json!("hunter2"), "/signing_secret"),
        ("members", json!(["other"]), "/members"),
        ("timeout", json!("3h"), "/timeout"),
    ] {
        tenant.put(SHOP, shop.with(json!({ field: bad }))).await.invalid(pointer);
    }
    let refused = tenant.post("/v1/jobs", json!({ "to": "shop" })).await;
    assert_eq!(refused.problem(422)["code"], "unknown_destination");

    tenant.put(SHOP, &shop).await.expect(201);
    for path in ["/../admin", "/a/%2e%2E/../admin", "/..\\admin", "/.\t./admin"] {
        tenant.post("/v1/jobs", json!({ "to": "shop", "path": path })).await.invalid("/path");
    }
    tenant.post("/v1/jobs", shop.with(json!({ "to": "shop" }))).await.problem(422);
    assert!(tenant.list("/v1/jobs").await.is_empty());
}

async fn secrets_are_hidden_and_stay_with_their_origin(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let writer = tenant.with_scope("write").await;
    let shop = json!({ "url": receiver.url("/"), "headers": { "authorization": "Bearer tiger" } });
    tenant.put(SHOP, shop).await.expect(201);

    let shown = writer.get(SHOP).await.expect(200);
    assert!(!shown.to_string().contains("tiger"), "{shown}");
    assert!(!writer.get("/v1/destinations").await.text.contains("tiger"));
    let elsewhere = shown.with(json!({ "url": Receiver::start().await.url("/") }));
    writer.put(SHOP, elsewhere).await.problem(422);
    writer.put(SHOP, shown.with(json!({ "url": receiver.url("/v2") }))).await.expect(200);

    let job = tenant.create(json!({ "to": "shop" })).await;
    assert!(!job.to_string().contains("tiger"), "{job}");
    assert_eq!(receiver.first_for(job.id()).await.header("authorization"), Some("Bearer tiger"));
}

async fn a_destination_has_a_signing_secret_of_its_own(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let shop = json!({ "url": receiver.url("/"), "signing_secret": true });
    let old = tenant.put(SHOP, shop).await.expect(201).text("signing_secret").to_owned();
    assert!(!tenant.with_scope("write").await.get(SHOP).await.text.contains(&old));

    let rotate = format!("{SHOP}/signing-secret/rotate");
    let new = tenant.post(&rotate, json!({ "overlap": "1h" })).await.expect(200);

    let request = receiver.first_for(tenant.create(json!({ "to": "shop" })).await.id()).await;
    assert!(request.is_signed_with(&old) && request.is_signed_with(new.text("signing_secret")));
    assert!(!request.is_signed_with(&tenant.signing_secret));
}

async fn a_client_certificate_and_a_root_serve_one_destination_alone(mode: Mode) {
    let Scene { tenant, .. } = &Scene::shared(mode).await;
    let authority = Authority::generate();
    let bank = Receiver::with_mutual_tls(&authority.certify("127.0.0.1"), &authority).await;
    let with_certificate_from = |issuer: &Authority| {
        let Identity { certificate, key } = issuer.certify("shop.invalid");
        json!({ "client_certificate": { "certificate": certificate, "key": key } })
    };
    let plain = json!({ "url": bank.url("/"), "retry": { "max_attempts": 1 } });
    let trusting = plain.with(json!({ "ca": authority.pem() }));

    for (state, destination) in [
        ("delivered", trusting.with(with_certificate_from(&authority))),
        ("dead", trusting.clone()),
        ("dead", trusting.with(with_certificate_from(&Authority::generate()))),
        ("dead", plain.with(with_certificate_from(&authority))),
    ] {
        let stored = tenant.put(SHOP, destination).await;
        assert!(stored.status < 300 && !stored.text.contains("PRIVATE KEY"), "{stored:?}");
        tenant.job_in(state, tenant.create(json!({ "to": "shop" })).await.id()).await;
    }
    tenant.job_in("dead", tenant.create(plain).await.id()).await;
    assert_eq!(bank.requests().len(), 1);
}

async fn a_group_is_one_job_until_it_falls_due(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let put = async |name: &str, body| tenant.put(&format!("/v1/destinations/{name}"), body).await;
    receiver.answering("/c/paid", [Answer::status(410)]);
    for name in ["a", "b", "c"] {
        put(name, json!({ "url": receiver.url(&format!("/{name}")) })).await.expect(201);
    }
    put("all", json!({ "members": ["a", "b"] })).await.expect(201);
    put("nobody", json!({ "members": [] })).await.invalid("/members");
    put("nested", json!({ "members": ["all"] })).await.problem(422);
    tenant.delete("/v1/destinations/a").await.problem(409);
    let job = json!({ "to": "all", "path": "/paid", "delay": "1h", "json": [42] });
    let parent = tenant.create(job).await;
    assert_eq!(tenant.list("/v1/jobs").await.len(), 1);

    put("all", json!({ "members": ["a", "c"] })).await.expect(200);
    tenant.patch(&format!("/v1/jobs/{}", parent.id()), json!({ "delay": 0 })).await.expect(200);

    tenant.jobs_in("delivered", 2).await;
    assert_eq!(tenant.jobs_in("dead", 1).await[0]["to"], "c");
    let children = tenant.list(&format!("/v1/jobs?parent={}", parent.id())).await;
    assert_eq!((children.len(), receiver.requests().len()), (2, 2));
    for child in &children {
        let request = receiver.first_for(child.id()).await;
        assert_eq!((&request.target[1..2], request.json()), (child.text("to"), json!([42])));
    }
    tenant.post("/v1/jobs/purge", json!({ "ids": [parent.id()] })).await.expect(200);
    assert!(tenant.job(children[0].id()).await["parent"].is_null());
}
