//! Makes one attempt: checks the URL, sends the request, and reads the answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::dialler::Dialler;
use super::guard::{AddressGuard, Blocked};
use super::identities::{Identities, fingerprint};
use super::kept::{self, Kept, LARGE_BODIES};
use super::names::{Names, Resolver, SystemResolver};
use super::oauth::Tokens;
use super::pools::{Answer, Pools};
use super::request::{self, Parcel, Request};
use super::signature::Signer;
use super::{failure, jwt, oauth, response};
use crate::model::attempt::Reply;
use crate::model::destination::OAuth2;
use crate::model::duration;
use crate::model::id::TenantId;
use crate::tls::{self, TlsError};
use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use http_body_util::Full;
use tokio::sync::Semaphore;

/// How long a request for the proxy waits for the node's own look-up of its host.
const PROXY_LOOKUP_PATIENCE: Duration = Duration::from_secs(2);

pub struct CourierConfig {
    pub guard: AddressGuard,
    /// A PEM file of roots to trust beside the system's.
    pub extra_roots: Option<PathBuf>,
    /// An HTTP proxy for every delivery. The proxy variables of the environment are ignored.
    pub proxy: Option<Url>,
    pub https_only: bool,
    /// The base of a JWT's issuer, and of the URLs at which receivers report.
    pub public_url: String,
    pub resolver: Arc<dyn Resolver>,
}

