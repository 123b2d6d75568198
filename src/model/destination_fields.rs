//! The rules for a destination, and for the path that a job adds to one.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use utoipa::ToSchema;

use super::credential_fields::{
    MAX_PEM_BYTES, NewAwsSigV4, NewGoogleIdToken, NewOAuth2, line, optional,
};
use super::destination::{ClientCertificate, Kind, Receiver};
use super::header::Headers;
use super::http_url::{self, Guard, HttpUrl};
use super::invalid::{At, Invalid};
use super::name::Name;
use super::redact;
use super::spec::url_parts;
use super::spec_fields::{RetryFields, checked_timeout, distinct};
use super::tenant::Rotating;
use crate::{secrets, tls};

pub const MAX_MEMBERS: usize = 100;

/// A [`Receiver`] as a caller gave it.
pub struct ReceiverFields {
    /// `None` if its jobs are pulled.
    pub url: Option<HttpUrl>,
    pub headers: Headers,
    pub timeout: Option<Duration>,
    pub retry: RetryFields,
    pub flow: Option<Name>,
    pub jwt: Option<bool>,
    pub jwt_audience: Option<String>,
    pub on_success: Option<HttpUrl>,
    pub on_failure: Option<HttpUrl>,
    pub oauth2: Option<NewOAuth2>,
    pub aws_sigv4: Option<NewAwsSigV4>,
    pub google_id_token: Option<NewGoogleIdToken>,
    pub client_certificate: Option<ClientCertificate>,
    pub ca: Option<String>,
}

/// What a `PUT` asks of a destination's own signing secret.
#[derive(Clone, Default)]
pub enum SigningWish {
    /// Whatever it has, since the caller did not say.
    #[default]
    Unchanged,
    /// None of its own, so that the tenant's signs.
    None,
    /// The one that it has, or else a new one.
    Any,
    /// The one that it has, which the caller knows only as the redaction mark.
    Kept,
    Given(Vec<u8>),
}

/// The stored credentials that a `PUT` may remove by leaving them out.
#[derive(Clone)]
pub enum Droppable {
    /// Fields such as `oauth2` or `headers.authorization`, each with its parts.
    Named(Vec<String>),
    /// For a front whose protocol replaces a receiver whole.
    All,
}

impl Droppable {
    fn covers(&self, field: &str) -> bool {
        let Self::Named(names) = self else { return true };
        let whole = field.split('.').next().unwrap_or(field);
        names.iter().any(|name| name.eq_ignore_ascii_case(field) || name == whole)
    }
}

/// A destination that is valid but for what depends on the stored one.
#[derive(Clone)]
pub struct DestinationDraft {
    pub kind: Kind,
    pub signing: SigningWish,
    pub droppable: Droppable,
}

impl DestinationDraft {
    pub fn group(members: Vec<Name>, signing: SigningWish, droppable: Droppable) -> Self {
        Self { kind: Kind::Group(distinct(members)), signing, droppable }
    }

    pub fn receiver(
        fields: ReceiverFields,
        signing: SigningWish,
        droppable: Droppable,
        guard: &impl Guard,
    ) -> Result<Self, Invalid> {
        let admitted =
            |url: Option<HttpUrl>, at| url.map(|url| url.admitted(guard, at)).transpose();
        let oauth2 = fields.oauth2.map(|given| given.checked(guard)).transpose();
        let aws = fields.aws_sigv4.map(NewAwsSigV4::checked).transpose();
        let google = fields.google_id_token.map(|given| given.checked(guard)).transpose();
        let receiver = Receiver {
            url: admitted(fields.url, "/url")?.unwrap_or_default(),
            headers: fields.headers.into_pairs(),
            timeout: fields.timeout.map(checked_timeout).transpose()?,
            retry: fields.retry.into_parts()?,
            flow: fields.flow.map(String::from),
            jwt: fields.jwt.unwrap_or(fields.jwt_audience.is_some()),
            jwt_audience: optional(fields.jwt_audience, line).at("/jwt_audience")?,
            on_success: admitted(fields.on_success, "/on_success")?,
            on_failure: admitted(fields.on_failure, "/on_failure")?,
            oauth2: oauth2.map_err(|fault| fault.under("/oauth2"))?,
            aws_sigv4: aws.map_err(|fault| fault.under("/aws_sigv4"))?,
            google_id_token: google.map_err(|fault| fault.under("/google_id_token"))?,
            client_certificate: fields.client_certificate,
            ca: fields.ca,
            signing: None,
            given_url: None,
        };
        if receiver.jwt_audience.is_some() && !receiver.jwt {
            return Err(Invalid::new("/jwt_audience", "needs `jwt` to be true, or left out"));
        }
        check_pulled(&receiver)?;
        check_one_authorization(&receiver)?;
        check_client_proof(&receiver)?;
        Ok(Self { kind: Kind::Receiver(Box::new(receiver)), signing, droppable })
    }

