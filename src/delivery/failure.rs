//! Says why no response arrived. The libraries' own messages quote the URL or the host, and a URL may
//! hold a credential, so each cause is recognised by its type and put in fixed words.

use std::error::Error;
use std::io;
use std::iter::successors;

use h2::Reason;
use hyper_util::client::legacy::Error as ClientError;
use rustls::{AlertDescription as Alert, CertificateError};

use super::excerpt::HEAD_UNREADABLE;
use super::guard::Blocked;
use super::names::Unresolved;
use super::socket::HeadStart;
use crate::model::attempt::Reply;

type Cause<'a> = &'a (dyn Error + 'static);

pub fn explain(error: &ClientError, proxied: bool) -> Reply {
    if let Some(blocked) = find::<Blocked>(error) {
        return Reply::Blocked(blocked.to_string());
    }
    if let Some(status) = status_before(error) {
        return Reply::Answered {
            status,
            retry_after: None,
            wish: None,
            excerpt: HEAD_UNREADABLE.into(),
        };
    }
    let stage = match (error.is_connect(), proxied) {
        (true, true) => "could not connect through the proxy",
        (true, false) => "could not connect",
        (false, _) => "no answer",
    };
    Reply::Failed(match reason(error) {
        Some(reason) => format!("{stage}: {reason}"),
        None => stage.to_owned(),
    })
}

/// How a receiver declined a request that it has certainly not acted on.
pub enum Untaken {
    OnThatConnection,
    OverHttp2,
}

pub fn untaken(error: &ClientError) -> Option<Untaken> {
    if !error.connect_info()?.is_negotiated_h2() {
        return None;
    }
    if find::<hyper::Error>(error)?.is_canceled() {
        return Some(Untaken::OnThatConnection);
    }
    let http2 = find::<h2::Error>(error).filter(|http2| http2.is_remote())?;
    match http2.reason()? {
        Reason::HTTP_1_1_REQUIRED => Some(Untaken::OverHttp2),
        Reason::REFUSED_STREAM => Some(Untaken::OnThatConnection),
        Reason::NO_ERROR if http2.is_go_away() => Some(Untaken::OnThatConnection),
        _ => None,
    }
}

/// The status of a response whose head then went wrong.
fn status_before(error: &ClientError) -> Option<u16> {
    let http = find::<hyper::Error>(error)?;
    // Other errors can come before the request is written, and so after the last one's answer.
    let was_written = http.is_parse()
        || http.is_incomplete_message()
        || http.source().is_some_and(|cause| cause.is::<io::Error>());
    let mut extras = http::Extensions::new();
    error.connect_info().filter(|_| was_written)?.get_extras(&mut extras);
    extras.get::<HeadStart>()?.status()
}

fn reason(error: &ClientError) -> Option<String> {
    if let Some(unresolved) = find::<Unresolved>(error) {
        return Some(unresolved.to_string());
    }
    if let Some(tls) = find::<rustls::Error>(error) {
        return Some(tls_reason(tls).to_owned());
    }
    if let Some(code) = find::<h2::Error>(error).and_then(h2::Error::reason) {
        return Some(format!("the HTTP/2 stream ended with {code:?}"));
    }
    match (find::<hyper::Error>(error), find::<io::Error>(error)) {
        (_, Some(io)) if io.kind() == io::ErrorKind::TimedOut => Some("timed out".to_owned()),
        (_, Some(io)) if io.raw_os_error().is_some() => Some(io.to_string().to_lowercase()),
        (Some(http), _) if http.is_parse() => Some("the response is not valid HTTP".to_owned()),
        (None, None) => None,
        _ => Some("the connection was closed".to_owned()),
    }
}

fn tls_reason(error: &rustls::Error) -> &'static str {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, UnknownIssuer,
    };
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            UnknownIssuer => "the certificate is not from a trusted issuer, or its chain is short",
            Expired | ExpiredContext { .. } => "the certificate has expired",
            NotValidForName | NotValidForNameContext { .. } => {
                "the certificate is for another host"
            }
            CertificateError::Other(other)
                if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                "the certificate is self-signed, and not trusted"
            }
            _ => "the certificate is not valid",
        },
        rustls::Error::AlertReceived(
            Alert::CertificateRequired
            | Alert::BadCertificate
            | Alert::UnknownCA
            | Alert::CertificateUnknown
            | Alert::CertificateExpired,
        ) => "the server asks for a client certificate that it trusts",
        rustls::Error::InvalidMessage(_) => "the server does not speak TLS on that port",
        _ => "the TLS handshake failed",
    }
}

fn find<T: Error + 'static>(error: &ClientError) -> Option<&T> {
    successors(Some(error as Cause<'_>), |cause| beneath(*cause))
        .find_map(<dyn Error>::downcast_ref)
}

/// `io::Error::source` skips the error that it wraps.
fn beneath(cause: Cause<'_>) -> Option<Cause<'_>> {
    match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as Cause<'_>),
        None => cause.source(),
    }
}
