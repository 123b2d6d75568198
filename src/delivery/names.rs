//! Resolving host names, so that only addresses that the guard has passed are dialled.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SetOnce};
use tokio::time::{Instant, timeout};
use tower::{BoxError, Service};

use super::guard::{AddressGuard, Blocked};

/// Each look-up holds one of the runtime's blocking threads, on which SQLite's reads run too. The
/// runtime must have more than this, so that names which hang cannot stall the store.
pub const MAX_LOOKUPS: usize = 2048;
const TURN_PATIENCE: Duration = Duration::from_secs(10);
/// How long an answer is used again. A failure is not.
const ANSWER_LIFETIME: Duration = Duration::from_secs(5);
/// How long a request for the proxy waits for the node's own look-up of its host.
const PROXY_PATIENCE: Duration = Duration::from_secs(2);

#[async_trait]
pub trait Resolver: Send + Sync {
    async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

/// The operating system's resolver.
pub struct SystemResolver {
    turns: Semaphore,
}

impl Default for SystemResolver {
    fn default() -> Self {
        Self { turns: Semaphore::new(MAX_LOOKUPS) }
    }
}

#[async_trait]
impl Resolver for SystemResolver {
    async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let _turn = timeout(TURN_PATIENCE, self.turns.acquire()).await?;
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the host name did not resolve")]
pub struct Unresolved;

#[derive(Debug, thiserror::Error)]
#[error(
    "the look-up of the host name timed out, so the address guard could not judge it: the node's \
     DNS must answer or refuse within 2 s"
)]
pub struct Unjudged;

#[derive(Clone)]
struct Answer {
    asked_at: Instant,
    /// Empty if the name did not resolve.
    addresses: Arc<SetOnce<Vec<IpAddr>>>,
}

#[derive(Clone)]
pub struct Names {
    resolver: Arc<dyn Resolver>,
    guard: AddressGuard,
    answers: Arc<Mutex<HashMap<String, Answer>>>,
}

impl Names {
    pub fn new(resolver: Arc<dyn Resolver>, guard: AddressGuard) -> Self {
        Self { resolver, guard, answers: Arc::default() }
    }

    /// Refuses a name if any of its addresses is blocked: for when a proxy picks which to dial.
    /// One that fails at once passes, because networks that need a proxy often have no outside DNS.
    pub async fn check_all(&self, name: &str) -> Result<Result<(), Blocked>, Unjudged> {
        let answer = self.look_up(name);
        let addresses = timeout(PROXY_PATIENCE, answer.addresses.wait()).await.or(Err(Unjudged))?;
        // A caller that joins a look-up late sees the resolver's own timeout as a quick failure.
        if addresses.is_empty() && answer.asked_at.elapsed() >= PROXY_PATIENCE {
            return Err(Unjudged);
        }
        Ok(addresses.iter().try_for_each(|address| self.guard.check(*address)))
    }

    /// All callers share one look-up of a name. A look-up cannot be cancelled, so a burst for one
    /// slow name would otherwise take the turns of every other.
    fn look_up(&self, name: &str) -> Answer {
        let mut answers = self.answers.lock();
        if let Some(answer) = answers.get(name) {
            return answer.clone();
        }
        let answer = Answer { asked_at: Instant::now(), addresses: Arc::default() };
        answers.insert(name.to_owned(), answer.clone());
        tokio::spawn(self.clone().fill(name.to_owned(), answer.clone()));
        answer
    }

    async fn fill(self, name: String, answer: Answer) {
        let addresses = self.resolver.addresses(&name).await.unwrap_or_default();
        if addresses.is_empty() {
            self.answers.lock().remove(&name);
            let _ = answer.addresses.set(addresses);
        } else {
            let _ = answer.addresses.set(addresses);
            tokio::time::sleep(ANSWER_LIFETIME).await;
            self.answers.lock().remove(&name);
        }
    }
}

/// The client dials exactly what this returns, so a name that changes its answer gains nothing.
impl Service<Name> for Names {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let (answer, guard) = (self.look_up(name.as_str()), self.guard.clone());
        Box::pin(async move {
            let addresses = answer.addresses.wait().await;
            let open = addresses.iter().filter(|address| guard.check(**address).is_ok());
            let open: Vec<_> = open.map(|address| SocketAddr::new(*address, 0)).collect();
            if open.is_empty() {
                guard.check(*addresses.first().ok_or(Unresolved)?)?;
            }
            Ok(open.into_iter())
        })
    }
}
