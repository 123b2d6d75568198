//! A span for each request and for each attempt. A job carries its request's context to its attempts.

use std::time::{SystemTime, UNIX_EPOCH};

use super::otlp::{self, Attribute, Collector, Exporter, Link, Status};
use crate::model::header::is_traceparent;
use crate::model::job::Progress;
use crate::model::outcome::{Outcome, Verdict};
use crate::model::spec::Spec;

const SERVER: i32 = 2;
const CLIENT: i32 = 3;
const ERROR: i32 = 2;

/// The default is off, and costs nothing.
#[derive(Default)]
pub struct Traces(Option<Exporter>);

/// A span that has started.
pub struct Span {
    trace: u128,
    id: u64,
    parent: Option<u64>,
    started: u64,
}

impl Traces {
    pub fn to(collector: Collector) -> Self {
        Self(Some(Exporter::start(collector)))
    }

    /// `None` if traces are off, or if the parent's is not being sampled.
    pub fn start(&self, traceparent: Option<&str>) -> Option<Span> {
        self.0.as_ref()?;
        let (trace, parent) = match traceparent.filter(|text| is_traceparent(text)) {
            Some(text) => {
                let mut parts =
                    text.split('-').skip(1).filter_map(|part| u128::from_str_radix(part, 16).ok());
                let (trace, parent, flags) = (parts.next()?, parts.next()?, parts.next()?);
                (flags & 1 == 1).then_some((trace, u64::try_from(parent).ok()))?
            }
            None => (rand::random_range(1..=u128::MAX), None),
        };
        Some(Span { trace, id: rand::random_range(1..=u64::MAX), parent, started: unix_nanos() })
    }

    /// `route` is the template that matched, since a path holds the caller's keys.
    pub fn end_request(&self, span: Span, method: &str, route: &str, status: u16) {
        let attributes = vec![
            Attribute::text("http.request.method", method),
            Attribute::text("http.route", route),
            Attribute::number("http.response.status_code", status.into()),
        ];
        let status = (status >= 500).then(|| Status { message: String::new(), code: ERROR });
        self.end(otlp::Span {
            name: format!("{method} {route}"),
            kind: SERVER,
            attributes,
            status,
            ..span.ended()
        });
    }

    pub fn end_attempt(&self, span: Span, job: &Progress, spec: &Spec, outcome: &Outcome) {
        let Some(attempt) = &outcome.attempt else { return };
        let mut attributes = vec![
            Attribute::text("duehook.job.id", job.id),
            Attribute::text("duehook.tenant.id", job.tenant),
            Attribute::number("duehook.attempt", attempt.number.into()),
            Attribute::text("duehook.origin", spec.origin()),
            Attribute::text("http.request.method", &spec.method),
        ];
        attributes.extend(
            attempt
                .status
                .map(|status| Attribute::number("http.response.status_code", status.into())),
        );
        let has_failed = matches!(
            outcome.verdict,
            Verdict::RetryAt(_) | Verdict::Dead(_) | Verdict::Interrupted
        );
        let status = has_failed
            .then(|| Status { message: attempt.error.clone().unwrap_or_default(), code: ERROR });
        // A backend that has closed the request's trace days ago can still follow a link.
        let link = |parent: u64| Link {
            trace_id: span.trace.to_be_bytes().into(),
            span_id: parent.to_be_bytes().into(),
        };
        let links = Vec::from_iter(span.parent.map(link));
        self.end(otlp::Span {
            name: "attempt".to_owned(),
            kind: CLIENT,
            attributes,
            links,
            status,
            ..span.ended()
        });
    }

    /// Sends what has ended so far.
    pub async fn flush(&self) {
        if let Some(exporter) = &self.0 {
            exporter.flush().await;
        }
    }

    fn end(&self, span: otlp::Span) {
        if let Some(exporter) = &self.0 {
            exporter.add(span);
        }
    }
}

impl Span {
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-01", self.trace, self.id)
    }

    fn ended(&self) -> otlp::Span {
        otlp::Span {
            trace_id: self.trace.to_be_bytes().into(),
            span_id: self.id.to_be_bytes().into(),
            parent_span_id: self
                .parent
                .map(|parent| parent.to_be_bytes().into())
                .unwrap_or_default(),
            start_time_unix_nano: self.started,
            end_time_unix_nano: unix_nanos(),
            ..otlp::Span::default()
        }
    }
}

fn unix_nanos() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}
