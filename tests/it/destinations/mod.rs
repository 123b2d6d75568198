//! Destinations: named receivers that are read at each attempt, and groups of them.

mod credentials;

use crate::support::*;

in_both_modes!(
    a_destination_gives_defaults_and_a_job_overrides_them,
    one_put_mends_waiting_and_dead_jobs_on_every_node,
    bad_destinations_and_paths_are_refused_by_name,
    secrets_are_hidden_and_stay_with_their_origin,
    a_secret_in_a_query_is_sent_and_never_shown,
    the_url_of_an_alert_is_hidden_in_its_job,
    a_destination_has_a_signing_secret_of_its_own,
    a_signing_secret_stays_until_it_is_removed_by_name,
    an_outsider_learns_nothing_of_the_tenants_own,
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

async fn a_secret_in_a_query_is_sent_and_never_shown(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let url = receiver.url("/?code=tiger&v=2");
    let notice = receiver.url("/notice?sig=tiger");
    let shown = tenant.put(SHOP, json!({ "url": url, "on_success": notice })).await.expect(201);
    assert_eq!(shown.text("url"), receiver.url("/?code=REDACTED&v=2"));
    tenant.put(SHOP, &shown).await.expect(200);
    let schedule = json!({ "to": "shop", "path": "/a?api_key=tiger", "cron": "0 0 29 2 *" });
    let schedule = tenant.put("/v1/schedules/a", schedule).await.expect(201);
    tenant.put("/v1/schedules/a", &schedule).await.expect(200);

    let run = tenant.trigger("/v1/schedules/a/run").await.expect(201);

    assert_eq!(receiver.first_for(run.id()).await.target, "/a?code=tiger&v=2&api_key=tiger");
    let notice = receiver.received(2).await.remove(1);
    assert_eq!(notice.target, "/notice?sig=tiger");
    let own = tenant.create(json!({ "url": url, "delay": "1h" })).await;
    let views = json!([shown, schedule, run, own, notice.json(), tenant.list("/v1/jobs").await]);
    assert!(!views.to_string().contains("tiger"), "{views}");
    tenant.post("/v1/jobs", json!({ "url": own["url"] })).await.invalid("/url");
    tenant.post("/v1/jobs", json!({ "to": "shop", "path": run["path"] })).await.invalid("/path");
}

async fn the_url_of_an_alert_is_hidden_in_its_job(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let chat = Receiver::start().await;
    let alerts = json!({ "url": chat.url("/services/tiger"), "format": "slack" });
    tenant.put("/v1/alerts", alerts).await.expect(200);
    let gone = receiver.answering("/", [Answer::status(410)]);
    tenant.put("/v1/schedules/a", json!({ "url": gone, "cron": "0 0 29 2 *" })).await.expect(201);

    tenant.trigger("/v1/schedules/a/run").await.expect(201);

    let alert = chat.received(1).await.remove(0);
    assert_eq!(alert.target, "/services/tiger");
    assert_eq!(tenant.job(alert.job()).await.text("url"), chat.url("/REDACTED"));
    assert!(!tenant.with_scope("read").await.get("/v1/jobs").await.text.contains("tiger"));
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

async fn a_signing_secret_stays_until_it_is_removed_by_name(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let moved = Receiver::start().await;
    let plain = json!({ "url": moved.url("/") });
    let own = json!({ "url": receiver.url("/"), "signing_secret": true });
    let secret = tenant.put(SHOP, own).await.expect(201).text("signing_secret").to_owned();
    let deliver = async || moved.first_for(tenant.create(json!({ "to": "shop" })).await.id()).await;

    for silent in [plain.clone(), plain.with(json!({ "signing_secret": null }))] {
        assert_eq!(tenant.put(SHOP, silent).await.expect(200)["signing_secret"], secret);
    }
    assert!(deliver().await.is_signed_with(&secret));
    tenant.put("/v1/destinations/other", &plain).await.expect(201);
    tenant.put(SHOP, json!({ "members": ["other"] })).await.invalid("/signing_secret");

    let removed = tenant.put(SHOP, plain.with(json!({ "signing_secret": false }))).await;
    assert!(removed.expect(200)["signing_secret"].is_null());
    assert!(deliver().await.is_signed_with(&tenant.signing_secret));
}

async fn an_outsider_learns_nothing_of_the_tenants_own(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    tenant.put("/v1/destinations/shop", json!({ "url": receiver.url("/") })).await.expect(201);
    let yearly = json!({ "to": "shop", "cron": "0 0 29 2 *" });
    tenant.put("/v1/schedules/ann:report", yearly).await.expect(201);

    for is_outsider in [false, true] {
        let shop = json!({ "url": receiver.url("/"), "signing_secret": is_outsider });
        tenant.put(SHOP, shop).await.expect(200);
        let job = json!({ "to": "shop", "key": format!("user-ann-{is_outsider}") });
        let job = tenant.post("/v1/jobs", job).header("traceparent", trace).await.expect(201);
        let run = tenant.trigger("/v1/schedules/ann:report/run").await.expect(201);

        let request = receiver.first_for(job.id()).await;
        assert_eq!(request.header("duehook-key").is_none(), is_outsider);
        assert_eq!(request.header("traceparent").is_none(), is_outsider);
        let run = receiver.first_for(run.id()).await;
        assert_eq!(run.header("duehook-schedule"), (!is_outsider).then_some("ann%3Areport"));
    }
}

async fn a_client_certificate_and_a_root_serve_one_destination_alone(mode: Mode) {
    let Scene { tenant, .. } = &Scene::shared(mode).await;
    let authority = Authority::generate();
    let bank = Receiver::with_mutual_tls(&authority.certify("127.0.0.1"), &authority).await;
    let with_certificate_from = |issuer: &Authority| {
        let Identity { certificate, key } = issuer.certify("shop.invalid");
        let key = format!("\u{feff}{key}");
        json!({ "client_certificate": { "certificate": certificate, "key": key } })
    };
    let plain = json!({ "url": bank.url("/"), "retry": { "max_attempts": 1 } });
    let trusting = plain.with(json!({ "ca": format!("\u{feff}{}", authority.pem()) }));

    for (state, destination) in [
        ("delivered", trusting.with(with_certificate_from(&authority))),
        ("dead", trusting.clone()),
        ("dead", trusting.with(with_certificate_from(&Authority::generate()))),
        ("dead", plain.with(with_certificate_from(&authority))),
    ] {
        let destination = destination.with(json!({ "drop_credentials": ["client_certificate"] }));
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
    assert!(tenant.list("/v1/jobs").await.is_empty(), "its copies go too");
}
