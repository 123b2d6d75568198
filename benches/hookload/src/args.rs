//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// Create jobs as fast as the server takes them, due over the following 30 days.
    Accept,
    /// Load jobs that are all due at one instant, then time the drain.
    Burst,
    /// Create jobs one by one at a fixed rate, due 2 to 4 s later, and measure lateness.
    Steady,
    /// Create jobs that are due at once, as fast as possible, and time until all arrive.
    Flood,
    /// Put a key 30 minutes ahead for each job, and cancel nine of ten a little later.
    Orders,
    /// Put the same 1,000 keys again and again, each time 30 minutes ahead.
    Heartbeats,
    /// Load jobs as a burst does, print the receivers' origins once they are due, and listen
    /// until standard input ends, or until jobs begin to arrive and then all have.
    Backlog,
    /// Put a destination in place of each job.
    Destinations,
    /// Put a flow in place of each job.
    Flows,
}

#[derive(Clone, Parser)]
pub struct Args {
    pub scenario: Scenario,
    /// Loopback port of the server's API.
    #[arg(long)]
    pub port: u16,
    /// The server is Restate, with the handlers of `benches/peers/restate.js`.
    #[arg(long)]
    pub restate: bool,
    /// Publish each job through QStash's protocol, which takes times in whole seconds.
    #[arg(long, conflicts_with_all = ["restate", "batch", "cron", "flow", "keyed", "to"])]
    pub qstash: bool,
    /// API keys, which requests take in turn.
    #[arg(long, required = true, num_args = 1..)]
    pub keys: Vec<String>,
    #[arg(long, default_value_t = 50_000)]
    pub jobs: usize,
    /// Create no more jobs after this many seconds.
    #[arg(long)]
    pub seconds: Option<i64>,
    /// Jobs per request; above 1 uses the batch route of jobs or of schedules.
    #[arg(long, default_value_t = 1, value_parser = positive())]
    pub batch: usize,
    #[arg(long, default_value_t = 64, value_parser = positive())]
    pub connections: usize,
    /// Approximate payload bytes.
    #[arg(long, default_value_t = 256)]
    pub size: usize,
    /// The flow that every job names.
    #[arg(long)]
    pub flow: Option<String>,
    /// Spread the jobs over this many flows, whose names are `--flow` and a number from 0.
    #[arg(long, requires = "flow", value_parser = positive())]
    pub flows: Option<usize>,
    /// Spread the jobs over this many flow keys, whose names are `--flow-key` and a number from 0.
    #[arg(long, requires = "flow", value_parser = positive())]
    pub flow_keys: Option<usize>,
    #[arg(long, default_value = "customer")]
    pub flow_key: String,
    /// The destination that every job names, in place of a receiver of this process.
    #[arg(long)]
    pub to: Option<String>,
    /// Seconds that a receiver has to report after a 202.
    #[arg(long)]
    pub ack_within: Option<u64>,
    /// Give each job a key of its own.
    #[arg(long)]
    pub keyed: bool,
    /// Seconds for each attempt.
    #[arg(long)]
    pub timeout: Option<u64>,
    /// In place of each job, store an hourly cron schedule whose first run is at the job's time.
    #[arg(long, conflicts_with = "keyed")]
    pub cron: bool,
    /// Seconds over which the schedules' runs are spread.
    #[arg(long, requires = "cron")]
    pub jitter: Option<u64>,
    /// Distinct receiver ports.
    #[arg(long, default_value_t = 1, value_parser = positive())]
    pub hosts: usize,
    /// Milliseconds that the receivers take to answer.
    #[arg(long, default_value_t = 0)]
    pub think: u64,
    /// How many requests the receivers work on at a time. The others wait.
    #[arg(long, requires = "think", value_parser = positive())]
    pub workers: Option<usize>,
    /// The status with which the receivers answer.
    #[arg(long, default_value_t = 200)]
    pub status: u16,
    /// The receivers read requests and never answer.
    #[arg(long, conflicts_with_all = ["think", "tls"])]
    pub hang: bool,
    /// A PEM file with the certificate and key with which the receivers serve HTTPS.
    #[arg(long)]
    pub tls: Option<PathBuf>,
    /// Jobs per second (steady).
    #[arg(long, default_value_t = 1000, value_parser = positive())]
    pub rate: usize,
    /// Also report p99 lateness for each of this many equal parts of the jobs.
    #[arg(long, value_parser = positive())]
    pub windows: Option<usize>,
    /// Seconds allowed for loading before the jobs fall due (burst, backlog).
    #[arg(long, default_value_t = 10)]
    pub lead: i64,
    /// The Unix second at which all jobs fall due (accept, burst, backlog).
    #[arg(long, conflicts_with = "lead")]
    pub at: Option<i64>,
    /// Seconds without an arrival after which the missing jobs count as lost.
    #[arg(long, default_value_t = 15)]
    pub patience: u64,
    /// Create no more jobs once standard input ends.
    #[arg(long, required_if_eq("scenario", "backlog"))]
    pub until_eof: bool,
    /// After the results, keep the receivers and their connections until standard input ends.
    #[arg(long, requires = "until_eof")]
    pub linger: bool,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}