    /// What to store in place of `old`.
    pub fn replacing(mut self, old: Option<&Receiver>) -> Result<Kind, Invalid> {
        let stored_secret = old.and_then(|old| old.signing.clone());
        let Kind::Receiver(receiver) = &mut self.kind else {
            if stored_secret.is_some() && !matches!(self.signing, SigningWish::None) {
                let detail = "must be false, because a group has no secret and this destination \
                              would lose its own for good";
                return Err(Invalid::new("/signing_secret", detail));
            }
            check_none_lost(old, &[], &self.droppable)?;
            return Ok(self.kind);
        };
        receiver.restore(old)?;
        check_tls(receiver)?;
        check_none_lost(old, &receiver.credential_fields(), &self.droppable)?;
        receiver.signing = match (self.signing, stored_secret) {
            (SigningWish::Unchanged, kept) => kept,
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

/// A credential that is left out is neither dropped nor kept, since either could be a mistake.
fn check_none_lost(
    old: Option<&Receiver>,
    given: &[String],
    droppable: &Droppable,
) -> Result<(), Invalid> {
    let mut lost = old.map(Receiver::credential_fields).unwrap_or_default();
    lost.retain(|field| !given.contains(field) && !droppable.covers(field));
    if lost.is_empty() {
        return Ok(());
    }
    let detail = format!(
        "the credentials in {lost:?} would be lost for good: send them again, as `{}` if they stay \
         with their origin, or name them here, as --unset does on the command line",
        redact::MARK
    );
    Err(Invalid::new("/drop_credentials", detail))
}

/// Nothing connects to a pulled destination, so it has no use for a way to sign in or for TLS.
fn check_pulled(receiver: &Receiver) -> Result<(), Invalid> {
    let fields = [
        ("/aws_sigv4", receiver.aws_sigv4.is_some()),
        ("/google_id_token", receiver.google_id_token.is_some()),
        ("/oauth2", receiver.oauth2.is_some()),
        ("/client_certificate", receiver.client_certificate.is_some()),
        ("/ca", receiver.ca.is_some()),
    ];
    match fields.into_iter().find(|(_, is_given)| *is_given && receiver.is_pulled()) {
        Some((pointer, _)) => Err(Invalid::new(pointer, "needs a `url`: leave it out with `pull`")),
        None => Ok(()),
    }
}

/// Only one setting may fill `Authorization`. The error blames the most particular one.
fn check_one_authorization(receiver: &Receiver) -> Result<(), Invalid> {
    let Receiver { url, headers, .. } = receiver;
    let (_, userinfo, ..) = url_parts(url);
    let ways = [
        ("/aws_sigv4", "`aws_sigv4`", receiver.aws_sigv4.is_some()),
        ("/google_id_token", "`google_id_token`", receiver.google_id_token.is_some()),
        ("/oauth2", "`oauth2`", receiver.oauth2.is_some()),
        ("/jwt_audience", "`jwt_audience`", receiver.jwt_audience.is_some()),
        ("/jwt", "`jwt`", receiver.jwt && receiver.jwt_audience.is_none()),
        (
            "/headers/authorization",
            "an Authorization header",
            headers.iter().any(|(name, _)| name == "authorization"),
        ),
        ("/url", "userinfo in the URL", !userinfo.is_empty()),
    ];
    let mut given = ways.into_iter().filter(|(.., is_given)| *is_given);
    let (Some((pointer, ..)), Some((_, rival, _))) = (given.next(), given.next()) else {
        return Ok(());
    };
    let detail = format!("a destination has only one way to authorise: leave out this or {rival}");
    Err(Invalid::new(pointer, detail))
}

/// An OAuth client with neither a secret nor a key proves itself by mutual TLS (RFC 8705).
fn check_client_proof(receiver: &Receiver) -> Result<(), Invalid> {
    let Some(client) = receiver.oauth2.as_ref().filter(|of| of.relies_on_certificate()) else {
        return Ok(());
    };
    if receiver.client_certificate.is_none() {
        let detail = "is required, or else `private_key` or the destination's `client_certificate`";
        return Err(Invalid::new("/oauth2/client_secret", detail));
    }
    if !is_https(&client.token_url) {
        let detail = "must be https, or the `client_certificate` cannot be shown to it";
        return Err(Invalid::new("/oauth2/token_url", detail));
    }
    Ok(())
}

fn check_tls(receiver: &Receiver) -> Result<(), Invalid> {
    let uses_tls = is_https(&receiver.url) || receiver.token_url().is_some_and(is_https);
    let usable = |pem: &str, pointer| match pem.len() {
        _ if !uses_tls => Err(Invalid::new(pointer, "needs an https URL")),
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

fn is_https(url: &str) -> bool {
    url.starts_with("https:")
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
