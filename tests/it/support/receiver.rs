//! A webhook receiver on loopback, which records what arrives and answers as it is told.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio_rustls::TlsAcceptor;

use super::Authority;
use super::PUBLIC_URL;
use super::{Identity, PATIENCE, within};

/// Answers 200 unless a path has a script. It keeps its port until the test's runtime ends.
#[derive(Clone)]
pub struct Receiver {
    address: SocketAddr,
    scheme: &'static str,
    state: Arc<State>,
}

type Script = Box<dyn FnMut(&Request) -> Answer + Send>;

#[derive(Default)]
struct State {
    scripts: Mutex<HashMap<String, Script>>,
    requests: watch::Sender<Vec<Request>>,
    is_forgetful: AtomicBool,
    released: Notify,
    connections: AtomicUsize,
    unanswered: AtomicUsize,
    peak: AtomicUsize,
}

impl Receiver {
    pub async fn start() -> Self {
        Self::listen("127.0.0.1:0", None).await
    }

    pub async fn on_ipv6() -> Self {
        Self::listen("[::1]:0", None).await
    }

    pub async fn with_tls(identity: &Identity) -> Self {
        Self::listen("127.0.0.1:0", Some(identity.acceptor())).await
    }

    /// Takes only clients whose certificate `authority` has signed.
    pub async fn with_mutual_tls(identity: &Identity, authority: &Authority) -> Self {
        Self::listen("127.0.0.1:0", Some(identity.acceptor_demanding(authority))).await
    }

    async fn listen(address: &str, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let receiver = Self {
            address: listener.local_addr().unwrap(),
            scheme: if tls.is_some() { "https" } else { "http" },
            state: Arc::default(),
        };
        tokio::spawn(receiver.state.clone().accept(listener, tls));
        receiver
    }

