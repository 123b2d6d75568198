//! Checks a server's certificate against the system's roots and some that were named for it. With
//! those, it also takes the certificates that people make by hand.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::homemade::{Homemade, is_signed};
use super::{provider, public_key};

/// How much of the server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    /// The named ones, and then the system's, which many verifiers share.
    roots: [Arc<RootCertStore>; 2],
    named_roots: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        check: Check,
        system: Arc<RootCertStore>,
        named_roots: Vec<CertificateDer<'static>>,
    ) -> Self {
        let mut named = RootCertStore::empty();
        named.add_parsable_certificates(named_roots.iter().cloned());
        let algorithms = provider().signature_verification_algorithms;
        Self { check, roots: [Arc::new(named), system], named_roots, algorithms }
    }

    fn verify_as_on_the_web(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: Option<&ServerName<'_>>,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let (parsed, algorithms) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        let verify = |roots| {
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)
        };
        let [named, system] = &self.roots;
        match verify(named) {
            Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                verify(system)?
            }
            verdict => verdict?,
        }
        name.map_or(Ok(()), |name| verify_server_name(&parsed, name))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let name = match self.check {
            Check::Nothing => return Ok(ServerCertVerified::assertion()),
            Check::Issuer => None,
            Check::IssuerAndName => Some(name),
        };
        self.verify_as_on_the_web(certificate, chain, name, now).or_else(|refusal| {
            let homemade = Homemade::recognise(certificate, &self.named_roots).ok_or(refusal)?;
            homemade.verify_issuer(chain, now, self.algorithms.all)?;
            name.map_or(Ok(()), |name| homemade.verify_name(name))
        })?;
        Ok(ServerCertVerified::assertion())
    }

    // Both of these go by the bare key, since rustls cannot read an X.509 v1 certificate.

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        let holds = self.algorithms.mapping.iter().any(|(scheme, algorithms)| {
            *scheme == signed.scheme && is_signed(message, signed.signature(), &key, algorithms)
        });
        holds.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
