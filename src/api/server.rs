//! Accepts connections and serves a router on them. `axum::serve` is not used, because it has no
//! timeouts, no bound on connections and no deadline for its shutdown.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use futures_util::{FutureExt, TryFutureExt};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::tls::Identity;
use super::unread::Unread;

/// The kernel lowers it to its own limit.
const BACKLOG: u32 = 8192;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// What a connection holds of a body that waits for room. hyper's own bound is over 400 KiB.
const MAX_BUFFER_BYTES: usize = 2 * MAX_HEAD_BYTES;
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct ServerLimits {
    /// Further clients wait in the backlog.
    pub connections: usize,
    /// For the TLS handshake, and then again for the head of the first request.
    pub greeting: Duration,
    /// From an answer to the end of the next request's head, and for a client that stops reading.
    pub idle: Duration,
}

impl Default for ServerLimits {
    /// `idle` exceeds the 60 s of common load balancers, so that they are the side that closes.
    fn default() -> Self {
        Self { connections: 256, greeting: Duration::from_secs(10), idle: Duration::from_secs(75) }
    }
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    identity: Option<Identity>,
    limits: ServerLimits,
}

impl Server {
    /// Takes the address. Clients wait until [`Self::serve`] runs.
    pub fn bind(
        address: SocketAddr,
        identity: Option<Identity>,
        limits: ServerLimits,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit these two.
        socket.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(limits.idle))?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        Ok(Self { address: listener.local_addr()?, listener, identity, limits })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The scheme and the address that was bound.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.identity.is_some() { "https" } else { "http" }, self.address)
    }

    /// Serves until `stop`. The requests under way then get `grace` to finish.
    pub async fn serve(mut self, router: Router, stop: CancellationToken, grace: Duration) {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(_) = open.join_next() => {}
                (stream, peer) = accept(&self.listener), if open.len() < self.limits.connections => {
                    let tls = self.identity.as_mut().map(Identity::acceptor);
                    let (router, stop) = (router.clone(), stop.child_token());
                    open.spawn(Connection { router, stop, limits: self.limits, peer }.run(stream, tls));
                }
            }
        }
        drop(self.listener);
        if timeout(grace, async { while open.join_next().await.is_some() {} }).await.is_err() {
            warn!(connections = open.len(), "cutting off requests that did not finish in time");
        }
    }
}

