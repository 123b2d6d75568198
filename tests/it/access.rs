//! Walks every operation in `openapi.yaml`, so that a new route cannot skip its checks.

use http::Method;

use crate::support::*;

in_both_modes!(
    every_route_refuses_no_key_and_too_narrow_a_scope,
    no_route_shows_or_touches_another_tenants_things,
);

/// Who may call, as the manual states it. Each of the three scopes includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Access {
    Anyone,
    Read,
    Write,
    Manage,
    Operator,
}

#[derive(Debug)]
struct Operation {
    method: Method,
    template: String,
}

impl Operation {
    async fn all(node: &Node) -> Vec<Self> {
        let document = node.client().get("/openapi.yaml").await.text;
        let document: Value = yaml_serde::from_str(&document).unwrap();
        let mut all = Vec::new();
        for (template, item) in document["paths"].as_object().unwrap() {
            for method in item.as_object().unwrap().keys() {
                let method = method.to_uppercase().parse().unwrap();
                all.push(Self { method, template: template.clone() });
            }
        }
        // An ack URL is its own credential, and only `duehook dev` has a clock.
        all.retain(|one| {
            !["/v1/acks/", "/v1/dev/"].iter().any(|start| one.template.starts_with(start))
        });
        assert!(all.len() > 40, "the walk found only {all:?}");
        all
    }

    fn access(&self) -> Access {
        match Vec::from_iter(self.template.split('/').skip(1))[..] {
            ["metrics"] | ["v1", "admin", ..] => Access::Operator,
            ["healthz" | "readyz" | "openapi.yaml"] | ["v1", "tenants", ..] => Access::Anyone,
            ["v1", "api-keys" | "signing-secret" | "jwt-key" | "audit", ..]
            | [.., "signing-secret", "rotate"] => Access::Manage,
            _ if self.method == Method::GET => Access::Read,
            _ => Access::Write,
        }
    }

    /// Sends a valid request that names the owner's things.
    async fn call(&self, client: &Client, things: &Things) -> Response {
        let mut path = Vec::from_iter(self.template.split('/'));
        for at in 1..path.len() {
            if path[at].starts_with('{') {
                path[at] = match path[at - 1] {
                    "jobs" => &things.job,
                    "api-keys" => &things.api_key,
                    "tenants" => &things.tenant,
                    _ => NAME,
                };
            }
        }
        let job = json!({ "url": things.url, "delay": "2h" });
        let body = match (self.method.as_str(), &path[1..]) {
            ("GET" | "DELETE", _) => {
                return client.call(self.method.clone(), &path.join("/")).await;
            }
            ("POST", [_, "jobs"]) | ("PUT", [_, "expiries", _]) => job,
            (_, [_, "jobs", "batch"]) => json!({ "jobs": [job] }),
            (_, [_, "jobs", "update"]) => {
                json!({ "ids": [things.job], "set": { "headers": { "a": "b" } } })
            }
            (_, [_, "jobs", "cancel" | "replay" | "purge"]) => json!({ "ids": [things.job] }),
            (_, [_, "jobs", _] | [.., "extend"]) => json!({ "delay": "3h" }),
            (_, [_, "schedules", "batch"]) => {
                json!({ "schedules": [{ "name": "other", "url": things.url, "every": "2h" }] })
            }
            (_, [_, "schedules", _]) => json!({ "url": things.url, "every": "2h" }),
            (_, [_, "destinations", _] | [_, "alerts"]) => json!({ "url": things.url }),
            (_, [_, "applied"]) => json!({ "set": NAME }),
            (_, [_, "acks"]) => json!({ "reports": [] }),
            (_, [.., "api-keys"]) => json!({ "scope": "read" }),
            _ => json!({}),
        };
        client.call(self.method.clone(), &path.join("/")).json(body).await
    }
}

/// Of the owner's expiry, schedule, flow and destination.
const NAME: &str = "mine";
/// Stands in everything of the owner's, and nowhere else.
const MARK: &str = "the-owners-mark";

struct Things {
    tenant: String,
    job: String,
    api_key: String,
    url: String,
}

