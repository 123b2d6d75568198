use super::Shell;
use crate::support::*;

in_both_modes!(a_page_of_an_export_is_bounded_in_bytes, an_export_doubles_no_job_in_its_own_tenant);

#[tokio::test]
async fn an_export_imports_as_the_same_jobs_in_either_format() {
    let from = Shell::new().await;
    let job = |fields| json!({ "url": from.hook(), "delay": "1d" }).with(fields);
    let jobs = [
        json!({ "key": "=1+1", "body": "@SUM(A1)", "method": "PUT", "tags": ["a,b", "é"] }),
        json!({ "key": "NULL", "body": " '=a;\"b\"\r\nc\t", "headers": { "x-shop": "north" } }),
        json!({ "key": "'-1", "json": -1, "retry": { "multiplier": 1.5 }, "timeout": "90s" }),
        json!({ "key": "null", "json": null, "max_lateness": "1h", "on_failure": from.hook() }),
        json!({ "key": "text", "json": "a", "jwt": true }),
        json!({ "key": "escapes", "body": r"C:\\tmp\tx" }),
        json!({ "key": "bytes", "body_base64": "+/8=" }),
    ];
    from.scene.tenant.create_all(jobs.map(job)).await;
    let cancelled = from.scene.tenant.create(job(json!({}))).await;
    from.scene.tenant.delete(&format!("/v1/jobs/{}", cancelled.id())).await.expect(200);
    let mut expected = contents(&from).await;
    expected.retain(|job| job["state"] == "scheduled");

    for format in ["csv", "jsonl"] {
        let file = from.run(&format!("export --format {format}")).await.exits(0).stdout;
        let to = Shell::new().await;
        to.pipe(file, "import").await.exits(0).says("7 created");
        assert_eq!(contents(&to).await, expected, "{format}");
    }

    from.run("export jobs.csv").await.exits(0).says("Exported 7 jobs.");
    for record in csv::Reader::from_path(from.environment.path("jobs.csv")).unwrap().records() {
        let record = record.unwrap();
        assert!(!record.iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])), "{record:?}");
    }
}

#[tokio::test]
async fn a_redacted_credential_must_be_given_again_and_a_payload_keeps_its_lines() {
    let (from, to) = (Shell::new().await, Shell::new().await);
    let create = "jobs create HOOK --in 1d -H Authorization:␣Bearer␣hunter2 -d @- --json";
    let job = from.pipe("[1,\n 2]", create).await.json();
    let file = from.run("export").await.exits(0).says("credentials of 1 job read REDACTED").stdout;
    assert!(!file.contains("hunter2"));

    to.pipe(&file, "import").await.exits(7).says("line 1: headers.authorization").says("--header");
    to.pipe(&file, "import -H Authorization:␣Bearer␣new").await.exits(0);
    let copy = to.job(job.id()).await;
    to.run(&format!("jobs move {} --in 0", copy.id())).await.exits(0);
    let request = from.scene.receiver.first_for(copy.id()).await;
    assert_eq!(request.header("authorization"), Some("Bearer new"));
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!(request.body, "[1,\n 2]");
}

async fn an_export_doubles_no_job_in_its_own_tenant(mode: Mode) {
    let shell = Shell::on(Scene::shared(mode).await).await;
    let tenant = &shell.scene.tenant;
    let job = |tag| json!({ "url": shell.hook(), "delay": "1d", "tags": [tag] });
    // The two that stay are more than a page of the list apart.
    tenant.create(job("exported")).await;
    tenant.create_all(vec![job("other"); 1000]).await;
    tenant.create(job("exported")).await;
    tenant.create(job("exported").with(json!({ "tags": ["exported", "lost"] }))).await;
    let file = shell.run("export --tag exported").await.exits(0).stdout;
    shell.run("jobs bulk purge --tag lost --yes").await.exits(0);

    shell.pipe(&file, "import").await.exits(0).says("1 created, 2 already there");
    shell.pipe(&file, "import").await.exits(0).says("0 created, 3 already there");
}

async fn a_page_of_an_export_is_bounded_in_bytes(mode: Mode) {
    let shell = Shell::on(Scene::shared(mode).await).await;
    let job = json!({ "url": shell.hook(), "delay": "1d", "body": "a".repeat(1024 * 1024) });
    shell.scene.tenant.create_all(vec![job; 5]).await;

    let page = shell.scene.tenant.get("/v1/jobs/export").await.expect(200);

    assert!(page.list("items").len() == 4 && page["next_cursor"].is_string());
    assert_eq!(shell.run("export").await.exits(0).lines().len(), 5);
}

/// The tenant's jobs by key, without what differs between copies.
async fn contents(shell: &Shell) -> Vec<Value> {
    let mut jobs = Vec::new();
    for listed in shell.jobs().await {
        let job = shell.scene.tenant.job(listed.id()).await;
        jobs.push(job.with(
            json!({ "id": null, "created_at": null, "created_by": null, "changed_by": null }),
        ));
    }
    jobs.sort_by_key(|job| job["key"].to_string());
    jobs
}
