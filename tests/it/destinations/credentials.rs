//! How a destination signs in to its receiver, and how often it fetches a token. `tests/interop`
//! holds what is sent to other people's servers and libraries.

use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rcgen::{KeyPair, PKCS_RSA_SHA256};

use crate::support::*;

in_both_modes!(
    a_receiver_that_refuses_every_token_causes_few_fetches,
    a_stale_token_is_replaced_after_a_403,
    a_token_server_that_asks_for_a_pause_gets_it,
    a_credential_is_sent_without_the_line_break_of_its_file,
    each_way_to_sign_in_is_used_and_its_keys_stay_hidden_with_their_origin,
    a_wrong_or_half_given_credential_is_refused_by_name,
    a_gateway_gets_a_fixed_audience,
    a_credential_that_is_left_out_goes_only_by_name,
);

const SHOP: &str = "/v1/destinations/shop";

/// Gives the tokens `t1`, `t2` and so on.
async fn token_server(expires_in: u32) -> Receiver {
    let server = Receiver::start().await;
    let mut issued = 0;
    server.scripted("/token", move |_| {
        issued += 1;
        let token = format!("t{issued}");
        let answer = json!({ "access_token": token, "id_token": token, "expires_in": expires_in });
        Answer::status(200).body(answer.to_string())
    });
    server
}

fn shop(url: &str, server: &Receiver) -> Value {
    let oauth2 =
        json!({ "token_url": server.url("/token"), "client_id": "a", "client_secret": "b" });
    json!({ "url": url, "oauth2": oauth2, "retry": { "max_attempts": 1 } })
}

/// One after another, so that no two share a fetch by waiting for it.
async fn send_until(state: &str, tenant: &Tenant, count: usize) -> Value {
    let mut last = Value::Null;
    for _ in 0..count {
        last = tenant.job_in(state, tenant.create(json!({ "to": "shop" })).await.id()).await;
    }
    last
}

async fn a_receiver_that_refuses_every_token_causes_few_fetches(mode: Mode) {
    let Scene { tenant, receiver, nodes, .. } = &Scene::shared(mode).await;
    let server = token_server(3600).await;
    let url = receiver.answering("/", [Answer::status(401)]);
    tenant.put(SHOP, shop(&url, &server)).await.expect(201);
    let started = Instant::now();

    send_until("dead", tenant, 20).await;

    let doublings = (started.elapsed().as_secs() + 1).ilog2() as usize;
    let fetches = server.requests().len();
    assert!((2..=nodes.len() * (2 + doublings)).contains(&fetches), "{fetches}");
}

async fn a_stale_token_is_replaced_after_a_403(mode: Mode) {
    let Scene { tenant, receiver, nodes, .. } = &Scene::shared(mode).await;
    let server = token_server(0).await;
    let url = receiver.scripted("/", |request| {
        Answer::status(if request.header("authorization") == Some("Bearer t1") { 403 } else { 200 })
    });
    tenant.put(SHOP, shop(&url, &server)).await.expect(201);

    assert_eq!(send_until("dead", tenant, 1).await["last_status"], 403);
    send_until("delivered", tenant, 6).await;

    assert!(server.requests().len() <= 1 + nodes.len());
}

async fn a_token_server_that_asks_for_a_pause_gets_it(mode: Mode) {
    let Scene { tenant, receiver, nodes, .. } = &Scene::shared(mode).await;
    let server = Receiver::start().await;
    server.answering("/token", [Answer::status(429).header("retry-after", 600)]);
    tenant.put(SHOP, shop(&receiver.url("/"), &server)).await.expect(201);

    let dead = send_until("dead", tenant, 6).await;

    assert_eq!(dead["last_error"], "no OAuth token: its server answered 429");
    assert!(server.requests().len() <= nodes.len() && receiver.requests().is_empty());
}

async fn a_credential_is_sent_without_the_line_break_of_its_file(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let server = token_server(3600).await;
    let mut shop = shop(&receiver.url("/"), &server);
    shop["oauth2"]["client_secret"] = json!("one\ntwo");
    tenant.put(SHOP, &shop).await.invalid("/oauth2/client_secret");
    let pasted = json!({
        "client_id": "\u{feff}a\r\n", "client_secret": "abc\n", "scope": "x y\n", "client_auth": "post",
    });
    shop["oauth2"] = shop["oauth2"].with(pasted);
    tenant.put(SHOP, shop).await.expect(201);

    send_until("delivered", tenant, 1).await;

    let form = "grant_type=client_credentials&scope=x+y&client_id=a&client_secret=abc";
    assert_eq!(server.requests()[0].body, form);
}

/// A valid value for each of a destination's fields that hold a key.
fn credentials(server: &Receiver) -> Value {
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account = json!({
        "type": "service_account", "client_email": "hooks@shop.invalid",
        "private_key": key, "token_uri": server.url("/token"),
    });
    json!({
        "aws_sigv4": {
            "region": "eu-west-1", "service": "lambda", "access_key_id": "ASIAMADEUP",
            "secret_access_key": "tiger\n", "session_token": "tiger",
        },
        "google_id_token": { "service_account": account },
        "oauth2": { "token_url": server.url("/token"), "client_id": "a", "private_key": key },
    })
}

