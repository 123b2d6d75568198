//! The vocabulary and the rules. Nothing here does I/O, and `now` is always passed in.

pub mod alert;
pub mod attempt;
pub mod attempt_log;
pub mod audit;
mod calendar;
pub mod change;
pub mod conduct;
pub mod credential_fields;
pub mod credentials;
pub mod cron;
mod decimal;
pub mod destination;
pub mod destination_fields;
pub mod draft;
pub mod duration;
pub mod filter;
pub mod flow;
pub mod formula;
pub mod header;
pub mod hidden;
pub mod http_url;
pub mod id;
pub mod invalid;
pub mod job;
pub mod lifecycle;
pub mod name;
pub mod number;
pub mod outcome;
pub mod payload;
pub mod placement;
pub mod precondition;
pub mod progress;
pub mod pull;
pub mod qstash;
pub mod redact;
pub mod refusal;
pub mod repair_fields;
pub mod retry;
pub mod schedule;
pub mod setting;
pub mod spec;
pub mod spec_fields;
pub mod standing;
pub mod stats;
pub mod streak;
pub mod tenant;
pub mod ticket;
pub mod time;
pub mod timing;
pub mod when;
pub mod zone;

/// Property tests try the same cases in every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
