//! `duehook backup` and `duehook copy`, used as `docs/backup.md` says.

use std::collections::HashSet;
use std::fs;
use std::pin::pin;

use futures_util::FutureExt;

use super::refusal;
use crate::support::*;

#[tokio::test]
async fn a_backup_taken_under_load_restores_all_that_was_accepted_before_it() {
    const BATCH: usize = 10;
    let installation = Installation::new(Mode::Embedded).await.without("DUEHOOK_MASTER_KEY");
    let mut node = installation.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let job = |delay, tag| json!({ "url": receiver.url("/"), "delay": delay, "tags": [tag] });
    let before = tenant.create_all(vec![job("1h", "before"); 300]).await;

    let mut backup = installation.spawn(&["backup", "backup.db"]);
    let mut backed_up = pin!(backup.exit());
    let status = loop {
        tenant.create_all(vec![job("0s", "during"); BATCH]).await;
        if let Some(status) = (&mut backed_up).now_or_never() {
            break status;
        }
    };
    assert!(status.success());
    let after = tenant.create(job("1h", "after")).await;
    assert!(refusal(&installation, &["backup", "backup.db"]).await.contains("exists already"));
    node.kill();

    let folder = installation.path("restored");
    let restored = installation.with("DUEHOOK_DATA_DIR", &folder);
    fs::create_dir(&folder).unwrap();
    fs::copy(installation.path("backup.db"), folder.join("duehook.db")).unwrap();
    assert!(refusal(&restored, &["serve"]).await.contains("not its master key"));
    fs::copy(installation.path("data/master.key"), folder.join("master.key")).unwrap();
    restored.start().await.stop().await;
    fs::remove_file(folder.join("restored")).unwrap();
    let node = restored.start().await;

    let tenant = tenant.via(&node);
    assert_eq!(ids(&tenant.list("/v1/jobs?tag=before&limit=1000").await), ids(&before));
    assert_eq!(tenant.list("/v1/jobs?tag=during&limit=1000").await.len() % BATCH, 0);
    tenant.get(&format!("/v1/jobs/{}", after.id())).await.problem(404);
    run_now(&tenant, &receiver, &before[0]).await;
    let is_done = async || (node.metric("duehook_jobs_pending").await == 299.0).then_some(());
    eventually("the jobs that were due or running to finish", is_done).await;
}

