//! How the API reads a request and words a refusal.

use http::Method;

use crate::support::*;

#[tokio::test]
async fn every_kind_of_refusal_is_a_problem_document() {
    let Scene { tenant, receiver, .. } = &Scene::shared(Mode::Embedded).await;
    let url = receiver.url("/");

    tenant.get("/v1/nothing").await.problem(404);
    tenant.get("/v1/jobs/not-an-id").await.problem(404);
    tenant.with_token("dh_unknown").get("/v1/jobs").await.problem(401);
    let wrong_method = tenant.call(Method::PUT, "/v1/jobs").await;
    wrong_method.problem(405);
    assert!(wrong_method.header("allow").unwrap().contains("POST"));
    for unreadable in ["{", "url=x", &format!(r#"{{"url":"{url}"}} and more"#)] {
        tenant.post("/v1/jobs", unreadable).await.problem(400);
    }
    tenant.trigger("/v1/jobs").body(&b"{\"url\":\"\xff\"}"[..]).await.problem(400);
    tenant.post("/v1/jobs", "[]").await.problem(422);
}

#[tokio::test]
async fn an_unknown_or_repeated_name_is_refused_with_the_nearest_known_one() {
    let Scene { tenant, receiver, .. } = &Scene::shared(Mode::Embedded).await;
    let url = receiver.url("/");

    let misspelt = json!({ "url": url, "runAt": "2090-01-01T00:00:00Z" });
    assert!(tenant.post("/v1/jobs", misspelt).await.invalid("/runAt").contains("run_at"));
    assert!(tenant.get("/v1/jobs?stat=dead").await.problem(422).to_string().contains("state"));
    tenant.post("/v1/jobs?delay=1h", json!({ "url": url })).await.problem(422);
    let repeated = format!(r#"{{"url":"{url}","delay":"1h","delay":0}}"#);
    tenant.post("/v1/jobs", repeated).await.invalid("/delay");
    for query in ["state=dead&state=running", "state=late", "limit=0", "limit=1001", "cursor=x"] {
        tenant.get(&format!("/v1/jobs?{query}")).await.problem(422);
    }

    assert!(tenant.list("/v1/jobs").await.is_empty());
}

#[tokio::test]
async fn what_curl_and_generated_clients_send_is_accepted() {
    let Scene { tenant, receiver, .. } = &Scene::shared(Mode::Embedded).await;
    let job = json!({ "url": receiver.url("/"), "delay": "1h" });

    tenant.post("/v1/jobs", format!("\u{feff}{job}")).await.expect(201);
    tenant.trigger("/v1/jobs").body(job.to_string()).await.expect(201);
    let as_form =
        tenant.trigger("/v1/jobs").header("content-type", "application/x-www-form-urlencoded");
    as_form.body(job.to_string()).await.expect(201);

    let optional = "run_at timezone method headers body body_base64 timeout retry max_lateness \
                    on_failure jwt tags flow key if_new";
    let nulls = Value::from_iter(optional.split(' ').map(|field| (field, Value::Null)));
    let created = tenant.create(job.with(nulls)).await;
    assert_eq!((created.text("method"), created.text("timeout")), ("POST", "15s"));
    let defaults =
        json!({ "max_attempts": 32, "initial_delay": "5s", "multiplier": 3.0, "max_delay": "1h" });
    assert_eq!(created["retry"], defaults);
}

#[tokio::test]
async fn deep_nesting_is_refused() {
    let Scene { tenant, receiver, .. } = &Scene::shared(Mode::Embedded).await;
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);

    for field in ["json", "tags", "retry"] {
        let job = format!(r#"{{"url":"{}","{field}":{nested}}}"#, receiver.url("/"));
        tenant.post("/v1/jobs", job).await.problem(422);
    }
}

/// Strictness is an attribute on each type, which a new route could forget.
#[tokio::test]
async fn every_route_refuses_unknown_names() {
    let scene @ Scene { tenant, .. } = &Scene::shared(Mode::Embedded).await;
    let document = tenant.get("/openapi.json").await.expect(200);
    let (admin, mut bodies) = (scene.admin(), 0);

    for (template, operations) in document["paths"].as_object().unwrap() {
        if template.starts_with("/v1/dev/") {
            continue;
        }
        let is_admin = template.starts_with("/v1/admin") || template == "/metrics";
        let (client, id) =
            if is_admin { (&admin, &*tenant.id) } else { (&**tenant, "job_0djb4n8r00007") };
        let path = template
            .replace("{id}", id)
            .replace("{key_id}", "key_0djb4n8r00007")
            .replace(['{', '}'], "");
        let operations = operations.as_object().unwrap().iter();
        for (method, operation) in operations.filter(|(_, one)| one["security"].is_array()) {
            let method: Method = method.to_uppercase().parse().unwrap();
            client.call(method.clone(), &format!("{path}?nope=1")).await.invalid("/nope");
            if operation["requestBody"].is_object() {
                client.call(method, &path).json(json!({ "nope": 1 })).await.invalid("/nope");
                bodies += 1;
            }
        }
    }
    assert!(bodies > 10);
}

#[tokio::test]
async fn what_php_lua_and_dotnet_send_is_accepted() {
    let Scene { tenant, receiver, .. } = &Scene::shared(Mode::Embedded).await;
    let job = json!({
        "url": receiver.url("/"), "delay": "1h", "max_lateness": "2.00:00:00",
        "headers": [], "retry": [], "tags": {},
    });

    let job = tenant.create(job).await;

    assert_eq!((&job["headers"], &job["tags"]), (&json!({}), &json!([])));
    assert_eq!(job["max_lateness"], "2d");
    assert_eq!(tenant.post("/v1/jobs/cancel", json!({ "ids": {} })).await.expect(200)["count"], 0);
    tenant.post("/v1/jobs/cancel", "[]").await.invalid("/all");
    tenant.post("/v1/api-keys", "[]").await.expect(201);
}

#[tokio::test]
async fn the_log_follows_a_request_without_its_path() {
    let installation = Installation::new(Mode::Embedded).await.with("DUEHOOK_LOG", "duehook=debug");
    let scene @ Scene { tenant, .. } = &Scene::alone(&installation).await;

    tenant.get("/v1/expiries/private-key").header("x-request-id", "req-7").await.problem(404);

    let output = scene.node().prints("req-7").await;
    let line = output.lines().find(|line| line.contains("req-7")).unwrap();
    assert!(line.contains(&tenant.id) && line.contains("/v1/expiries/{key}"), "{line}");
    assert!(!output.contains("private-key"));
}