async fn each_way_to_sign_in_is_used_and_its_keys_stay_hidden_with_their_origin(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let server = token_server(3600).await;
    let credentials = credentials(&server);
    let authorization = async |job: Value| {
        let request = receiver.first_for(tenant.create(job).await.id()).await;
        request.header("authorization").unwrap().to_owned()
    };

    for (field, key, sent) in [
        ("aws_sigv4", "secret_access_key", "AWS4-HMAC-SHA256 Credential=ASIAMADEUP/"),
        ("google_id_token", "service_account", "Bearer t1"),
        ("oauth2", "private_key", "Bearer t2"),
    ] {
        let path = format!("/v1/destinations/{field}");
        let given = json!({ "url": receiver.url("/"), field: credentials[field] });
        let shown = tenant.put(&path, given).await.expect(201);
        tenant.put(&format!("{path}?dry_run=true"), &shown).await.expect(204);
        let elsewhere = shown.with(json!({ "url": server.url("/") }));
        tenant.put(&path, elsewhere).await.invalid(&format!("/{field}/{key}"));
        tenant.put(&path, &shown).await.expect(200);

        assert!(authorization(json!({ "to": field })).await.starts_with(sent), "{field}");
        let own = json!({ "to": field, "headers": { "authorization": "Bearer own" } });
        assert_eq!(authorization(own).await, "Bearer own");
        let views = [tenant.get(&path).await.text, tenant.get("/v1/audit").await.text].concat();
        assert!(!views.contains("tiger") && !views.contains("PRIVATE KEY"), "{views}");
    }
}

async fn a_credential_that_is_left_out_goes_only_by_name(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let (credentials, other) = (credentials(receiver), Receiver::start().await);
    let plain = json!({ "url": receiver.url("/") });
    tenant.put("/v1/destinations/member", &plain).await.expect(201);
    tenant.put(SHOP, &plain).await.expect(201);

    for (field, value) in [
        ("aws_sigv4", credentials["aws_sigv4"].clone()),
        ("google_id_token", credentials["google_id_token"].clone()),
        ("oauth2", credentials["oauth2"].clone()),
        ("headers", json!({ "x-api-key": "tiger" })),
        ("url", json!(receiver.url("/?code=tiger"))),
        ("on_failure", json!(receiver.url("/?code=tiger"))),
    ] {
        let shown = tenant.put(SHOP, plain.with(json!({ field: value }))).await.expect(200);
        for silent in [
            plain.clone(),
            plain.with(json!({ "drop_credentials": ["client_certificate"] })),
            json!({ "url": other.url("/") }),
            json!({ "members": ["member"] }),
        ] {
            assert!(tenant.put(SHOP, silent).await.invalid("/drop_credentials").contains(field));
        }
        assert_eq!(tenant.get(SHOP).await.expect(200), shown);
        let named = plain.with(json!({ "drop_credentials": [field] }));
        assert_ne!(tenant.put(SHOP, named).await.expect(200), shown);
    }
}

async fn a_wrong_or_half_given_credential_is_refused_by_name(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let credentials = credentials(receiver);
    let plain = json!({ "url": receiver.url("/") });
    let curve_key = KeyPair::generate().unwrap().serialize_pem();
    for (pointer, bad) in [
        ("/aws_sigv4/region", json!("EU West")),
        ("/aws_sigv4/service", json!("")),
        ("/aws_sigv4/access_key_id", json!("a/b")),
        ("/aws_sigv4/secret_access_key", json!("two tigers")),
        ("/aws_sigv4/session_token", Value::Null),
        ("/google_id_token/service_account", json!("tiger.json")),
        ("/google_id_token/service_account", json!("REDACTED")),
        ("/google_id_token/service_account/type", json!("external_account")),
        ("/google_id_token/service_account/client_email", Value::Null),
        ("/google_id_token/service_account/private_key", json!(curve_key)),
        ("/google_id_token/service_account/token_uri", json!("tiger")),
        ("/oauth2/private_key", json!("tiger")),
    ] {
        let mut spoilt = credentials.clone();
        *spoilt.pointer_mut(pointer).unwrap() = bad;
        let field = pointer.split('/').nth(1).unwrap();
        let refused = tenant.put(SHOP, plain.with(json!({ field: spoilt[field] }))).await;
        refused.invalid(pointer);
        assert!(!refused.text.contains("tiger"), "{refused:?}");
    }

    let oauth2 = |more| json!({ "oauth2": credentials["oauth2"].with(more) });
    let keyless = oauth2(json!({ "private_key": null }));
    let Identity { certificate, key } = Authority::generate().certify("shop.invalid");
    let certified = json!({ "client_certificate": { "certificate": certificate, "key": key } });
    for (pointer, fields) in [
        ("/oauth2/private_key", oauth2(json!({ "client_secret": "b" }))),
        ("/oauth2/resource", oauth2(json!({ "resource": "orders" }))),
        ("/oauth2/token_url", keyless.with(certified)),
        ("/oauth2/client_secret", keyless),
        ("/jwt_audience", json!({ "jwt_audience": "a", "jwt": false })),
        ("/oauth2", oauth2(json!({})).with(json!({ "jwt_audience": "a" }))),
        ("/aws_sigv4", credentials.clone()),
    ] {
        tenant.put(SHOP, plain.with(fields)).await.invalid(pointer);
    }
    assert!(tenant.list("/v1/destinations").await.is_empty());
}

async fn a_gateway_gets_a_fixed_audience(mode: Mode) {
    let Scene { tenant, receiver, .. } = &Scene::shared(mode).await;
    let shop = json!({ "url": receiver.url("/"), "jwt_audience": "orders" });
    assert_eq!(tenant.put(SHOP, shop).await.expect(201)["jwt"], true);
    let schedule = json!({ "to": "shop", "path": "/a?b=1", "cron": "0 0 29 2 *" });
    tenant.put("/v1/schedules/leap", schedule).await.expect(201);

    let run = tenant.trigger("/v1/schedules/leap/run").await.expect(201);

    let request = receiver.first_for(run.id()).await;
    let claims = request.header("authorization").unwrap().split('.').nth(1).unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!((claims.text("aud"), claims.text("schedule")), ("orders", "leap"));
    assert_eq!(claims["run_at"], run["run_at"]);
}
