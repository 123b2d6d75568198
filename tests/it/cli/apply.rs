//! `duehook apply`: a tenant's settings as a file.

use super::Shell;
use crate::support::*;

fn settings(shell: &Shell) -> String {
    let file = "\
destinations:
  all: {members: [shop]}
  shop:
    url: HOOK
    headers: {authorization: 'Bearer ${TOKEN}'}
flows:
  mail: {concurrency: 2}
schedules:
  nightly: {to: shop, flow: mail, cron: 0 3 * * *}
alerts: {url: HOOK}
";
    file.replace("HOOK", &shell.hook())
}

async fn shell() -> Shell {
    let shell = Shell::new().await;
    Shell { environment: shell.environment.with("TOKEN", "tiger"), ..shell }
}

#[tokio::test]
async fn a_file_is_applied_once_and_prunes_only_when_asked() {
    let shell = shell().await;
    let tenant = &shell.scene.tenant;
    shell
        .environment
        .write("duehook.yaml", format!("\u{feff}{}", settings(&shell).replace('\n', "\r\n")));
    tenant.put("/v1/flows/stray", json!({})).await.expect(201);

    let diff = shell.run("apply duehook.yaml --dry-run").await.exits(0).says("nightly");
    assert!(!diff.stdout.contains("tiger") && tenant.list("/v1/destinations").await.is_empty());
    shell.run("apply duehook.yaml").await.exits(0);
    let changes = tenant.list("/v1/audit").await.len();
    shell.run("apply duehook.yaml").await.exits(0);
    let printed = shell.run("apply --print").await.exits(0).stdout;
    assert!(!printed.contains("tiger"), "{printed}");
    shell.environment.write("printed.yaml", printed);
    shell.run("apply printed.yaml --prune").await.exits(0);
    assert_eq!(tenant.list("/v1/audit").await.len(), changes);

    tenant.get("/v1/flows/stray").await.expect(200);
    shell.run("apply duehook.yaml --prune").await.exits(0).says("stray");
    tenant.get("/v1/flows/stray").await.problem(404);
    let run = tenant.trigger("/v1/schedules/nightly/run").await.expect(201);
    let request = shell.scene.receiver.first_for(run.id()).await;
    assert_eq!(request.header("authorization"), Some("Bearer tiger"));
}

#[tokio::test]
async fn each_mistake_is_named_by_its_line_and_nothing_changes() {
    let shell = shell().await;
    let file = settings(&shell).replace("concurrency: 2", "concurrency: 0").replace("0 3", "0 25");
    shell.environment.write("duehook.yaml", file);

    let ran = shell.run("apply duehook.yaml").await.says("yaml:7").says("yaml:9");

    assert_ne!(ran.code, Some(0));
    assert!(shell.scene.tenant.list("/v1/destinations").await.is_empty());
}
