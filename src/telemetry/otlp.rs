//! Sends spans to a collector, as OTLP over HTTP in protobuf. The OpenTelemetry SDK is not used,
//! because two kinds of span need only these few messages.

use std::time::Duration;

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use prost::Message;
use tokio::sync::{mpsc, oneshot};
use url::Url;

/// Spans that find it full are dropped, so a slow collector delays no job.
const QUEUE: usize = 16_384;
const BATCH: usize = 2048;
const LINGER: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Collector {
    pub client: reqwest::Client,
    /// Where spans are posted.
    pub url: Url,
    pub headers: HeaderMap,
    pub service_name: String,
}

pub struct Exporter(mpsc::Sender<Item>);

enum Item {
    Span(Box<Span>),
    Flush(oneshot::Sender<()>),
}

impl Exporter {
    pub fn start(collector: Collector) -> Self {
        let (sender, items) = mpsc::channel(QUEUE);
        tokio::spawn(collector.export(items));
        Self(sender)
    }

    pub fn add(&self, span: Span) {
        let _ = self.0.try_send(Item::Span(Box::new(span)));
    }

    /// Gives up soon, since a shutdown is waiting.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.0.try_send(Item::Flush(done));
        let _ = tokio::time::timeout(5 * LINGER, flushed).await;
    }
}

impl Collector {
    async fn export(self, mut items: mpsc::Receiver<Item>) {
        let (mut batch, mut was_up) = (Vec::new(), true);
        while items.recv_many(&mut batch, BATCH).await > 0 {
            let (mut spans, mut waiting) = (Vec::new(), Vec::new());
            for item in batch.drain(..) {
                match item {
                    Item::Span(span) => spans.push(*span),
                    Item::Flush(done) => waiting.push(done),
                }
            }
            let result = if spans.is_empty() { Ok(()) } else { self.post(spans).await };
            if let (Err(error), true) = (&result, was_up) {
                tracing::warn!(%error, "the trace collector takes no spans; they are dropped");
            }
            was_up = result.is_ok();
            drop(waiting);
            if items.len() < BATCH {
                tokio::time::sleep(LINGER).await;
            }
        }
    }

    async fn post(&self, spans: Vec<Span>) -> reqwest::Result<()> {
        let attributes = vec![
            Attribute::text("service.name", &self.service_name),
            Attribute::text("service.version", env!("CARGO_PKG_VERSION")),
        ];
        let all = ResourceSpans {
            resource: Some(Resource { attributes }),
            scope_spans: vec![ScopeSpans { spans }],
        };
        let request = (self.client.post(self.url.clone()).headers(self.headers.clone()))
            .header(CONTENT_TYPE, "application/x-protobuf")
            .timeout(TIMEOUT)
            .body(Export { resource_spans: vec![all] }.encode_to_vec());
        request
            .send()
            .await
            .and_then(reqwest::Response::error_for_status)
            .map(drop)
            .map_err(reqwest::Error::without_url)
    }
}

#[derive(Clone, PartialEq, Message)]
struct Export {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Clone, PartialEq, Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Clone, PartialEq, Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Span {
    #[prost(bytes = "vec", tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "13")]
    pub links: Vec<Link>,
    #[prost(message, optional, tag = "15")]
    pub status: Option<Status>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Link {
    #[prost(bytes = "vec", tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub span_id: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Status {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(int32, tag = "3")]
    pub code: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Clone, PartialEq, Message)]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(int64, optional, tag = "3")]
    number: Option<i64>,
}

impl Attribute {
    pub fn text(key: &str, text: impl ToString) -> Self {
        Self {
            key: key.to_owned(),
            value: Some(AnyValue { text: Some(text.to_string()), number: None }),
        }
    }

    pub fn number(key: &str, number: i64) -> Self {
        Self { key: key.to_owned(), value: Some(AnyValue { text: None, number: Some(number) }) }
    }
}