    /// Keeps no request, for a test that gets too many. Its scripts still see each one.
    #[must_use]
    pub fn forgetful(self) -> Self {
        self.state.is_forgetful.store(true, SeqCst);
        self
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    pub fn url(&self, path: &str) -> String {
        self.origin() + path
    }

    /// Gives the URL of `path`, which from now on gives `answers` in turn and then repeats the last.
    pub fn answering(&self, path: &str, answers: impl IntoIterator<Item = Answer>) -> String {
        let answers = Vec::from_iter(answers);
        let mut asked = 0;
        self.scripted(path, move |_| {
            asked += 1;
            answers[asked.min(answers.len()) - 1].clone()
        })
    }

    /// Gives the URL of `path`, which from now on answers as `script` says.
    pub fn scripted(
        &self,
        path: &str,
        script: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> String {
        self.state.scripts.lock().insert(path.to_owned(), Box::new(script));
        self.url(path)
    }

    /// Answers the requests that are being held now.
    pub fn release(&self) {
        self.state.released.notify_waiters();
    }

    /// What has arrived so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.borrow().clone()
    }

    /// What has arrived so far for one job.
    pub fn requests_for(&self, job: &str) -> Vec<Request> {
        let requests = self.state.requests.borrow();
        requests.iter().filter(|request| request.job() == job).cloned().collect()
    }

    /// Waits until at least `count` requests have arrived, and gives them all.
    pub async fn received(&self, count: usize) -> Vec<Request> {
        self.received_within(PATIENCE, count).await
    }

    pub async fn received_within(&self, limit: Duration, count: usize) -> Vec<Request> {
        let mut requests = self.state.requests.subscribe();
        let enough = async { requests.wait_for(|all| all.len() >= count).await.unwrap().clone() };
        within(limit, &format!("{count} requests"), enough).await
    }

    /// Waits for the first request of one job.
    pub async fn first_for(&self, job: &str) -> Request {
        let mut requests = self.state.requests.subscribe();
        let arrived = requests.wait_for(|all| all.iter().any(|request| request.job() == job));
        drop(within(PATIENCE, &format!("a request for {job}"), arrived).await);
        self.requests_for(job).remove(0)
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    /// The most requests that were ever waiting for their answers at once.
    pub fn peak_concurrency(&self) -> usize {
        self.state.peak.load(SeqCst)
    }
}

impl State {
    async fn accept(self: Arc<Self>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            self.connections.fetch_add(1, SeqCst);
            let (state, tls) = (self.clone(), tls.clone());
            tokio::spawn(async move {
                match tls {
                    Some(tls) => state.serve(tls.accept(stream).await?).await,
                    None => state.serve(stream).await,
                }
            });
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let service = service_fn(|request| self.respond(request));
        let served = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        served.await.map_err(io::Error::other)
    }

    async fn respond(&self, request: http::Request<Incoming>) -> io::Result<http::Response<Body>> {
        let at = Timestamp::now();
        let _unanswered = Unanswered::count(self);
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let target = head.uri.to_string();
        let request = Request { at, method: head.method, target, headers: head.headers, body };
        let scripted = self.scripts.lock().get_mut(head.uri.path()).map(|script| script(&request));
        let answer = scripted.unwrap_or_else(|| Answer::status(200));
        // Taken first, so that a test that sees the request cannot release it too soon.
        let released = self.released.notified();
        if !self.is_forgetful.load(SeqCst) {
            self.requests.send_modify(|requests| requests.push(request));
        }
        match answer.timing {
            Timing::AtOnce => {}
            Timing::After(pause) => tokio::time::sleep(pause).await,
            Timing::WhenReleased => released.await,
            Timing::Never => std::future::pending().await,
            Timing::Close => return Err(io::ErrorKind::ConnectionAborted.into()),
        }
        Ok(answer.into_response())
    }
}

/// Counts a request until it is answered or its sender hangs up.
struct Unanswered<'a>(&'a State);

impl<'a> Unanswered<'a> {
    fn count(state: &'a State) -> Self {
        state.peak.fetch_max(state.unanswered.fetch_add(1, SeqCst) + 1, SeqCst);
        Self(state)
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.0.unanswered.fetch_sub(1, SeqCst);
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// When its headers had arrived.
    pub at: Timestamp,
    pub method: Method,
    /// The path and query, or the whole URL if the receiver was used as a proxy.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// Asserts that the header does not stand twice.
    #[track_caller]
    pub fn header(&self, name: &str) -> Option<&str> {
        assert!(self.headers.get_all(name).iter().count() <= 1, "{name} repeats in {self:?}");
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The job's id.
    pub fn job(&self) -> &str {
        self.header("webhook-id").unwrap()
    }

    /// The path of one call to the attempt's ack URL.
    pub fn ack_path(&self, call: &str) -> String {
        let url = self.header("duehook-ack-url").unwrap();
        format!("{}/{call}", url.strip_prefix(PUBLIC_URL).unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Asks the `standardwebhooks` crate, which takes only bodies in UTF-8.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&self.body, &self.headers).is_ok()
    }

    /// Never early is exact. The bound on lateness is loose, because the machine may be busy.
    #[track_caller]
    pub fn assert_on_time(&self, due: Timestamp) {
        assert!(self.at >= due, "due at {due}, but arrived early, at {}", self.at);
        assert!(
            self.at < due + Duration::from_secs(10),
            "due at {due}, but arrived at {}",
            self.at
        );
    }
}

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// What the receiver does with a request.
#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    repeat_body_every: Option<Duration>,
    timing: Timing,
}

#[derive(Clone, Copy)]
enum Timing {
    AtOnce,
    After(Duration),
    WhenReleased,
    Never,
    Close,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        let (headers, body) = Default::default();
        Self { status, headers, body, repeat_body_every: None, timing: Timing::AtOnce }
    }

    /// Keeps the connection open and sends nothing.
    pub fn hang() -> Self {
        Self { timing: Timing::Never, ..Self::status(200) }
    }

    /// Closes the connection without a word.
    pub fn close() -> Self {
        Self { timing: Timing::Close, ..Self::status(200) }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sends the body again and again, for ever.
    pub fn streaming_every(self, pause: Duration) -> Self {
        Self { repeat_body_every: Some(pause), ..self }
    }

    pub fn after(self, pause: Duration) -> Self {
        Self { timing: Timing::After(pause), ..self }
    }

    /// Waits for [`Receiver::release`].
    pub fn held(self) -> Self {
        Self { timing: Timing::WhenReleased, ..self }
    }

    fn into_response(self) -> http::Response<Body> {
        let body = match self.repeat_body_every {
            None => Full::new(self.body).boxed_unsync(),
            Some(pause) => {
                let frames = futures_util::stream::unfold(self.body, move |chunk| async move {
                    tokio::time::sleep(pause).await;
                    Some((Ok(Frame::data(chunk.clone())), chunk))
                });
                StreamBody::new(frames).boxed_unsync()
            }
        };
        let mut response = http::Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        response.body(body).unwrap()
    }
}
