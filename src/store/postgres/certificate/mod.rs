//! Checks the server's certificate as far as `sslmode` asks.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};

use crate::store::error::StoreError;
pub use crate::tls::Check;
use crate::tls::{self, ServiceTls, TlsError, Verifier};

pub struct TlsOptions {
    pub files: ServiceTls,
    pub check: Check,
    /// Whether the check is the default for another machine, and not what the URL asks.
    pub is_checked_unasked: bool,
    /// Whether the handshake names the host (SNI).
    pub sends_name: bool,
    /// Whether the handshake starts at once, with no request for TLS before it.
    pub is_direct: bool,
}

pub fn client_config(options: &TlsOptions) -> Result<ClientConfig, StoreError> {
    let unusable = |error: TlsError| StoreError::Unusable(error.to_string());
    let mut config = options.files.client_config().map_err(unusable)?;
    let verifier = verifier(options.check, &options.files).map_err(unusable)?;
    config.dangerous().set_certificate_verifier(Arc::new(verifier));
    config.enable_sni = options.sends_name;
    if options.is_direct {
        config.alpn_protocols = vec![b"postgresql".to_vec()];
    }
    Ok(config)
}

fn verifier(check: Check, files: &ServiceTls) -> Result<Verifier, TlsError> {
    let system = if check == Check::Nothing { RootCertStore::empty() } else { tls::roots(None)? };
    let named = files.ca_file.as_deref().map(tls::certificates).transpose()?;
    Ok(Verifier::new(check, Arc::new(system), named.unwrap_or_default()))
}
