//! `duehook apply`: a tenant's settings as a file.

use super::Shell;
use crate::support::*;

in_both_modes!(a_prune_spares_what_the_application_has_made, a_prune_keeps_to_its_own_set);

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
    shell.run("apply duehook.yaml --prune").await.exits(0).says("Made 0 changes");
    shell.environment.write("printed.yaml", printed);
    shell.run("apply printed.yaml --prune").await.exits(0).says("Took over 1 existing setting");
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

async fn a_prune_spares_what_the_application_has_made(mode: Mode) {
    let shell = Shell::on(Scene::shared(mode).await).await;
    let tenant = &shell.scene.tenant;
    let file = settings(&shell).replace("${TOKEN}", "a");
    let hook = json!({ "url": shell.hook() });
    let own = [
        ("/v1/schedules/nightly", hook.with(json!({ "every": "1d" }))),
        ("/v1/destinations/all", hook.clone()),
        ("/v1/flows/mail", json!({})),
        ("/v1/alerts", hook.clone()),
    ];
    tenant.put("/v1/destinations/customer", &hook).await.expect(201);

    shell.pipe(&file, "apply -").await.exits(0);
    tenant.trigger("/v1/schedules/nightly/pause").await.expect(200);
    shell.pipe("{}", "apply - --prune").await.exits(0).says("Made 5 changes");

    // A mark does not pass to a later setting of the same name.
    shell.pipe(&file, "apply -").await.exits(0);
    for (path, body) in &own {
        tenant.delete(path).await.expect(204);
        assert!(matches!(tenant.put(path, body).await.status, 200 | 201));
    }
    let pruned = shell.pipe("{}", "apply - --prune").await.exits(0);
    assert_eq!(pruned.stdout, "delete destination shop\nMade 1 change.\n");
    let absent = json!({ "set": "shop", "settings": [{ "kind": "flow", "name": "later" }] });
    tenant.post("/v1/applied", absent).await.expect(204);
    assert!(tenant.list("/v1/applied").await.is_empty());
    tenant.get("/v1/destinations/customer").await.expect(200);
}

async fn a_prune_keeps_to_its_own_set(mode: Mode) {
    let shell = Shell::on(Scene::shared(mode).await).await;
    let prune = async |file| shell.pipe(file, "apply - --prune").await;
    prune("{set: shop, flows: {mail: , sms: }}").await.exits(0);

    prune("{set: crm, flows: {calls: }}").await.exits(0).says("Made 1 change.");
    prune("flows: {loose: }").await.exits(0).says("Made 1 change.");
    let both = "{set: crm, flows: {calls: , sms: }}";
    prune(both).await.exits(2).says(r#"flow sms: belongs to the set "shop""#);
    shell.pipe(both, "apply - --take-over").await.exits(0).says("Took over 1 existing setting");

    assert_eq!(prune("set: shop").await.exits(0).stdout, "delete flow mail\nMade 1 change.\n");
    assert_eq!(shell.scene.tenant.list("/v1/flows").await.len(), 3);
}

#[tokio::test]
async fn a_number_with_two_readings_passes_only_if_it_is_stored_already() {
    let shell = shell().await;
    let file = |json| {
        format!("schedules:\n  a:\n    url: {}\n    every: 1d\n    json: {json}", shell.hook())
    };
    let doubtful = file("{phone: +15550100, rev: 512340e2}");

    let refused = shell.pipe(&doubtful, "apply -").await.exits(2);
    refused.says("-:5: schedule a: json.phone").says(r#"write "512340e2" if it is text"#);
    assert!(shell.scene.tenant.list("/v1/schedules").await.is_empty());

    let clear = file("{phone: '+15550100', total: 1.10, token: '${TOKEN}'}");
    let shown = r#"+ json: {"phone":"+15550100","total":1.10,"token":"${TOKEN}"}"#;
    shell.pipe(clear, "apply - --dry-run").await.exits(0).says(shown);
    shell.pipe(file("{rev: 51234000.0, phone: 15550100}"), "apply -").await.exits(0);
    shell.pipe(&doubtful, "apply -").await.exits(0).says("Made 0 changes").says("warning");
}

#[tokio::test]
async fn yaml_with_one_reading_works_or_says_what_to_write() {
    let shell = shell().await;
    let shell = Shell { environment: shell.environment.with("N", "3"), ..shell };
    let file = "x-a: &a\n  concurrency: ${N}\nx-b: &b {<<: *a}\nflows:\n  007: {<<: *b}\n";

    shell.pipe(file, "apply -").await.exits(0);

    assert_eq!(shell.scene.tenant.get("/v1/flows/007").await.expect(200)["concurrency"], 3);
    let text = shell.pipe(file.replace("{N}", "{TOKEN}"), "apply -").await;
    text.exits(2).says("must hold a number");
    let unquoted = shell.pipe("schedules:\n  a:\n    cron: */5 * * * *\n", "apply -").await;
    unquoted.exits(2).says("-:3").says(r#"cron: "*/5 * * * *""#);
}
