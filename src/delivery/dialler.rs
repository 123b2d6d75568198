//! Opens connections to receivers: to an address that the guard has passed, or through the proxy.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::USER_AGENT;
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::GaiResolver;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tower::{BoxError, Service};
use url::Url;

use super::names::Names;
use super::request::{DUEHOOK, take_userinfo};
use super::socket::Socket;

/// Shared among a host's addresses. It also ends a dial that outlives the attempt that began it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE: Duration = Duration::from_secs(15);
/// Ends a connection whose receiver answered and then stopped reading, which no attempt's timeout
/// covers. It is longer than any of those, so that a receiver may be slow to read.
#[cfg(target_os = "linux")]
const UNREAD_TIMEOUT: Duration = Duration::from_mins(121);

#[derive(Clone)]
pub struct Dialler {
    way: Way,
    tls: Arc<ClientConfig>,
}

#[derive(Clone)]
enum Way {
    Direct(HttpConnector<Names>),
    Through(Proxy),
}

#[derive(Clone)]
struct Proxy {
    uri: Uri,
    authorization: Option<HeaderValue>,
    connector: HttpsConnector<HttpConnector>,
}

impl Dialler {
    pub fn direct(names: Names, tls: ClientConfig) -> Self {
        Self { way: Way::Direct(tcp(names)), tls: tls.into() }
    }

    /// `None` if the URL cannot name a proxy.
    pub fn through(mut proxy: Url, tls: ClientConfig) -> Option<Self> {
        let tls = Arc::new(tls);
        let authorization = take_userinfo(&mut proxy);
        let connector = HttpsConnector::from((tcp(GaiResolver::new()), Arc::clone(&tls)));
        let proxy = Proxy { uri: proxy.as_str().parse().ok()?, authorization, connector };
        Some(Self { way: Way::Through(proxy), tls })
    }

    /// The same, but for how it speaks TLS to receivers.
    pub fn with_tls(&self, tls: ClientConfig) -> Self {
        Self { way: self.way.clone(), tls: tls.into() }
    }

    /// The same, but over TLS it lets the receiver choose between HTTP/2 and HTTP/1.1.
    pub fn offering_http2(&self) -> Self {
        let mut tls = ClientConfig::clone(&self.tls);
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        self.with_tls(tls)
    }

    /// The header that a request needs if it is forwarded by the proxy, and not tunnelled.
    pub fn proxy_authorization(&self) -> Option<&HeaderValue> {
        match &self.way {
            Way::Direct(_) => None,
            Way::Through(proxy) => proxy.authorization.as_ref(),
        }
    }

    async fn dial(self, uri: Uri) -> Result<Socket, BoxError> {
        Ok(match self.way {
            Way::Direct(tcp) => {
                Socket::new(HttpsConnector::from((tcp, self.tls)).call(uri).await?, false)
            }
            Way::Through(proxy) if uri.scheme() == Some(&Scheme::HTTPS) => Socket::new(
                HttpsConnector::from((proxy.tunnel(), self.tls)).call(uri).await?,
                false,
            ),
            Way::Through(mut proxy) => Socket::new(proxy.connector.call(proxy.uri).await?, true),
        })
    }
}

impl Service<Uri> for Dialler {
    type Response = TokioIo<Socket>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let dial = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().dial(uri));
        Box::pin(async move { dial.await.map_err(io::Error::from)?.map(TokioIo::new) })
    }
}

impl Proxy {
    fn tunnel(self) -> Tunnel<HttpsConnector<HttpConnector>> {
        let tunnel = Tunnel::new(self.uri, self.connector)
            .with_headers(HeaderMap::from_iter([(USER_AGENT, DUEHOOK)]));
        match self.authorization {
            Some(authorization) => tunnel.with_auth(authorization),
            None => tunnel,
        }
    }
}

fn tcp<R>(resolver: R) -> HttpConnector<R> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(UNREAD_TIMEOUT));
    tcp
}
