//! Where a delivery may go, and how it gets there: the guard, names, TLS and the proxy.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn the_guard_lets_no_connection_reach_loopback() {
    let sender = Sender::new(CourierConfig { guard: AddressGuard::default(), ..config() });
    let receiver = Receiver::new().await;
    for host in ["http://127.0.0.1", "http://[::ffff:127.0.0.1]", "http://a.example", "https://b"] {
        let reply = sender.send(&spec(receiver.url(host)), b"").await;
        assert_eq!(reply, Reply::Blocked(Blocked::Address("loopback").to_string()), "{host}");
    }
    receiver.assert_untouched();
}

#[tokio::test]
async fn of_a_names_addresses_only_those_that_pass_are_dialled() {
    let guard = AddressGuard::new(vec!["127.0.0.1/32".parse().unwrap()]);
    let resolver = FakeNames::new(&["::1", "127.0.0.1"], 0);
    let sender = Sender::new(CourierConfig { guard, resolver, ..config() });
    let open = Receiver::new().await;
    let barred = Receiver::on(&format!("[::1]:{}", open.address.port())).await;
    sender.deliver(&open, &spec(open.url("http://shop.example")), b"").await;
    barred.assert_untouched();
}

#[tokio::test]
async fn an_allowed_ipv6_literal_works() {
    let receiver = Receiver::on("[::1]:0").await;
    let seen = Sender::new(config()).deliver(&receiver, &receiver.spec(), b"").await;
    assert_eq!(seen.all("host"), [receiver.address.to_string()]);
}

#[tokio::test]
async fn the_system_resolver_finds_localhost_and_the_guard_judges_it() {
    let receiver = Receiver::new().await;
    let spec = spec(receiver.url("http://localhost"));
    let reply = Sender::new(CourierConfig::default()).send(&spec, b"").await;
    assert_eq!(reply, Reply::Blocked(Blocked::Address("loopback").to_string()));
    let allowing = CourierConfig { guard: config().guard, ..CourierConfig::default() };
    Sender::new(allowing).deliver(&receiver, &spec, b"").await;
}

#[tokio::test]
async fn a_failed_look_up_is_tried_again_and_a_burst_shares_one() {
    let names = FakeNames::new(&["127.0.0.1"], 1);
    let sender = Sender::new(CourierConfig { resolver: names.clone(), ..config() });
    let receiver = Receiver::new().await;
    let spec = spec(receiver.url("http://shop.example"));
    let unresolved = "could not connect: the host name did not resolve";
    assert_eq!(sender.send(&spec, b"").await, Reply::Failed(unresolved.to_owned()));

    let closing = b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n";
    let burst = join_all([(); 8].map(|()| sender.send(&spec, b"")));
    let (replies, _) = tokio::join!(burst, join_all([(); 8].map(|()| receiver.answer(closing))));
    assert!(replies.iter().all(|reply| status(reply) == Some(204)), "{replies:?}");
    assert_eq!(names.lookups.load(SeqCst), 2);
}

#[tokio::test]
async fn https_only_holds_for_jobs_that_were_stored_before_it() {
    let sender = Sender::new(CourierConfig { https_only: true, ..config() });
    let receiver = Receiver::new().await;
    let reply = sender.send(&receiver.spec(), b"").await;
    assert_eq!(reply, Reply::Blocked(Blocked::NotHttps.to_string()));
    assert_eq!(sender.courier.admits(&"https://shop.example".parse().unwrap()), Ok(()));
    receiver.assert_untouched();
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate_for_that_host() {
    let (tls, root) = shop(&[]);
    let trusting = Sender::new(CourierConfig { extra_roots: Some(root.path().into()), ..config() });
    for (sender, host, expected) in [
        (&trusting, "https://shop.example", "status: 204"),
        (&trusting, "https://other.example", "the certificate is for another host"),
        (&Sender::new(config()), "https://shop.example", "not from a trusted issuer"),
    ] {
        let receiver = Receiver::new().await;
        let spec = spec(receiver.url(host));
        let (reply, ()) = tokio::join!(sender.send(&spec, b""), async {
            if let Ok(mut stream) = tls.accept(receiver.accept().await).await {
                exchange(&mut stream, NO_CONTENT).await;
            }
        });
        let reply = format!("{reply:?}");
        assert!(reply.contains(expected) && !reply.contains("example"), "{reply}");
    }
}

/// The guard allows nothing: the proxy's own address is the operator's choice.
fn behind(proxy: &Receiver, resolver: Arc<dyn Resolver>) -> CourierConfig {
    let proxy = Some(format!("http://ann:p%40ss@{}", proxy.address).parse().unwrap());
    CourierConfig { proxy, resolver, guard: AddressGuard::default(), ..config() }
}

#[tokio::test]
async fn a_proxy_forwards_http_and_tunnels_https_for_names_that_only_it_resolves() {
    let ((tls, root), proxy) = (shop(&[]), Receiver::new().await);
    let config = behind(&proxy, FakeNames::new(&[], usize::MAX));
    let sender = Sender::new(CourierConfig { extra_roots: Some(root.path().into()), ..config });

    let seen = sender.deliver(&proxy, &spec("http://shop.example/hook"), b"").await;
    assert_eq!(seen.line, "POST http://shop.example/hook HTTP/1.1");
    assert_eq!(seen.all("proxy-authorization"), ["Basic YW5uOnBAc3M="]);

    let spec = spec("https://shop.example/hook");
    let (reply, (connect, inner)) = tokio::join!(sender.send(&spec, b""), async {
        let mut stream = proxy.accept().await;
        let connect = exchange(&mut stream, b"HTTP/1.1 200 OK\r\n\r\n").await;
        (connect, exchange(&mut tls.accept(stream).await.unwrap(), NO_CONTENT).await)
    });
    assert_eq!(status(&reply), Some(204));
    assert_eq!(connect.line, "CONNECT shop.example:443 HTTP/1.1");
    assert!(inner.all("proxy-authorization").is_empty());
}

#[tokio::test]
async fn the_guard_still_refuses_what_it_can_see_behind_a_proxy() {
    let proxy = Receiver::new().await;
    let sender = Sender::new(behind(&proxy, FakeNames::new(&["127.0.0.1"], 0)));
    for host in ["http://127.0.0.1", "https://shop.example"] {
        let reply = sender.send(&spec(proxy.url(host)), b"").await;
        assert!(matches!(reply, Reply::Blocked(_)), "{host}: {reply:?}");
    }
    proxy.assert_untouched();
}

#[tokio::test]
async fn a_name_whose_look_up_times_out_does_not_reach_the_proxy() {
    struct SilentNames;

    #[async_trait]
    impl Resolver for SilentNames {
        async fn addresses(&self, _: &str) -> io::Result<Vec<IpAddr>> {
            tokio::time::sleep(Duration::from_secs(3)).await;
            Err(io::ErrorKind::TimedOut.into())
        }
    }

    let proxy = Receiver::new().await;
    let sender = Sender::new(behind(&proxy, Arc::new(SilentNames)));
    // The second joins the first one's look-up, and sees it fail.
    for _ in 0..2 {
        let reply = sender.send(&spec(proxy.url("http://shop.example")), b"").await;
        assert_eq!(reply, Reply::Failed(names::Unjudged.to_string()));
    }
    proxy.assert_untouched();
}
