//! The start of a response as text that a person can read.

use std::convert::Infallible;
use std::pin::pin;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::future;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use mime::Mime;
use tower::{Service, service_fn};
use tower_http::decompression::Decompression;
use url::Url;

use crate::model::attempt::RESPONSE_EXCERPT_BYTES;
use crate::model::redact;

/// How much of a body is kept, both before and after it is inflated. In any character set, it is
/// more than an excerpt takes.
const KEPT_BYTES: usize = 8 * RESPONSE_EXCERPT_BYTES;

const CUT_MARK: &str = "… [cut]";
const NOT_INFLATED: &str = "[a compressed body that could not be read]";
pub const HEAD_UNREADABLE: &str = "[the rest of the response is not valid HTTP]";

/// The first bytes of a body.
#[derive(Default)]
pub struct BodyStart {
    bytes: Vec<u8>,
    is_whole: bool,
}

impl BodyStart {
    /// Reads until the body ends, fails, or passes `limit`. If this is cancelled, what it read stays.
    pub async fn read(&mut self, body: impl Body<Data = Bytes>, limit: usize) {
        let (mut body, mut seen) = (pin!(body), 0);
        while seen <= limit {
            match body.frame().await {
                Some(Ok(frame)) => {
                    let chunk = frame.into_data().unwrap_or_default();
                    self.bytes.extend(chunk.iter().take(KEPT_BYTES - self.bytes.len()));
                    seen += chunk.len();
                }
                Some(Err(_)) => return,
                None => return self.is_whole = seen <= KEPT_BYTES,
            }
        }
    }

    pub async fn into_excerpt(mut self, headers: &HeaderMap) -> Bytes {
        if self.bytes.is_empty() {
            return Bytes::new();
        }
        if let Some(coding) = headers.get(CONTENT_ENCODING) {
            // Boxed, or every attempt would carry room for a decoder.
            match Box::pin(self.inflate(coding)).await {
                Some(inflated) => self = inflated,
                None => return NOT_INFLATED.into(),
            }
        }
        let (text, ..) = charset(headers).unwrap_or(UTF_8).decode(&self.bytes);
        fit(&text, self.is_whole)
    }

    /// It never waits, so a thread has at most one decoder's window in memory, and it stops at
    /// [`KEPT_BYTES`] however much more there would be.
    async fn inflate(self, coding: &HeaderValue) -> Option<Self> {
        let coding = coding.to_str().ok()?.to_ascii_lowercase();
        // The decoder would pass it through, as it rightly does a `none` or a stray `utf-8`.
        if coding == "zstd" {
            return None;
        }
        let response =
            Response::builder().header(CONTENT_ENCODING, coding.trim_start_matches("x-"));
        let response = response.body(Full::new(Bytes::from(self.bytes))).ok()?;
        let replay =
            service_fn(move |_: Request<()>| future::ok::<_, Infallible>(response.clone()));
        let Ok(response) = Decompression::new(replay).call(Request::new(())).await;
        let mut inflated = Self::default();
        inflated.read(response.into_body(), KEPT_BYTES).await;
        inflated.is_whole &= self.is_whole;
        (inflated.is_whole || !inflated.bytes.is_empty()).then_some(inflated)
    }
}

/// Says where a redirect leads. The userinfo and the query may hold credentials, so they are hidden.
pub fn of_redirect(location: &HeaderValue, from: &Url) -> Bytes {
    let target = from.join(&String::from_utf8_lossy(location.as_bytes()));
    let Some(mut target) = target.ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    else {
        return "Location: [not an http or https URL]".into();
    };
    target.set_fragment(None);
    if target.query().is_some() {
        target.set_query(Some(redact::MARK));
    }
    fit(&format!("Location: {}", redact::url(target.as_str())), true)
}

fn charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    let content_type: Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    Encoding::for_label_no_replacement(content_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

pub fn fit(text: &str, is_whole: bool) -> Bytes {
    if is_whole && text.len() <= RESPONSE_EXCERPT_BYTES {
        return Bytes::copy_from_slice(text.as_bytes());
    }
    let end = text.floor_char_boundary(RESPONSE_EXCERPT_BYTES - CUT_MARK.len());
    [&text[..end], CUT_MARK].concat().into()
}
