//! The rules for a destination, and for the path that a job adds to one.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use utoipa::ToSchema;

use super::destination::{ClientAuth, ClientCertificate, Kind, OAuth2, Receiver};
use super::header::Headers;
use super::http_url::{self, Guard, HttpUrl};
use super::invalid::{At, Invalid};
use super::name::Name;
use super::redact;
use super::spec_fields::{RetryFields, checked_timeout, distinct};
use super::tenant::Rotating;
use crate::{secrets, tls};

pub const MAX_MEMBERS: usize = 100;
const MAX_PEM_BYTES: usize = 32 * 1024;
const MAX_OAUTH_BYTES: usize = 4096;

/// A [`Receiver`] as a caller gave it.
pub struct ReceiverFields {
    pub url: HttpUrl,
    pub headers: Headers,
    pub timeout: Option<Duration>,
    pub retry: RetryFields,
    pub flow: Option<Name>,
    pub jwt: bool,
    pub on_success: Option<HttpUrl>,
    pub on_failure: Option<HttpUrl>,
    pub oauth2: Option<OAuth2Fields>,
    pub client_certificate: Option<ClientCertificate>,
    pub ca: Option<String>,
}

pub struct OAuth2Fields {
    pub token_url: HttpUrl,
    pub client_id: String,
    pub client_secret: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub client_auth: ClientAuth,
}

/// What a `PUT` asks of a destination's own signing secret.
#[derive(Clone, Default)]
pub enum SigningWish {
    #[default]
    None,
    /// The one that it has, or else a new one.
    Any,
    /// The one that it has, which the caller knows only as the redaction mark.
    Kept,
    Given(Vec<u8>),
}

/// A destination that is valid but for what depends on the stored one.
#[derive(Clone)]
pub struct DestinationDraft {
    pub kind: Kind,
    pub signing: SigningWish,
}

impl DestinationDraft {
    pub fn group(members: Vec<Name>) -> Self {
        Self { kind: Kind::Group(distinct(members)), signing: SigningWish::None }
    }

    pub fn receiver(
        fields: ReceiverFields,
        signing: SigningWish,
        guard: &impl Guard,
    ) -> Result<Self, Invalid> {
        let admitted =
            |url: Option<HttpUrl>, at| url.map(|url| url.admitted(guard, at)).transpose();
        let receiver = Receiver {
            url: fields.url.admitted(guard, "/url")?,
            headers: fields.headers.into_pairs(),
            timeout: fields.timeout.map(checked_timeout).transpose()?,
            retry: fields.retry.into_parts()?,
            flow: fields.flow.map(String::from),
            jwt: fields.jwt,
            on_success: admitted(fields.on_success, "/on_success")?,
            on_failure: admitted(fields.on_failure, "/on_failure")?,
            oauth2: fields.oauth2.map(|oauth2| oauth2.into_grant(guard)).transpose()?,
            client_certificate: fields.client_certificate,
            ca: fields.ca,
            signing: None,
            given_url: None,
        };
        if receiver.authorizations() > 1 {
            let pointer = match (&receiver.oauth2, receiver.jwt) {
                (Some(_), _) => "/oauth2",
                (None, true) => "/jwt",
                (None, false) => "/headers/authorization",
            };
            let detail = "only one of `oauth2`, `jwt`, an Authorization header and userinfo in the \
                          URL may be given";
            return Err(Invalid::new(pointer, detail));
        }
        Ok(Self { kind: Kind::Receiver(Box::new(receiver)), signing })
    }

    /// What to store in place of `old`.
    pub fn replacing(mut self, old: Option<&Receiver>) -> Result<Kind, Invalid> {
        let Kind::Receiver(receiver) = &mut self.kind else { return Ok(self.kind) };
        receiver.restore(old)?;
        check_tls(receiver)?;
        receiver.signing = match (self.signing, old.and_then(|old| old.signing.clone())) {
            (SigningWish::None, _) => None,
            (SigningWish::Given(secret), Some(kept)) if secret == kept.current => Some(kept),
            (SigningWish::Given(secret), _) => Some(Rotating::new(secret)),
            (SigningWish::Any | SigningWish::Kept, Some(kept)) => Some(kept),
            (SigningWish::Any, None) => Some(Rotating::new(secrets::new_signing_secret())),
            (SigningWish::Kept, None) => return Err(redact::refusal("/signing_secret")),
        };
        Ok(self.kind)
    }
}

