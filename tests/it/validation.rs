//! A bad job is refused with a 422 that points at the field.

use crate::support::*;

in_both_modes!(
    a_bad_field_is_blamed,
    a_reserved_or_broken_header_is_refused,
    nul_is_refused_everywhere
);

async fn a_bad_field_is_blamed(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let job = json!({ "url": receiver.url("/"), "delay": "1h" });
    let tags = |count| Value::from_iter((0..count).map(|n| format!("tag-{n}")));
    for (pointer, fields) in [
        ("/url", json!({ "url": null })),
        ("/url", json!({ "url": 42 })),
        ("/method", json!({ "method": "CONNECT" })),
        ("/method", json!({ "method": "PO ST" })),
        ("/body_base64", json!({ "body_base64": "not base64!" })),
        ("/body", json!({ "body": {} })),
        ("/timeout", json!({ "timeout": 0 })),
        ("/timeout", json!({ "timeout": "2h1s" })),
        ("/retry/max_attempts", json!({ "retry": { "max_attempts": 0 } })),
        ("/retry/max_attempts", json!({ "retry": { "max_attempts": 101 } })),
        ("/retry/multiplier", json!({ "retry": { "multiplier": 0.5 } })),
        ("/retry/initial_delay", json!({ "retry": { "initial_delay": "-1s" } })),
        ("/retry/maxAttempts", json!({ "retry": { "maxAttempts": 1 } })),
        ("/max_lateness", json!({ "max_lateness": "1 year" })),
        ("/on_failure", json!({ "on_failure": "nowhere" })),
        ("/tags", json!({ "tags": tags(17) })),
        ("/tags/1", json!({ "tags": ["a", ""] })),
        ("/flow", json!({ "flow": "unknown" })),
        ("/key", json!({ "key": "" })),
        ("/key", json!({ "key": "é".repeat(129) })),
        ("/jwt", json!({ "jwt": "yes" })),
    ] {
        tenant.post("/v1/jobs", job.with(fields)).await.invalid(pointer);
    }
    let with_userinfo = receiver.url("/").replace("://", "://ann:secret@");
    for clash in [
        json!({ "json": {}, "body": "" }),
        json!({ "body": "", "body_base64": "" }),
        json!({ "jwt": true, "headers": { "AUTHORIZATION": "Bearer x" } }),
        json!({ "jwt": true, "url": with_userinfo }),
        json!({ "url": with_userinfo, "headers": { "Authorization": "Bearer x" } }),
    ] {
        tenant.post("/v1/jobs", job.with(clash)).await.problem(422);
    }
    assert!(tenant.list("/v1/jobs").await.is_empty());

    let utmost = json!({ "timeout": "5m", "retry": { "max_attempts": 100 }, "tags": tags(16) });
    tenant.create(job.with(utmost)).await;
}

async fn a_reserved_or_broken_header_is_refused(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let create =
        |headers| tenant.post("/v1/jobs", json!({ "url": receiver.url("/"), "headers": headers }));
    for (name, value) in [
        ("Webhook-ID", "1"),
        ("webhook-signature", "1"),
        ("DueHook-Attempt", "1"),
        ("HOST", "shop"),
        ("Content-Length", "1"),
        ("Transfer-Encoding", "chunked"),
        ("Connection", "close"),
        ("X-Note", "one\r\nX-Other: two"),
        ("X-Note", "one\ntwo"),
        ("X-Note", "one\0two"),
        ("X Note", "1"),
        ("", "1"),
    ] {
        create(json!({ name: value })).await.invalid(&format!("/headers/{name}"));
    }
    create(json!({ "X-Note": "1", "x-note": "2" })).await.problem(422);
    create(json!({ "X-Note": "x".repeat(17_000) })).await.problem(422);
    create(Value::from_iter((0..65).map(|n| (format!("x-{n}"), "1")))).await.problem(422);
}

/// PostgreSQL cannot store a NUL in text, and SQLite can: neither may be asked to.
async fn nul_is_refused_everywhere(mode: Mode) {
    let scene @ Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let job = json!({ "url": receiver.url("/"), "delay": "1h" });
    let schedule = json!({ "url": receiver.url("/"), "every": "1h" });
    let calls = [
        tenant.post("/v1/jobs", job.with(json!({ "tags": ["a\0"] }))),
        tenant.post("/v1/jobs", job.with(json!({ "key": "a\0" }))),
        tenant.post("/v1/jobs", job.with(json!({ "flow": "a\0" }))),
        tenant.put("/v1/expiries/a%00", &job),
        tenant.get("/v1/expiries/a%00"),
        tenant.put("/v1/schedules/a%00", &schedule),
        tenant.get("/v1/schedules/a%00"),
        tenant.get("/v1/schedules?cursor=a%00"),
        tenant.put("/v1/flows/a%00", json!({})),
        tenant.delete("/v1/flows/a%00"),
        tenant.get("/v1/flows?cursor=a%00"),
        tenant.get("/v1/jobs?tag=a%00"),
        tenant.get("/v1/jobs?key=a%00"),
        tenant.get("/v1/jobs?flow=a%00"),
        tenant.get("/v1/jobs?schedule=a%00"),
        tenant.post("/v1/jobs/cancel", json!({ "tag": "a\0" })),
        tenant.post("/v1/api-keys", json!({ "scope": "read", "name": "a\0" })),
        scene.admin().post("/v1/admin/tenants", json!({ "name": "a\0" })),
    ];
    for call in calls {
        call.await.problem(422);
    }
}

/// The node has only the `api` role, so none of these hosts can be called.
#[tokio::test]
async fn urls_are_checked_and_normalised_without_a_look_up() {
    const SHOP: &str = "https://shop.invalid/";
    let installation = Installation::new(Mode::Embedded).await.with("DUEHOOK_ROLES", "api");
    let Scene { tenant, .. } = &Scene::alone(&installation).await;
    let create = |url: &str| tenant.post("/v1/jobs", json!({ "url": url, "delay": "1h" }));
    let of_length = |length: usize| SHOP.to_owned() + &"a".repeat(length - SHOP.len());

    for url in [
        "",
        "shop.invalid/hook",
        "ftp://shop.invalid/",
        "https://",
        "https://sh\"op.invalid/",
        "https://shop.invalid:65536/",
        &of_length(8193),
        &of_length(70_000),
    ] {
        create(url).await.invalid("/url");
    }
    for (url, normal) in [
        ("https://bücher.invalid/é", "https://xn--bcher-kva.invalid/%C3%A9"),
        ("HTTPS://Shop.Invalid:443", SHOP),
        (&of_length(8192), &of_length(8192)),
    ] {
        assert_eq!(create(url).await.expect(201)["url"], normal);
    }
}
