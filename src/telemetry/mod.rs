//! Metrics, logs and traces.

pub mod logs;
mod metrics;
mod otlp;
mod traces;

pub use metrics::{AttemptOutcome, Metrics, OPENMETRICS, Service, TicketSource};

pub use otlp::Collector;
pub use traces::Traces;
