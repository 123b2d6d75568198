//! Certificates made with `openssl` in the ways of PostgreSQL's manual work as they do with psql.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{assert_refuses, installation_at};
use crate::support::*;

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn own_service_may_have_a_self_signed_certificate() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    self_signed(folder, "server", "localhost");
    self_signed(folder, "stranger", "localhost");
    let [certificate, key] = ["server.crt", "server.key"].map(|name| folder.join(name));
    let postgres = OwnService::start_with_tls("postgres", &certificate, &key).await;

    assert_checked_as_by_psql(&postgres.url, folder, "server.crt", "").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn own_service_under_another_machines_name_is_verified_by_default() {
    let folder = TempDir::new().unwrap();
    self_signed(folder.path(), "server", "db.invalid");
    let [certificate, key] = ["server.crt", "server.key"].map(|name| folder.path().join(name));
    let postgres = OwnService::start_with_tls("postgres", &certificate, &key).await;
    let url = postgres.url.replace("127.0.0.1", "db.invalid") + "?hostaddr=127.0.0.1";

    let unverified = installation_at(&url).await;
    assert_refuses(&unverified, "serve", "sslrootcert=FILE").await;
    let mut outbox = unverified.with("DUEHOOK_OUTBOX_URL", &url).spawn(&["outbox", "install"]);
    assert!(!outbox.exit().await.success());
    assert!(outbox.output().contains("sslrootcert=FILE"), "{}", outbox.output());

    for way_out in [format!("sslrootcert={}", certificate.display()), "sslmode=require".into()] {
        let installation = installation_at(&format!("{url}&{way_out}")).await;
        let mut doctor = installation.spawn(&["doctor"]);
        assert!(doctor.exit().await.success(), "{way_out}: {}", doctor.output());
    }
}

/// Up to version 3.1 of `openssl`, these are X.509 v1. The client's is made in the same way.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn own_service_and_its_client_may_have_certificates_without_extensions() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    self_signed(folder, "root", "root");
    self_signed(folder, "stranger", "root");
    for (file, name) in [("server", "localhost"), ("client", "postgres")] {
        openssl(folder, &format!("req -new -nodes -out csr -keyout {file}.key -subj /CN={name}"));
        let issuer = "-CA root.crt -CAkey root.key -CAcreateserial";
        openssl(folder, &format!("x509 -req -in csr -text {issuer} -out {file}.crt"));
    }
    let [certificate, key, root] = ["server.crt", "server.key", "root.crt"].map(|f| folder.join(f));
    let postgres =
        OwnService::start_demanding_certificate("postgres", &certificate, &key, &root).await;

    let client = format!("&sslcert={0}/client.crt&sslkey={0}/client.key", folder.display());
    assert_checked_as_by_psql(&postgres.url, folder, "root.crt", &client).await;
}

/// The certificate is for `localhost`. Trust in it comes from `root`, and not from `stranger.crt`.
async fn assert_checked_as_by_psql(url: &str, folder: &Path, root: &str, client: &str) {
    let by_name = url.replace("127.0.0.1", "localhost");
    let trusting = |mode, root| format!("{mode}&sslrootcert={}", folder.join(root).display());
    for (url, mode, is_accepted) in [
        (url, "prefer".to_owned(), true),
        (url, "require".to_owned(), true),
        (url, trusting("verify-ca", root), true),
        (&by_name, trusting("verify-full", root), true),
        (url, trusting("verify-full", root), false),
        (url, trusting("verify-ca", "stranger.crt"), false),
        (&by_name, "verify-full".to_owned(), false),
    ] {
        let url = format!("{url}?hostaddr=127.0.0.1&sslmode={mode}{client}");
        let installation = installation_at(&url).await;
        if is_accepted {
            let mut doctor = installation.spawn(&["doctor"]);
            assert!(doctor.exit().await.success(), "{url}: {}", doctor.output());
        } else {
            assert_refuses(&installation, "doctor", "invalid peer certificate").await;
        }
    }
}

fn self_signed(folder: &Path, file: &str, name: &str) {
    let files = format!("-out {file}.crt -keyout {file}.key");
    openssl(folder, &format!("req -new -x509 -nodes -text {files} -subj /CN={name}"));
}

fn openssl(folder: &Path, arguments: &str) {
    let mut openssl = Command::new("openssl");
    let output = openssl.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
