//! Keeps the connections of each client certificate and private root apart from all others. Each has
//! its own pools and its own TLS sessions.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::RootCertStore;
use rustls::sign::SingleCertAndKey;

use super::dialler::Dialler;
use super::pools::Pools;
use crate::model::destination::{ClientCertificate, Receiver};
use crate::secrets::sha256;
use crate::tls::{self, Check, Verifier, pem};

/// Beyond this, those that no attempt is using are forgotten.
const MOST_KEPT: usize = 1024;

pub struct Identities {
    dialler: Dialler,
    roots: Arc<RootCertStore>,
    common: Arc<Pools>,
    own: Mutex<HashMap<Fingerprint, Arc<Pools>>>,
}

pub type Fingerprint = [Option<[u8; 32]>; 3];

pub fn fingerprint(receiver: &Receiver) -> Fingerprint {
    let pair = receiver.client_certificate.as_ref();
    let parts =
        [pair.map(|pair| &pair.certificate), pair.map(|pair| &pair.key), receiver.ca.as_ref()];
    parts.map(|pem| pem.map(|pem| sha256(pem.as_bytes())))
}

impl Identities {
    pub fn new(dialler: Dialler, roots: Arc<RootCertStore>) -> Self {
        Self {
            common: Arc::new(Pools::new(dialler.clone())),
            dialler,
            roots,
            own: Mutex::default(),
        }
    }

    /// `None` if the stored PEM is not what the API would have accepted.
    pub fn pools(&self, receiver: Option<&Receiver>) -> Option<Arc<Pools>> {
        let Some(receiver) =
            receiver.filter(|of| of.client_certificate.is_some() || of.ca.is_some())
        else {
            return Some(self.common.clone());
        };
        let name = fingerprint(receiver);
        if let Some(pools) = self.own.lock().get(&name) {
            return Some(pools.clone());
        }
        let pools = Arc::new(Pools::new(self.dialler_for(receiver)?));
        let mut own = self.own.lock();
        if own.len() >= MOST_KEPT {
            own.retain(|_, pools| Arc::strong_count(pools) > 1);
        }
        Some(own.entry(name).or_insert(pools).clone())
    }

    fn dialler_for(&self, receiver: &Receiver) -> Option<Dialler> {
        let mut config = tls::trusting(self.roots.clone()).ok()?;
        if let Some(ca) = &receiver.ca {
            let verifier =
                Verifier::new(Check::IssuerAndName, self.roots.clone(), pem::chain(ca).ok()?);
            config.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        if let Some(ClientCertificate { certificate, key }) = &receiver.client_certificate {
            let identity = pem::identity(pem::chain(certificate).ok()?, key).ok()?;
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        Some(self.dialler.with_tls(config))
    }
}
