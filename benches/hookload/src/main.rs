//! Drives a scheduler on loopback through its HTTP API and prints one JSON line of results.

mod args;
mod client;
mod clock;
mod receiver;
mod routes;
mod wire;

use std::io::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Parser;
use serde_json::{Value, json};

use args::{Args, Scenario};
use client::{Sent, scatter, submit};
use clock::{SECOND, now_us, others_cpu_us, quantile_ms, sleep_until};
use receiver::Receiver;

/// Set once standard input ends, if `--until-eof` asks to watch it.
static STOP: AtomicBool = AtomicBool::new(false);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    if args.until_eof {
        std::thread::spawn(|| {
            std::io::stdin().lines().map_while(Result::ok).for_each(drop);
            STOP.store(true, Ordering::Relaxed);
        });
    }
    println!("{}", run(&args).await?);
    while args.linger && !stopped() {
        sleep_until(now_us() + SECOND / 10).await;
    }
    Ok(())
}

async fn run(args: &Args) -> Result<Value> {
    let receiver = Receiver::start(args)?;
    let (origins, patience) = (&receiver.origins, Duration::from_secs(args.patience));
    let (mut cpu, mut start) = (others_cpu_us()?, now_us());
    let loading_began = start;
    let mut sent;
    match args.scenario {
        Scenario::Accept => {
            let scattered = move |n| start + 3600 * SECOND + scatter(n) % (30 * 86_400 * SECOND);
            let at = args.at;
            let plan = move |n| (0, at.map_or_else(|| scattered(n), |at| at * SECOND));
            sent = submit(args, origins, plan).await?;
        }
        Scenario::Burst => {
            (start, sent) = load_due_together(args, origins).await?;
            cpu = others_cpu_us()?;
            receiver.wait(sent.jobs, start, patience).await;
        }
        Scenario::Steady => {
            let rate = args.rate as i64;
            let plan = move |n| {
                let at = start + n as i64 * SECOND / rate;
                (at, at + 2 * SECOND + scatter(n) % (2 * SECOND))
            };
            sent = submit(args, origins, plan).await?;
            receiver.wait(sent.jobs, now_us() + 4 * SECOND, patience).await;
        }
        Scenario::Flood => {
            sent = submit(args, origins, |_| (0, now_us())).await?;
            receiver.wait(sent.jobs, now_us(), patience).await;
        }
        Scenario::Orders | Scenario::Heartbeats => {
            sent = submit(args, origins, |_| (0, now_us() + 1800 * SECOND)).await?;
        }
        Scenario::Destinations | Scenario::Flows => {
            sent = submit(args, origins, |_| (0, 0)).await?;
        }
        Scenario::Backlog => {
            (_, sent) = load_due_together(args, origins).await?;
            println!("{}", json!({ "origins": origins }));
            (cpu, start) = (others_cpu_us()?, now_us());
            while !stopped() && receiver.arrived() == 0 {
                sleep_until(now_us() + SECOND / 50).await;
            }
            if !stopped() {
                receiver.wait(sent.jobs, now_us(), patience).await;
            }
        }
    }
    let (elapsed, cpu) = ((now_us() - start).max(1), others_cpu_us()? - cpu);
    let (mut report, done) = match args.scenario {
        Scenario::Accept
        | Scenario::Orders
        | Scenario::Heartbeats
        | Scenario::Destinations
        | Scenario::Flows => (json!({}), sent.jobs),
        // Held jobs are not lost.
        Scenario::Backlog => (json!({ "arrived": receiver.arrived() }), receiver.arrived()),
        _ => {
            // Late duplicates still count.
            sleep_until(now_us() + 2 * SECOND).await;
            (receiver.report(sent.jobs, args.windows), receiver.arrived())
        }
    };
    if !matches!(args.scenario, Scenario::Steady) {
        report["jobs_per_s"] = json!(done as i64 * SECOND / elapsed);
    }
    if args.cron {
        let (first, last) = first_and_last_thousand_ms(loading_began, sent.answered);
        (report["first_thousand_ms"], report["last_thousand_ms"]) = (json!(first), json!(last));
    }
    sent.latencies.sort_unstable();
    report["cpu_us_per_job"] = json!(cpu / sent.jobs.max(1) as i64);
    report["request_p99_ms"] = json!(quantile_ms(&sent.latencies, 0.99));
    Ok(report)
}

/// How long the first and the last thousand requests took, if there were that many.
fn first_and_last_thousand_ms(began: i64, mut times: Vec<i64>) -> (Option<i64>, Option<i64>) {
    times.push(began);
    times.sort_unstable();
    let mut thousands = times.windows(1001).map(|times| (times[1000] - times[0]) / 1000);
    (thousands.clone().next(), thousands.next_back())
}

/// Loads jobs that all fall due `args.lead` seconds from now, and returns at that instant.
/// With no lead they are due as they are loaded.
async fn load_due_together(args: &Args, origins: &[String]) -> Result<(i64, Sent)> {
    const BATCH_BYTES: usize = 8 << 20;
    let due = args.at.map_or((now_us() + args.lead * SECOND) / 1000 * 1000, |at| at * SECOND);
    // A batch has one tenant, and every tenant is to get one.
    let batch = (args.jobs / args.keys.len()).min(BATCH_BYTES / args.size.max(1)).clamp(1, 500);
    let loader =
        if args.cron { args.clone() } else { Args { batch, connections: 4, ..args.clone() } };
    let sent = submit(&loader, origins, move |_| (0, due)).await?;
    if args.lead > 0 && now_us() > due {
        return Err(Error::other("loading took longer than --lead: raise it"));
    }
    sleep_until(due).await;
    Ok((due, sent))
}

fn stopped() -> bool {
    STOP.load(Ordering::Relaxed)
}
