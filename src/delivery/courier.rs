//! Makes one attempt: checks the URL, sends the request, and reads the answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http::header::AUTHORIZATION;
use http_body_util::Full;

use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::dialler::Dialler;
use super::guard::{AddressGuard, Blocked};
use super::identities::{Identities, fingerprint};
use super::kept::{self, Kept};
use super::names::{Names, Resolver, SystemResolver};
use super::pools::{Answer, Pools};
use super::request::{self, Parcel, Request};
use super::signature::Signer;
use super::tokens::{self, Bearer, Denial, GoogleGrant, Grant, Token, Tokens};
use super::{failure, jwt, response};
use crate::model::attempt::Reply;
use crate::model::destination::Receiver;
use crate::model::duration;
use crate::model::id::TenantId;
use crate::model::time::Time;
use crate::secrets::sha256;
use crate::tls::{self, TlsError};
use crate::turns::Turns;

pub const INVALID_JOB: &str = "the stored job does not make a valid request";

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
    large_bodies: Arc<Turns>,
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
            large_bodies: Arc::new(kept::rooms()),
            guard: config.guard,
            proxied_names,
            https_only: config.https_only,
            public_url: config.public_url.trim_end_matches('/').into(),
        })
    }

    /// What can be said of a new URL without a look-up.
    pub fn admits(&self, url: &Url) -> Result<(), Blocked> {
        self.may_call(url)?;
        // What a name means behind a proxy is for the proxy to say.
        if self.proxied_names.is_some() { Ok(()) } else { self.guard.check_prospects(url) }
    }

    /// This is asked for every request, because the settings may have changed since its URL was
    /// admitted, and because a literal address never reaches the resolver.
    fn may_call(&self, url: &Url) -> Result<(), Blocked> {
        if self.https_only && url.scheme() != "https" {
            return Err(Blocked::NotHttps);
        }
        self.guard.check_url(url)
    }

    pub fn issuer(&self, tenant: TenantId) -> String {
        jwt::issuer(&self.public_url, tenant)
    }

    pub fn ack_url(&self, token: &str) -> String {
        request::ack_url(&self.public_url, token)
    }

    /// The signed request of an attempt, for a caller that has pulled it. Nothing is sent.
    pub fn hand_over(&self, parcel: Parcel<'_>, signer: &Signer) -> Option<http::Request<Bytes>> {
        let mut url = Url::parse(&parcel.spec.url).ok()?;
        let body = parcel.body.clone();
        Some(request::build(parcel, &mut url, signer, &self.public_url)?.map(|_| body))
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
        let started = Instant::now();
        let Parcel { spec, receiver, now, .. } = parcel;
        let deadline = started + spec.timeout;
        if spec.to.is_some() && receiver.is_none() {
            return Err(Reply::Failed("its destination has been deleted".to_owned()));
        }
        let mut url = Url::parse(&spec.url).map_err(|_| damaged())?;
        let pools = self.identities.pools(receiver).ok_or_else(damaged)?;
        self.may_call(&url).map_err(blocked)?;

        let bearer = match parcel.credentials() {
            Some(receiver) => {
                let tenant = signer.tenant();
                let timeout = spec.timeout;
                self.bearer(Errand { tenant, receiver, pools: &pools, timeout, now }).await?
            }
            None => None,
        };
        let mut request =
            request::build(parcel, &mut url, signer, &self.public_url).ok_or_else(damaged)?;
        if let Some(bearer) = &bearer {
            request.headers_mut().insert(AUTHORIZATION, bearer.header.clone());
        }

        let answer = timeout_at(deadline, self.call(&pools, &url, request)).await;
        let (response, _seat) = answer.map_err(|_| Reply::Failed(timed_out(spec.timeout)))??;
        let (head, body) = response.into_parts();
        if let Some(bearer) = bearer
            && matches!(head.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
        {
            bearer.note_refusal();
        }
        let now = now + started.elapsed();
        if !spec.tells_of(head.status.as_u16()) {
            return Ok((response::read(&head, body, &url, spec, deadline, now).await, None));
        }
        let kept =
            Box::pin(kept::read(&head, body, deadline, &self.large_bodies, signer.tenant())).await;
        let body = Full::new(kept.response.body.clone());
        Ok((Box::pin(response::read(&head, body, &url, spec, deadline, now)).await, Some(kept)))
    }

    /// The token that the receiver demands, if it demands one. The futures are boxed, or every
    /// attempt would carry room for a second request.
    async fn bearer(&self, errand: Errand<'_>) -> Result<Option<Bearer>, Reply> {
        if let Some(oauth2) = &errand.receiver.oauth2 {
            return Box::pin(self.bearer_by(oauth2, errand)).await.map(Some);
        }
        if let Some(google) = &errand.receiver.google_id_token {
            let grant = GoogleGrant::new(google, &errand.receiver.url);
            return Box::pin(self.bearer_by(&grant, errand)).await.map(Some);
        }
        Ok(None)
    }

    async fn bearer_by<G: Grant>(&self, grant: &G, errand: Errand<'_>) -> Result<Bearer, Reply> {
        // A token may be bound to the client certificate with which it was fetched.
        let owner = (errand.tenant, grant, fingerprint(errand.receiver));
        let key = sha256(&serde_json::to_vec(&owner).map_err(|_| damaged())?);
        let fetch = || self.clone().fetch(grant.clone(), errand.pools.clone(), errand.now);
        let bearer = timeout(errand.timeout, self.tokens.bearer(key, fetch)).await;
        let bearer = bearer.unwrap_or_else(|_| Err(timed_out(errand.timeout)));
        bearer.map_err(|why| Reply::Failed(format!("no {}: {why}", G::NOUN)))
    }

    async fn fetch(self, grant: impl Grant, pools: Arc<Pools>, now: Time) -> Result<Token, Denial> {
        let unusable = || Denial::new("the stored credentials do not make a valid request");
        let mut url = Url::parse(grant.token_url()).map_err(|_| unusable())?;
        self.may_call(&url).map_err(Denial::new)?;
        let request = tokens::request(&grant, &mut url, now).ok_or_else(unusable)?;
        match self.call(&pools, &url, request).await {
            Ok((response, _seat)) => tokens::read(&grant, response, now).await,
            Err(Reply::Failed(why) | Reply::Blocked(why)) => Err(Denial::new(why)),
            Err(Reply::Answered { .. }) => {
                Err(Denial::new("its server's answer is not valid HTTP"))
            }
        }
    }

    async fn call<'a>(
        &self,
        pools: &'a Pools,
        url: &Url,
        request: Request,
    ) -> Result<Answer<'a>, Reply> {
        self.check_for_proxy(url).await?;
        pools
            .send(request)
            .await
            .map_err(|error| failure::explain(&error, self.proxied_names.is_some()))
    }

    /// A proxy resolves names itself, so only it can judge the address that is dialled. The node
    /// still refuses a name that it sees to be blocked.
    async fn check_for_proxy(&self, url: &Url) -> Result<(), Reply> {
        let Some((names, name)) = self.proxied_names.as_ref().zip(url.domain()) else {
            return Ok(());
        };
        let verdict = names.check_all(name).await.map_err(|why| Reply::Failed(why.to_string()))?;
        verdict.map_err(blocked)
    }
}

/// An attempt, as far as getting its token goes.
struct Errand<'a> {
    tenant: TenantId,
    receiver: &'a Receiver,
    pools: &'a Arc<Pools>,
    timeout: Duration,
    now: Time,
}

fn timed_out(timeout: Duration) -> String {
    format!("timed out after {}", duration::display(timeout))
}

fn damaged() -> Reply {
    Reply::Failed(INVALID_JOB.to_owned())
}

fn blocked(reason: Blocked) -> Reply {
    Reply::Blocked(reason.to_string())
}