impl Things {
    async fn of(Scene { tenant, receiver, .. }: &Scene) -> Self {
        let url = receiver.answering("/failing", [Answer::status(500).body(MARK)]);
        let job = json!({ "url": url, "tags": [MARK], "retry": { "initial_delay": "1h" } });
        let retrying = tenant.create(job.with(json!({ "key": NAME }))).await;
        let dead = tenant.create(job.with(json!({ "retry": { "max_attempts": 1 } }))).await;
        tenant.job_in("retrying", retrying.id()).await;
        tenant.job_in("dead", dead.id()).await;
        let schedule = job.with(json!({ "every": "1h" }));
        tenant.put(&format!("/v1/schedules/{NAME}"), schedule).await.expect(201);
        for flow in [NAME, MARK] {
            tenant.put(&format!("/v1/flows/{flow}"), json!({ "concurrency": 7 })).await.expect(201);
        }
        let destination = json!({ "url": url, "signing_secret": true });
        tenant.put(&format!("/v1/destinations/{NAME}"), destination).await.expect(201);
        tenant
            .put("/v1/alerts", json!({ "url": receiver.url(&format!("/{MARK}")) }))
            .await
            .expect(200);
        let key = tenant.post("/v1/api-keys", json!({ "scope": "read", "name": MARK })).await;
        Self {
            tenant: tenant.id.clone(),
            job: retrying.id().to_owned(),
            api_key: key.expect(201).id().to_owned(),
            url: receiver.url("/"),
        }
    }
}

async fn everything_of(tenant: &Tenant) -> Vec<Value> {
    let jwks = format!("tenants/{}/jwks.json", tenant.id);
    let mut all = Vec::new();
    for path in ["jobs", "schedules", "flows", "destinations", "alerts", "signing-secret", &jwks] {
        all.push(tenant.get(&format!("/v1/{path}")).await.expect(200));
    }
    let keys = tenant.list("/v1/api-keys").await;
    all.extend(keys.iter().map(|key| key.with(json!({ "last_used_at": null }))));
    all
}

async fn every_route_refuses_no_key_and_too_narrow_a_scope(mode: Mode) {
    let scene @ Scene { tenant, .. } = &Scene::shared(mode).await;
    let things = Things::of(scene).await;
    let callers = [
        (Access::Anyone, scene.node().client()),
        (Access::Anyone, tenant.with_token("dh_unknown")),
        (Access::Read, tenant.with_scope("read").await),
        (Access::Write, tenant.with_scope("write").await),
        (Access::Manage, tenant.with_scope("manage").await),
        (Access::Operator, scene.admin()),
    ];
    let before = everything_of(tenant).await;

    for operation in Operation::all(scene.node()).await {
        for (caller, client) in &callers {
            let expected = match (operation.access(), *caller) {
                (Access::Anyone, _) => 200,
                (needed, held) if needed == held => continue,
                (Access::Operator, _) | (_, Access::Anyone | Access::Operator) => 401,
                (needed, held) if needed > held => 403,
                _ => continue,
            };
            let answer = operation.call(client, &things).await;
            assert_eq!(answer.status, expected, "{operation:?} as {caller:?}: {}", answer.text);
        }
    }

    assert_eq!(everything_of(tenant).await, before);
}

async fn no_route_shows_or_touches_another_tenants_things(mode: Mode) {
    let (owner, stranger) = (Scene::shared(mode).await, Scene::shared(mode).await);
    let things = Things::of(&owner).await;
    let before = everything_of(&owner.tenant).await;
    let mut operations = Operation::all(owner.node()).await;
    operations.retain(|operation| !matches!(operation.access(), Access::Anyone | Access::Operator));
    // A PUT gives the stranger a thing of the same name, which the other routes would then find.
    operations.sort_by_key(|operation| operation.method == Method::PUT);

    for operation in operations {
        // The narrowest key that the manual allows must get as far as the look-up.
        let scope = format!("{:?}", operation.access()).to_lowercase();
        let answer = operation.call(&stranger.tenant.with_scope(&scope).await, &things).await;

        match (operation.method.as_str(), operation.template.contains('{')) {
            ("PUT", true) => assert_eq!(answer.status, 201, "{operation:?}: {}", answer.text),
            ("GET" | "DELETE", _) if operation.template == "/v1/alerts" => {
                assert!(matches!(answer.status, 204 | 404))
            }
            _ if operation.template == "/v1/alerts/test" => assert_eq!(answer.status, 404),
            (_, true) => assert_eq!(answer.problem(404)["code"], "not_found"),
            (_, false) => assert!(answer.status < 300, "{operation:?}: {}", answer.text),
        }
        for private in [MARK, "/failing", &things.tenant, &owner.tenant.signing_secret] {
            assert!(!answer.text.contains(private), "{operation:?} shows {}", answer.text);
        }
    }
    for filter in [format!("tag={MARK}"), format!("key={NAME}&state=retrying")] {
        assert!(stranger.tenant.list(&format!("/v1/jobs?{filter}")).await.is_empty());
    }
    let in_the_owners_flow = json!({ "url": things.url, "flow": MARK });
    stranger.tenant.post("/v1/jobs", in_the_owners_flow).await.invalid("/flow");
    stranger.tenant.post("/v1/jobs/purge", json!({ "all": true })).await.expect(200);

    assert_eq!(everything_of(&owner.tenant).await, before);
}