#[tokio::test]
async fn a_restored_backup_sends_nothing_until_the_operator_says_so() {
    let installation = Installation::new(Mode::Embedded).await;
    let mut node = installation.with("DUEHOOK_ROLES", "api").start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let due = tenant.create_all(vec![json!({ "url": receiver.url("/") }); 2]).await;
    tenant.put("/v1/destinations/laptop", json!({ "pull": true })).await.expect(201);
    tenant.create(json!({ "to": "laptop" })).await;
    let folder = installation.path("restored");
    fs::create_dir(&folder).unwrap();
    assert!(installation.spawn(&["backup", "restored/duehook.db"]).exit().await.success());
    node.stop().await;

    let restored = installation.with("DUEHOOK_DATA_DIR", &folder);
    let copy = ["copy", "--to", &format!("postgres://127.0.0.1:{}/x", receiver.port())];
    assert!(refusal(&restored, &copy).await.contains("restored backup"));
    // A restart is not the operator's word.
    restored.start().await.stop().await;
    let mut node = restored.start().await;
    node.prints("NO JOB IS SENT").await;
    let held = tenant.via(&node);
    held.post("/v1/destinations/laptop/pull", json!({ "wait": 0 })).await.problem(503);
    held.delete(&format!("/v1/jobs/{}", due[0].id())).await.expect(200);
    node.stop().await;
    assert_eq!(receiver.connections(), 0);

    fs::remove_file(folder.join("restored")).unwrap();
    let node = restored.start().await;
    tenant.via(&node).job_in("delivered", due[1].id()).await;
    assert_eq!(receiver.requests().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL, RabbitMQ and Redis: run scripts/test"]
async fn a_copy_to_postgres_keeps_ids_keys_secrets_and_history() {
    let embedded = Installation::new(Mode::Embedded).await;
    let mut node = embedded.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let jobs = some_of_everything(&tenant, &receiver).await;
    let create_once = async |tenant: &Tenant| {
        let job = json!({ "url": receiver.url("/"), "delay": "1h" });
        tenant.post("/v1/jobs", job).header("idempotency-key", "once").await.expect(201)
    };
    let once = create_once(&tenant).await;
    let before = snapshot(&node, &tenant).await;
    let cluster = Installation::new(Mode::Cluster).await;
    let copy = ["copy", "--to", cluster.variable("DUEHOOK_DATABASE_URL")];

    assert!(refusal(&embedded, &copy).await.contains("in use by another duehook process"));
    node.stop().await;
    assert!(embedded.spawn(&copy).exit().await.success());
    assert!(refusal(&embedded, &copy).await.contains("copy into an empty database"));
    assert!(refusal(&embedded, &["serve"]).await.contains("was copied to PostgreSQL"));

    let node = cluster.start().await;
    let tenant = tenant.via(&node);
    assert_eq!(snapshot(&node, &tenant).await, before);
    assert_eq!(create_once(&tenant).await, once);
    let request = run_now(&tenant, &receiver, &jobs.waiting).await;
    assert_eq!(request.header("authorization"), Some("Bearer the-shops-own"));
    assert_eq!((request.header("duehook-key"), &*request.body), (Some("order-42"), &[0, 1][..]));
    tenant.trigger(&format!("/v1/jobs/{}/replay", jobs.dead.id())).await.expect(200);
    assert_eq!(tenant.job_in("delivered", jobs.dead.id()).await["attempts"], 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL, RabbitMQ and Redis: run scripts/test"]
async fn a_copy_during_a_change_of_the_master_key_needs_both_keys_until_it_is_resealed() {
    let embedded = Installation::new(Mode::Embedded).await;
    let mut node = embedded.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let job = tenant.create(json!({ "url": receiver.url("/"), "delay": "1h" })).await;
    node.stop().await;
    let cluster = Installation::new(Mode::Cluster).await;
    let with_new = |store: &Installation| store.with("DUEHOOK_MASTER_KEY", "Q".repeat(43) + "=");
    let old_key = embedded.variable("DUEHOOK_MASTER_KEY");
    let with_both = |store| with_new(store).with("DUEHOOK_MASTER_KEY_PREVIOUS", old_key);
    let copy = ["copy", "--to", cluster.variable("DUEHOOK_DATABASE_URL")];
    assert!(with_both(&embedded).spawn(&copy).exit().await.success());

    assert!(refusal(&with_new(&cluster), &["serve"]).await.contains("key is being changed"));
    assert!(with_both(&cluster).spawn(&["reseal"]).exit().await.success());
    let node = with_new(&cluster).start().await;
    run_now(&tenant.via(&node), &receiver, &job).await;
}

struct Jobs {
    waiting: Value,
    dead: Value,
}

async fn some_of_everything(tenant: &Tenant, receiver: &Receiver) -> Jobs {
    let url = receiver.url("/");
    tenant.with_scope("read").await;
    tenant.trigger("/v1/signing-secret/rotate").await.expect(200);
    tenant.put("/v1/flows/mail", json!({ "concurrency": 2 })).await.expect(201);
    let schedule = json!({ "url": url, "every": "2 days", "json": { "report": true } });
    tenant.put("/v1/schedules/report", schedule).await.expect(201);
    // More than one page of the copy, and far enough off to be on a shelf.
    tenant.create_all(vec![json!({ "url": url, "delay": "60 days", "tags": ["far"] }); 300]).await;

    let delivered = tenant.create(json!({ "url": url, "flow": "mail" })).await;
    let failure = Answer::status(500).body("out of order");
    let failing = receiver.answering("/failing", [failure.clone(), failure, Answer::status(200)]);
    let retry = json!({ "max_attempts": 2, "initial_delay": "1ms" });
    let dead = tenant.create(json!({ "url": failing, "retry": retry })).await;
    let waiting = json!({
        "url": url, "delay": "1h", "key": "order-42", "body_base64": "AAE=",
        "headers": { "authorization": "Bearer the-shops-own" },
    });
    tenant.job_in("delivered", delivered.id()).await;
    Jobs { dead: tenant.job_in("dead", dead.id()).await, waiting: tenant.create(waiting).await }
}

/// All that the operator and the tenant can read, apart from what moves with the clock.
async fn snapshot(node: &Node, tenant: &Tenant) -> Vec<Value> {
    let mut seen = node.admin().list("/v1/admin/tenants").await;
    let jobs = tenant.list("/v1/jobs?limit=1000").await;
    for job in jobs.iter().filter(|job| job["attempts"] != 0) {
        seen.extend(tenant.attempts(job.id()).await);
    }
    seen.extend(jobs);
    for path in [
        "/v1/jobs?tag=far&limit=5",
        "/v1/expiries/order-42",
        "/v1/schedules/report",
        "/v1/flows",
        "/v1/api-keys",
        "/v1/signing-secret",
        &format!("/v1/tenants/{}/jwks.json", tenant.id),
    ] {
        seen.push(tenant.get(path).await.expect(200));
    }
    seen.push(node.metric("duehook_jobs_pending").await.into());
    seen
}

/// Asserts that the request is signed with the tenant's first secret.
async fn run_now(tenant: &Tenant, receiver: &Receiver, job: &Value) -> Request {
    tenant.patch(&format!("/v1/jobs/{}", job.id()), json!({ "delay": 0 })).await.expect(200);
    let request = receiver.first_for(job.id()).await;
    assert!(request.is_signed_with(&tenant.signing_secret));
    request
}

fn ids(jobs: &[Value]) -> HashSet<&str> {
    jobs.iter().map(Fields::id).collect()
}
