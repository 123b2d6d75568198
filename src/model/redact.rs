//! Hides credentials when a job is read back, and keeps them out of logs.

use std::borrow::Cow;

use super::invalid::Invalid;
use super::spec::{Spec, origin_of, url_parts};

/// Stands in for a credential. As input it means the stored value, and is refused where there is
/// none, so that what is read back and sent again cannot silently lose its credentials.
pub const MARK: &str = "REDACTED";

const CREDENTIAL_WORDS: [&str; 11] = [
    "auth",
    "bearer",
    "cookie",
    "credential",
    "jwt",
    "key",
    "pass",
    "secret",
    "session",
    "signature",
    "token",
];

/// Hides the whole userinfo of a URL in normal form: a user name alone is often a token.
/// It splits by hand, because messages also pass it text that the `url` crate has refused.
pub fn url(url: &str) -> Cow<'_, str> {
    let hidden = url.split_once("://").and_then(|(scheme, rest)| {
        let authority = rest.split('/').next()?;
        let from_host = rest.get(authority.rfind('@')?..)?;
        Some([scheme, "://", MARK, from_host].concat())
    });
    hidden.map_or(Cow::Borrowed(url), Cow::Owned)
}

/// Whether a service's URL has an `@` past its authority. An unescaped `/`, `?` or `#` in a
/// password does that, and part of the password then passes for the host and port, which are logged.
pub fn has_stray_userinfo(url: &str) -> bool {
    let location = url.split_once("://").map_or(url, |(_, location)| location);
    location.split_once(['/', '?', '#']).is_some_and(|(_, tail)| tail.contains('@'))
}

/// Hides a header's value if its lower-case name suggests a credential.
pub fn header<'a>(name: &str, value: &'a str) -> &'a str {
    let is_credential =
        name != "idempotency-key" && CREDENTIAL_WORDS.iter().any(|word| name.contains(word));
    if is_credential { MARK } else { value }
}

/// Hides all but the origin of a URL whose path is itself the secret, as a chat's webhook is.
pub fn all_but_origin(url: &str) -> String {
    format!("{}/{MARK}", origin_of(url))
}

pub fn refusal(pointer: &str) -> Invalid {
    let detail = format!(
        "holds the mark `{MARK}`, which hides a credential: send the real value, since none is \
         stored for this origin"
    );
    Invalid::new(pointer, detail)
}

/// Puts the userinfo of `old` in place of the mark, if both URLs have one origin.
pub fn restore_url(url: &mut String, old: Option<&str>, pointer: &str) -> Result<(), Invalid> {
    let (scheme, userinfo, host, path) = url_parts(url);
    if userinfo.split([':', '@']).any(|part| part == MARK) {
        let (_, kept, ..) = url_parts(old.unwrap_or_default());
        if kept.is_empty() || old.map(origin_of) != Some(origin_of(url)) {
            return Err(refusal(pointer));
        }
        *url = [scheme, kept, host, path].concat();
    }
    Ok(())
}

pub fn restore_optional_url(
    url: &mut Option<String>,
    old: &Option<String>,
    pointer: &str,
) -> Result<(), Invalid> {
    url.as_mut().map_or(Ok(()), |url| restore_url(url, old.as_deref(), pointer))
}

/// Puts stored secrets in place of marks, unless they would then go to another origin.
#[derive(Clone, Copy)]
pub struct Restorer {
    is_same_place: bool,
}

impl Restorer {
    pub fn between(old_url: &str, new_url: &str) -> Self {
        Self { is_same_place: origin_of(old_url) == origin_of(new_url) }
    }

    pub fn and(self, old_url: &str, new_url: &str) -> Self {
        Self { is_same_place: self.is_same_place && Self::between(old_url, new_url).is_same_place }
    }

    pub fn value(
        self,
        own: &mut String,
        old: Option<&String>,
        pointer: &str,
    ) -> Result<(), Invalid> {
        if own == MARK {
            own.clone_from(old.filter(|_| self.is_same_place).ok_or_else(|| refusal(pointer))?);
        }
        Ok(())
    }

    pub fn headers(
        self,
        own: &mut [(String, String)],
        old: &[(String, String)],
    ) -> Result<(), Invalid> {
        own.iter_mut().filter(|(_, value)| value == MARK).try_for_each(|(name, value)| {
            let kept = old.iter().find(|(old, _)| old == name).map(|(_, value)| value);
            self.value(value, kept, &format!("/headers/{name}"))
        })
    }
}

impl Spec {
    /// Puts the secrets of `old` in place of marks. With no `old`, this refuses every mark.
    pub fn restore(&mut self, old: Option<&Self>) -> Result<(), Invalid> {
        restore_url(&mut self.url, old.map(|old| &*old.url), "/url")?;
        let (success, failure) = old.map(|old| (&old.on_success, &old.on_failure)).unzip();
        restore_optional_url(&mut self.on_success, success.unwrap_or(&None), "/on_success")?;
        restore_optional_url(&mut self.on_failure, failure.unwrap_or(&None), "/on_failure")?;
        let is_same_place = old.is_some_and(|old| {
            (old.origin(), old.destination()) == (self.origin(), self.destination())
        });
        Restorer { is_same_place }.headers(&mut self.headers, old.map_or(&[], |old| &old.headers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn userinfo_is_hidden_and_the_rest_of_the_url_is_not() {
        assert_eq!(url("https://ann:pw@a.example:8/x@y"), "https://REDACTED@a.example:8/x@y");
        assert_eq!(url("https://token@a.example/"), "https://REDACTED@a.example/");
        assert_eq!(url("https://a.example/@ann?to=b@c"), "https://a.example/@ann?to=b@c");
    }

    #[test]
    fn only_headers_that_look_like_credentials_are_hidden() {
        for name in ["authorization", "cookie", "x-api-key", "apikey", "x-vault-token"] {
            assert_eq!(header(name, "value"), MARK, "{name}");
        }
        for name in ["content-type", "x-order-id", "idempotency-key"] {
            assert_eq!(header(name, "value"), "value", "{name}");
        }
    }
}
