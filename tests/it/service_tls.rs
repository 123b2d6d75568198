//! A node reaches PostgreSQL, RabbitMQ and Redis over TLS, and only if it trusts them.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::*;

const CA_FILE: &str = "DUEHOOK_SERVICE_CA_FILE";

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn own_service_postgres_is_verified_as_sslmode_asks() {
    let secured = Secured::start("postgres").await;
    let installation = Installation::new(Mode::Embedded).await.without("DUEHOOK_DATA_DIR");
    let with_query = |query: &str| {
        installation.with("DUEHOOK_DATABASE_URL", format!("{}?{query}", secured.service.url))
    };
    let verified_by = |roots: PathBuf| {
        with_query(&format!("sslmode=verify-full&sslrootcert={}", roots.display()))
    };

    assert_delivers(&with_query("sslmode=require")).await;
    assert_delivers(&verified_by(secured.roots())).await;
    assert_delivers(&with_query("sslmode=verify-full").with(CA_FILE, secured.roots())).await;

    assert_refuses_certificate(&with_query("sslmode=verify-full")).await;
    assert_refuses_certificate(&verified_by(secured.wrong_roots())).await;
    let trusting = verified_by(secured.roots());
    assert_refuses_certificate(&by_another_name(&trusting, "DUEHOOK_DATABASE_URL")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn own_service_postgres_is_shown_the_client_certificate() {
    let secured = Secured::demanding_certificate("postgres").await;
    let installation = Installation::new(Mode::Embedded).await.without("DUEHOOK_DATA_DIR");
    let anonymous = installation.with("DUEHOOK_DATABASE_URL", &secured.service.url);

    assert_delivers(&secured.with_client_certificate(&anonymous)).await;

    let mut node = anonymous.spawn(&["serve"]);
    assert!(!node.exit().await.success());
    assert!(node.output().contains("requires a valid client certificate"), "{}", node.output());
}

#[tokio::test]
#[ignore = "needs RabbitMQ: run scripts/test"]
async fn own_service_rabbitmq_carries_tickets_only_if_trusted() {
    let secured = Secured::demanding_certificate("rabbitmq").await;
    let anonymous =
        Installation::new(Mode::Embedded).await.with("DUEHOOK_AMQP_URL", &secured.service.url);
    let untrusting = secured.with_client_certificate(&anonymous);
    let trusting = untrusting.with(CA_FILE, secured.roots());

    assert_refuses_certificate(&untrusting).await;
    assert_refuses_certificate(&untrusting.with(CA_FILE, secured.wrong_roots())).await;
    assert_refuses_certificate(&by_another_name(&trusting, "DUEHOOK_AMQP_URL")).await;

    // A reset can overtake RabbitMQ's alert. The node then starts, and says why at its next try.
    anonymous
        .with(CA_FILE, secured.roots())
        .spawn(&["serve"])
        .prints("wants a client certificate")
        .await;

    let scene = Scene::alone(&trusting).await;
    scene.node().prints("connected to RabbitMQ").await;
    scene.tenant.create(json!({ "url": scene.receiver.url("/"), "delay": "3s" })).await;
    scene.receiver.received(1).await;
    assert!(scene.node().metric(r#"duehook_tickets_total{source="broker"}"#).await > 0.0);
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn own_service_redis_is_used_only_if_trusted() {
    let secured = Secured::demanding_certificate("redis").await;
    let anonymous =
        Installation::new(Mode::Embedded).await.with("DUEHOOK_REDIS_URL", &secured.service.url);
    let untrusting = secured.with_client_certificate(&anonymous);
    let trusting = untrusting.with(CA_FILE, secured.roots());

    // A node logs this only once Redis has run the script that counts requests.
    trusting.start().await.prints("connected to Redis").await;
    anonymous.with(CA_FILE, secured.roots()).start().await.prints("no Redis").await;

    for installation in [untrusting, by_another_name(&trusting, "DUEHOOK_REDIS_URL")] {
        let output = assert_delivers(&installation).await;
        assert!(output.contains("invalid peer certificate"), "{output}");
        assert!(!output.contains("connected to Redis"), "{output}");
    }
}

/// A service that takes only TLS, with a certificate for 127.0.0.1 from a private authority.
struct Secured {
    service: OwnService,
    folder: TempDir,
}

impl Secured {
    async fn start(service: &str) -> Self {
        Self::launch(service, false).await
    }

    async fn demanding_certificate(service: &str) -> Self {
        Self::launch(service, true).await
    }

    async fn launch(service: &str, demands_certificate: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let write = |name, pem| {
            let path = folder.path().join(name);
            std::fs::write(&path, pem).unwrap();
            path
        };
        let authority = Authority::generate();
        let roots = write("roots.pem", authority.pem());
        let client = authority.certify("duehook");
        write("client.pem", client.certificate);
        write("client-key.pem", client.key);
        write("wrong-roots.pem", Authority::generate().pem());
        let Identity { certificate, key } = authority.certify("127.0.0.1");
        let (certificate, key) = (write("certificate.pem", certificate), write("key.pem", key));
        let service = if demands_certificate {
            OwnService::start_demanding_certificate(service, &certificate, &key, &roots).await
        } else {
            OwnService::start_with_tls(service, &certificate, &key).await
        };
        Self { service, folder }
    }

    fn with_client_certificate(&self, installation: &Installation) -> Installation {
        installation
            .with("DUEHOOK_SERVICE_CERT", self.folder.path().join("client.pem"))
            .with("DUEHOOK_SERVICE_KEY", self.folder.path().join("client-key.pem"))
    }

    fn roots(&self) -> PathBuf {
        self.folder.path().join("roots.pem")
    }

    fn wrong_roots(&self) -> PathBuf {
        self.folder.path().join("wrong-roots.pem")
    }
}

/// Calls the service by a name that its certificate does not have.
fn by_another_name(installation: &Installation, variable: &str) -> Installation {
    installation.with(variable, installation.variable(variable).replace("127.0.0.1", "localhost"))
}

/// Gives the node's output.
async fn assert_delivers(installation: &Installation) -> String {
    let mut node = installation.start().await;
    let (tenant, receiver) = (node.new_tenant().await, Receiver::start().await);
    let job = tenant.create(json!({ "url": receiver.url("/") })).await;
    tenant.job_in("delivered", job.id()).await;
    node.stop().await;
    node.output()
}

async fn assert_refuses_certificate(installation: &Installation) {
    let mut node = installation.spawn(&["serve"]);
    assert!(!node.exit().await.success());
    assert!(node.output().contains("invalid peer certificate"), "{}", node.output());
}
