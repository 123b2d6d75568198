//! Each `set` command changes only what it names.

use super::Shell;
use crate::support::*;

#[tokio::test]
async fn a_flow_keeps_its_order_when_its_rate_changes() {
    let shell = Shell::new().await;
    let set = async |flags| shell.run(&format!("flows set o {flags} --json")).await.json();
    let first = set("--ordered --on-dead block --breaker 5 --key-rate 2").await;

    assert_eq!(set("--rate 50").await, first.with(json!({ "rate_per_second": 50.0 })));
    let changed = set("--probe-every 1m --unset per_key --unset rate_per_second").await;
    let breaker = json!({ "failures": 5, "probe_every": "1m" });
    assert_eq!(changed, first.with(json!({ "breaker": breaker, "per_key": null })));

    shell.run("flows set o --unset ordered").await.exits(2).says("on_dead").says("--replace");
    shell.run("flows set o --unset rate").await.exits(2).says("rate_per_second");
    let fresh = set("--concurrency 2 --replace").await;
    assert_eq!([&fresh["ordered"], &fresh["breaker"]], [&json!(false), &Value::Null]);
}

#[tokio::test]
async fn destinations_schedules_and_alerts_keep_their_secrets_and_payloads() {
    let shell = Shell::new().await;
    let run = async |line: &str| shell.run(&format!("{line} --json")).await.json();
    let first = run("destinations set d HOOK --signing-secret -H x-token:a -H x-old:b").await;
    let changed = run("destinations set d --timeout 7s -H x-new:c --unset headers.x-old").await;
    let headers = json!({ "x-token": "REDACTED", "x-new": "c" });
    assert_eq!(changed, first.with(json!({ "timeout": "7s", "headers": headers })));

    run(r#"schedules set s HOOK --every 1d -d {"z":1.10,␣"a":1} --max-attempts 2"#).await;
    let moved = run("schedules set s --to d --cron 0␣6␣29␣2␣*").await;
    assert_eq!([&moved["timeout"], &moved["retry"]["max_attempts"]], [&json!("7s"), &json!(2)]);
    let request = shell.scene.receiver.first_for(run("schedules run s").await.id()).await;
    assert_eq!(request.body, r#"{"z":1.10, "a":1}"#);
    assert_eq!(request.header("x-token"), Some("a"));
    assert_eq!(run("schedules set s --body text").await.get("json"), None);

    run("alerts set HOOK --format slack").await;
    assert_eq!(run("alerts set HOOK/other").await["format"], "slack");
}

#[tokio::test]
async fn a_destination_loses_a_credential_only_by_name() {
    let shell = Shell::new().await;
    shell.run("destinations set d HOOK -H x-token:a -H x-key:b -H cookie:c").await.exits(0);
    shell.run("destinations set d --unset headers.X-Token").await.exits(0);

    let refused = shell.run("destinations set d HOOK --replace --unset headers.cookie").await;
    refused.exits(2).says(r#"["headers.x-key"] would be lost"#);
    let file = |more| format!("destinations:\n  d:\n    url: {}\n{more}", shell.hook());
    shell.pipe(file(""), "apply -").await.exits(2).says("-:2").says("drop_credentials");

    let named = file("    drop_credentials: [headers]");
    shell.pipe(&named, "apply -").await.exits(0).says("Made 1 change.");
    shell.pipe(&named, "apply -").await.exits(0).says("Made 0 changes.");
}

#[tokio::test]
async fn an_expiry_keeps_its_fields_while_it_is_live() {
    let shell = Shell::new().await;
    let run = async |line: &str| shell.run(&format!("expiries {line} --json")).await.json();
    let first = run("set k HOOK --in 1h -d 7 --tag a").await;

    let later = run("set k --in 2h").await;

    assert!(later.time("run_at") > first.time("run_at"));
    assert_eq!([&later["json"], &later["tags"]], [&json!(7), &json!(["a"])]);
    run("cancel k").await;
    assert_eq!(run("set k HOOK --in 1h").await.get("json"), None);
}

#[tokio::test]
async fn each_way_to_sign_in_has_flags_and_survives_a_change_and_a_file() {
    let shell = Shell::new().await;
    let environment = (shell.environment.with("DUEHOOK_AWS_SECRET_ACCESS_KEY", "tiger"))
        .with("DUEHOOK_CLIENT_SECRET", "tiger");
    let shell = Shell { environment, ..shell };
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account = json!({
        "type": "service_account", "client_id": "1", "client_email": "hooks@shop.invalid",
        "private_key": key, "token_uri": shell.hook(),
    });
    shell.environment.write("key.pem", format!("\u{feff}{key}"));
    shell.environment.write("key.json", account.to_string());
    let set =
        async |line: String| shell.run(&format!("destinations set {line} --json")).await.json();

    for (name, flags, pointer, value) in [
        ("aws", "--aws-region a --aws-service b --aws-access-key-id C", "/aws_sigv4/service", "b"),
        (
            "google",
            "--google-service-account key.json",
            "/google_id_token/service_account",
            "REDACTED",
        ),
        ("jwt", "--jwt-audience orders", "/jwt_audience", "orders"),
        (
            "oauth",
            "--token-url HOOK --client-id a --private-key key.pem --key-id k --resource urn:r",
            "/oauth2/resource",
            "urn:r",
        ),
    ] {
        let first = set(format!("{name} HOOK {flags}")).await;
        assert_eq!(first.pointer(pointer).unwrap(), value);
        let changed = set(format!("{name} --timeout 7s")).await;
        assert_eq!(changed, first.with(json!({ "timeout": "7s" })));
    }

    let printed = shell.run("apply --print").await.exits(0).stdout;
    assert!(!printed.contains("tiger") && !printed.contains("PRIVATE KEY"), "{printed}");
    shell.environment.write("printed.yaml", printed);
    shell.run("apply printed.yaml").await.exits(0).says("Made 0 changes");
    let google = json!({
        "url": shell.hook(), "timeout": "7s", "google_id_token": { "service_account": account },
    });
    shell
        .environment
        .write("own.yaml", json!({ "destinations": { "google": google } }).to_string());
    shell.run("apply own.yaml").await.exits(0).says("Made 0 changes");
}