/// No error ends the server: one concerns a single client, or a shortage of files that will pass.
async fn accept(listener: &TcpListener) -> (TcpStream, Peer) {
    use io::ErrorKind::{ConnectionAborted, ConnectionReset};
    loop {
        match listener.accept().await {
            Ok((stream, from)) => return (stream, Peer(from.ip())),
            Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// The address from which a request came. It travels in the request.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

struct Connection {
    router: Router,
    peer: Peer,
    stop: CancellationToken,
    limits: ServerLimits,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let Some(tls) = tls else { return self.speak_http(stream).await };
        // Boxed, so that a connection without TLS does not carry room for it.
        let handshake = Box::pin(timeout(self.limits.greeting, tls.accept(stream)));
        match self.stop.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.speak_http(Box::new(stream)).await,
            Some(Ok(Err(error))) => debug!(%error, "a TLS handshake failed"),
            Some(Err(_)) | None => {}
        }
    }

    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (router, has_spoken) = (TowerToHyperService::new(self.router), AtomicBool::new(false));
        let service = service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(self.peer);
            has_spoken.store(true, Relaxed);
            let (request, unread) = Unread::watch(request);
            router.call(request).and_then(|response| unread.settle(response).map(Ok))
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.limits.idle)
                .max_header_size(MAX_HEAD_BYTES)
                .max_buf_size(MAX_BUFFER_BYTES)
                .serve_connection(TokioIo::new(stream), service)
        );
        let stayed_silent = async {
            sleep(self.limits.greeting).await;
            !has_spoken.load(Relaxed)
        };
        let ended = tokio::select! {
            biased;
            ended = &mut connection => ended,
            true = stayed_silent => Ok(()),
            () = self.stop.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            debug!(%error, "a connection ended badly");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use axum::routing::any;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::task::JoinHandle;
    use tokio_rustls::TlsConnector;

    use super::*;

    const SHORT: Duration = Duration::from_millis(300);
    const LONG: Duration = Duration::from_hours(1);
    const PATIENT: ServerLimits = ServerLimits { connections: 8, greeting: LONG, idle: LONG };
    const GET: &str = "GET / HTTP/1.1\r\nhost: a\r\n\r\n";
    const UNFINISHED: &str = "PUT / HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";

    /// Echoes each request's body.
    struct Echo {
        address: SocketAddr,
        stop: CancellationToken,
        task: JoinHandle<()>,
    }

    impl Echo {
        fn start(identity: Option<Identity>, limits: ServerLimits, grace: Duration) -> Self {
            let server = Server::bind("127.0.0.1:0".parse().unwrap(), identity, limits).unwrap();
            let (address, stop) = (server.address, CancellationToken::new());
            let router = Router::new().route("/", any(async |body: String| body));
            Self { address, task: tokio::spawn(server.serve(router, stop.clone(), grace)), stop }
        }

        async fn send(&self, text: &str) -> TcpStream {
            let mut stream = TcpStream::connect(self.address).await.unwrap();
            stream.write_all(text.as_bytes()).await.unwrap();
            stream
        }

        async fn is_trusted_by(&self, root: &Path) -> bool {
            let tls = TlsConnector::from(Arc::new(crate::tls::client_config(Some(root)).unwrap()));
            tls.connect("localhost".try_into().unwrap(), self.send("").await).await.is_ok()
        }
    }

    async fn status(stream: &mut TcpStream) -> String {
        let mut start = [0; 12];
        stream.read_exact(&mut start).await.unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    }

    async fn until_closed(mut stream: TcpStream) -> String {
        let mut rest = String::new();
        let _ = stream.read_to_string(&mut rest).await;
        rest
    }

    /// Writes `NAME.crt` and `NAME.key`.
    fn issue(folder: &Path, name: &str) -> [std::path::PathBuf; 2] {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        [("crt", made.cert.pem()), ("key", made.signing_key.serialize_pem())].map(|(kind, pem)| {
            let path = folder.join(name).with_extension(kind);
            std::fs::write(&path, pem).unwrap();
            path
        })
    }

    #[tokio::test]
    async fn a_client_that_does_not_get_to_its_first_request_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let [certificate, key] = issue(folder.path(), "server");
        let tls = Identity::load(&certificate, &key).unwrap();
        for (identity, text) in [(None, ""), (None, "GET / HTTP/1.1\r\nhos"), (Some(tls), "")] {
            let echo = Echo::start(identity, ServerLimits { greeting: SHORT, ..PATIENT }, LONG);
            assert_eq!(until_closed(echo.send(text).await).await, "");
        }
    }

    #[tokio::test]
    async fn a_body_that_no_handler_reads_is_skipped_or_the_close_is_announced() {
        let echo = Echo::start(None, PATIENT, LONG);
        let head = |headers| format!("PUT /nowhere HTTP/1.1\r\n{headers}\r\n\r\n");
        let short = head("transfer-encoding: chunked") + &"1\r\na\r\n".repeat(3) + "0\r\n\r\n";
        let last = "PUT / HTTP/1.1\r\nconnection: close\r\ncontent-length: 2\r\n\r\nhi";
        let both = until_closed(echo.send(&(short + last)).await).await;
        assert!(both.starts_with("HTTP/1.1 404") && both.ends_with("hi"), "{both}");

        let withheld = "expect: 100-continue\r\ncontent-length: 2";
        for headers in ["content-length: 2", "content-length: 100000", withheld] {
            let answer = until_closed(echo.send(&head(headers)).await).await;
            assert!(answer.starts_with("HTTP/1.1 404") && answer.contains("connection: close"));
        }
    }

    #[tokio::test]
    async fn an_idle_connection_is_closed() {
        let echo = Echo::start(None, ServerLimits { idle: SHORT, ..PATIENT }, LONG);
        assert!(until_closed(echo.send(GET).await).await.starts_with("HTTP/1.1 200"));
    }

    #[tokio::test]
    async fn a_client_beyond_the_bound_waits_for_its_turn() {
        let echo = Echo::start(None, ServerLimits { connections: 1, ..PATIENT }, LONG);
        let (mut first, mut second) = (echo.send(GET).await, echo.send(GET).await);
        assert_eq!(status(&mut first).await, "200");
        assert!(timeout(SHORT, status(&mut second)).await.is_err());
        drop(first);
        assert_eq!(status(&mut second).await, "200");
    }

    #[tokio::test]
    async fn a_stop_closes_idle_connections_and_lets_a_request_finish() {
        let echo = Echo::start(None, PATIENT, LONG);
        let (mut idle, mut busy) = (echo.send(GET).await, echo.send(UNFINISHED).await);
        assert_eq!([status(&mut idle).await, status(&mut busy).await], ["200", "100"]);
        echo.stop.cancel();
        until_closed(idle).await;
        busy.write_all(b"hi").await.unwrap();
        assert!(until_closed(busy).await.ends_with("\r\n\r\nhi"));
        echo.task.await.unwrap();
    }

    #[tokio::test]
    async fn a_request_that_outlasts_the_grace_is_cut_off() {
        let echo = Echo::start(None, PATIENT, SHORT);
        let mut stuck = echo.send(UNFINISHED).await;
        assert_eq!(status(&mut stuck).await, "100");
        echo.stop.cancel();
        echo.task.await.unwrap();
        assert!(!until_closed(stuck).await.contains("200"));
    }

    #[tokio::test]
    async fn a_renewed_certificate_is_served_once_its_key_is_there_too() {
        let folder = tempfile::tempdir().unwrap();
        let [[certificate, key], [new_certificate, new_key]] =
            ["live", "new"].map(|name| issue(folder.path(), name));
        let old_certificate = folder.path().join("old.crt");
        std::fs::copy(&certificate, &old_certificate).unwrap();
        assert!(Identity::load(&certificate, &new_key).is_err());
        let echo = Echo::start(Some(Identity::load(&certificate, &key).unwrap()), PATIENT, LONG);

        std::fs::copy(&new_certificate, &certificate).unwrap();
        assert!(echo.is_trusted_by(&old_certificate).await);
        std::fs::copy(&new_key, &key).unwrap();
        while !echo.is_trusted_by(&new_certificate).await {
            sleep(SHORT).await;
        }
        assert!(!echo.is_trusted_by(&old_certificate).await);
    }
}