fn check_tls(receiver: &Receiver) -> Result<(), Invalid> {
    let usable = |pem: &str, pointer| match pem.len() {
        _ if !receiver.url.starts_with("https:") => {
            Err(Invalid::new(pointer, "needs an https URL"))
        }
        ..=MAX_PEM_BYTES => Ok(()),
        _ => Err(Invalid::new(pointer, format_args!("may have at most {MAX_PEM_BYTES} bytes"))),
    };
    if let Some(ClientCertificate { certificate, key }) = &receiver.client_certificate {
        usable(certificate, "/client_certificate/certificate")?;
        usable(key, "/client_certificate/key")?;
        let chain = tls::pem::chain(certificate).at("/client_certificate/certificate")?;
        tls::pem::identity(chain, key).at("/client_certificate/key")?;
    }
    if let Some(ca) = &receiver.ca {
        usable(ca, "/ca")?;
        tls::pem::chain(ca).at("/ca")?;
    }
    Ok(())
}

impl OAuth2Fields {
    fn into_grant(self, guard: &impl Guard) -> Result<OAuth2, Invalid> {
        let text = |text: String, field| match text.len() {
            1..=MAX_OAUTH_BYTES => Ok(text),
            _ => Err(Invalid::new(
                format_args!("/oauth2/{field}"),
                format_args!("must be 1 to {MAX_OAUTH_BYTES} bytes long"),
            )),
        };
        Ok(OAuth2 {
            token_url: self.token_url.admitted(guard, "/oauth2/token_url")?,
            client_id: text(self.client_id, "client_id")?,
            client_secret: text(self.client_secret, "client_secret")?,
            scope: self.scope.map(|scope| text(scope, "scope")).transpose()?,
            audience: self.audience.map(|audience| text(audience, "audience")).transpose()?,
            client_auth: self.client_auth,
        })
    }
}

/// A path or a query to append to a destination's URL. It starts with `/` or `?`, and cannot lead
/// above that URL.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(as = Path, value_type = String, max_length = 8000, examples("/order-timeout?v=2"))]
pub struct UrlPath(pub(super) String);

impl TryFrom<String> for UrlPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = text.split('?').next().unwrap_or_default();
        if !(text.is_empty() || text.starts_with(['/', '?'])) || path.starts_with("//") {
            return Err("must start with one `/` or with `?`, as in /order-timeout?v=2".into());
        }
        // Servers differ in what they decode and strip before they resolve dots.
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let mut segments = decoded.split(['/', '\\']).filter_map(|part| part.split(';').next());
        if path.contains('\\') || segments.any(|segment| matches!(segment.trim(), "." | "..")) {
            return Err(
                "must stay below the destination's URL: leave out `.`, `..` and `\\`".into()
            );
        }
        if text.contains('#') {
            return Err("must have no fragment: write `#` as %23".into());
        }
        let url = http_url::url(&format!("http://base{text}")).map_err(|why| why.to_string())?;
        let start =
            if path.is_empty() { url::Position::AfterPath } else { url::Position::BeforePath };
        Ok(Self(url[start..].to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_its_base() {
        let read = |text: &str| UrlPath::try_from(text.to_owned()).ok().map(|path| path.0);
        for bad in [
            "a",
            "@evil.test",
            ".evil.test",
            ":81/",
            "//evil.test",
            "http://evil.test",
            "/..",
            "/a/../..",
            "/%2e%2E/x",
            "/..%2fx",
            "/..;/x",
            "/\\evil",
            "/a#b",
            "/a\nb",
            "/.\t./x",
            "/.. ",
        ] {
            assert_eq!(read(bad), None, "{bad:?}");
        }
        for (given, normal) in [("/a b?é=..", "/a%20b?%C3%A9=.."), ("?v=2", "?v=2"), ("", "")] {
            assert_eq!(read(given).as_deref(), Some(normal));
        }
    }
}