impl Default for CourierConfig {
    fn default() -> Self {
        Self {
            guard: AddressGuard::default(),
            extra_roots: None,
            proxy: None,
            https_only: false,
            public_url: String::new(),
            resolver: Arc::new(SystemResolver::default()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CourierError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the proxy's URL is not one that HTTP allows")]
    Proxy,
}

/// Sends jobs. Clones share their connections.
#[derive(Clone)]
pub struct Courier {
    identities: Arc<Identities>,
    tokens: Arc<Tokens>,
    large_bodies: Arc<Semaphore>,
    guard: AddressGuard,
    /// Set behind a proxy, where the client resolves no name but the proxy's.
    proxied_names: Option<Names>,
    https_only: bool,
    public_url: Arc<str>,
}

impl Courier {
    pub fn new(config: CourierConfig) -> Result<Self, CourierError> {
        let roots = Arc::new(tls::roots(config.extra_roots.as_deref())?);
        let tls = tls::trusting(roots.clone())?;
        let names = Names::new(config.resolver, config.guard.clone());
        let (dialler, proxied_names) = match config.proxy {
            Some(proxy) => (Dialler::through(proxy, tls).ok_or(CourierError::Proxy)?, Some(names)),
            None => (Dialler::direct(names, tls), None),
        };
        Ok(Self {
            identities: Arc::new(Identities::new(dialler, roots)),
            tokens: Arc::default(),
            large_bodies: Arc::new(Semaphore::new(LARGE_BODIES)),
            guard: config.guard,
            proxied_names,
            https_only: config.https_only,
            public_url: config.public_url.trim_end_matches('/').into(),
        })
    }

    /// What can be said of a URL without a look-up. It is asked again for every attempt, because
    /// the settings may have changed, and because a literal address never reaches the resolver.
    pub fn admits(&self, url: &Url) -> Result<(), Blocked> {
        if self.https_only && url.scheme() != "https" {
            return Err(Blocked::NotHttps);
        }
        self.guard.check_url(url)
    }

    pub fn issuer(&self, tenant: TenantId) -> String {
        jwt::issuer(&self.public_url, tenant)
    }

    /// Makes one attempt, within the job's timeout. It keeps the response if a notice will tell of
    /// it. Dropping the future abandons the request.
    pub async fn exchange(&self, parcel: Parcel<'_>, signer: &Signer) -> (Reply, Option<Kept>) {
        self.try_exchange(parcel, signer).await.unwrap_or_else(|failure| (failure, None))
    }

    async fn try_exchange(
        &self,
        parcel: Parcel<'_>,
        signer: &Signer,
    ) -> Result<(Reply, Option<Kept>), Reply> {
        let (started, Parcel { spec, receiver, now, .. }) = (Instant::now(), &parcel);
        let (spec, receiver, now, deadline) = (*spec, *receiver, *now, started + spec.timeout);
        let timed_out = || format!("timed out after {}", duration::display(spec.timeout));
        if spec.to.is_some() && receiver.is_none() {
            return Err(Reply::Failed("its destination has been deleted".to_owned()));
        }
        let mut url = Url::parse(&spec.url).map_err(|_| damaged())?;
        let pools = self.identities.pools(receiver).ok_or_else(damaged)?;
        self.admits(&url).map_err(blocked)?;
        let mut bearer = None;
        // A job's own way of filling `Authorization` comes first.
        if let Some((receiver, oauth2)) = receiver.and_then(|of| Some((of, of.oauth2.as_ref()?)))
            && spec.authorizations() == 0
        {
            let grant = self.tokens.grant(oauth2, fingerprint(receiver));
            // Boxed, or every attempt would carry room for a second request.
            let token = Box::pin(timeout_at(
                deadline,
                grant.authorization(self.fetch_token(oauth2, &pools)),
            ))
            .await;
            let token = token.unwrap_or_else(|_| Err(timed_out()));
            bearer = Some((
                token.map_err(|why| Reply::Failed(format!("no OAuth token: {why}")))?,
                grant,
            ));
        }
        let mut request =
            request::build(parcel, &mut url, signer, &self.public_url).ok_or_else(damaged)?;
        request
            .headers_mut()
            .extend(bearer.as_ref().map(|(token, _)| (AUTHORIZATION, token.clone())));
        let answer = timeout_at(deadline, self.call(&pools, &url, request)).await;
        let (response, _seat) = answer.map_err(|_| Reply::Failed(timed_out()))??;
        if let Some((token, grant)) =
            bearer.filter(|_| response.status() == StatusCode::UNAUTHORIZED)
        {
            grant.forget(&token);
        }
        let ((head, body), now) = (response.into_parts(), now + started.elapsed());
        if !spec.tells_of(head.status.as_u16()) {
            return Ok((response::read(&head, body, &url, deadline, now).await, None));
        }
        let kept = Box::pin(kept::read(&head, body, deadline, &self.large_bodies)).await;
        let body = Full::new(kept.response.body.clone());
        Ok((Box::pin(response::read(&head, body, &url, deadline, now)).await, Some(kept)))
    }

    async fn fetch_token(
        &self,
        oauth2: &OAuth2,
        pools: &Pools,
    ) -> Result<(HeaderValue, Duration), String> {
        let unusable = "its URL is not valid";
        let mut url = Url::parse(&oauth2.token_url).or(Err(unusable))?;
        self.admits(&url).map_err(|why| why.to_string())?;
        let request = oauth::request(oauth2, &mut url).ok_or(unusable)?;
        match self.call(pools, &url, request).await {
            Ok((response, _seat)) => oauth::read(response).await,
            Err(Reply::Failed(why) | Reply::Blocked(why)) => Err(why),
            Err(Reply::Answered { .. }) => Err("its server's answer is not valid HTTP".to_owned()),
        }
    }

    async fn call<'a>(
        &self,
        pools: &'a Pools,
        url: &Url,
        request: Request,
    ) -> Result<Answer<'a>, Reply> {
        self.check_for_proxy(url).await.map_err(blocked)?;
        pools
            .send(request)
            .await
            .map_err(|error| failure::explain(&error, self.proxied_names.is_some()))
    }

    /// A proxy resolves names itself, so only it can judge the address that is dialled. The node
    /// still refuses a name that it sees to be blocked. It passes on one that it cannot resolve,
    /// because networks that need a proxy often have no outside DNS.
    async fn check_for_proxy(&self, url: &Url) -> Result<(), Blocked> {
        let Some((names, name)) = self.proxied_names.as_ref().zip(url.domain()) else {
            return Ok(());
        };
        timeout(PROXY_LOOKUP_PATIENCE, names.check_all(name)).await.unwrap_or(Ok(()))
    }
}

fn damaged() -> Reply {
    Reply::Failed("the stored job does not make a valid request".to_owned())
}

fn blocked(reason: Blocked) -> Reply {
    Reply::Blocked(reason.to_string())
}
