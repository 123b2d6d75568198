//! Creates jobs through the API.

use std::collections::VecDeque;
use std::io::{Error, Result};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::args::{Args, Scenario};
use crate::clock::{SECOND, now_us, sleep_until};
use crate::routes::Call;
use crate::stopped;
use crate::wire::Wire;

const HEARTBEAT_KEYS: usize = 1000;
/// A client cancels an order once it has put this many more.
const OPEN_ORDERS: usize = 16;

/// What the server accepted.
#[derive(Default)]
pub struct Sent {
    pub jobs: usize,
    /// Microseconds per request.
    pub latencies: Vec<i64>,
    /// When each request was answered.
    pub answered: Vec<i64>,
}

/// Creates `args.jobs` jobs. `plan` gives each job's earliest submission time and its due time.
pub async fn submit<P>(args: &Args, origins: &[String], plan: P) -> Result<Sent>
where
    P: Fn(usize) -> (i64, i64) + Send + Sync + 'static,
{
    let load = Arc::new(Load {
        args: args.clone(),
        origins: origins.to_vec(),
        plan,
        note: (0..args.size.saturating_sub(32) / 16)
            .map(|n| format!("{:016x}", scatter(n)))
            .collect(),
        next_job: AtomicUsize::new(0),
        deadline: args.seconds.map_or(i64::MAX, |seconds| now_us() + seconds * SECOND),
    });
    let mut clients: JoinSet<_> = (0..args.connections).map(|_| load.clone().client()).collect();
    let mut all = Sent::default();
    while let Some(client) = clients.join_next().await {
        let sent = client??;
        all.jobs += sent.jobs;
        all.latencies.extend(sent.latencies);
        all.answered.extend(sent.answered);
    }
    Ok(all)
}

struct Load<P> {
    args: Args,
    origins: Vec<String>,
    plan: P,
    /// Fills the payload. It does not repeat, so that a store cannot compress it away.
    note: String,
    next_job: AtomicUsize,
    deadline: i64,
}

impl<P: Fn(usize) -> (i64, i64)> Load<P> {
    async fn client(self: Arc<Self>) -> Result<Sent> {
        let Args { port, jobs, batch, .. } = self.args;
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let (mut wire, mut sent) = (Wire::new(stream), Sent::default());
        let mut paid = VecDeque::new();
        loop {
            let first = self.next_job.fetch_add(batch, Ordering::Relaxed);
            let is_over = first >= jobs || now_us() > self.deadline || stopped();
            while (is_over || paid.len() > OPEN_ORDERS)
                && let Some(key) = paid.pop_front()
            {
                exchange(&mut wire, &self.request(Call::Cancel { key }, key, ""), &mut sent)
                    .await?;
            }
            if is_over {
                return Ok(sent);
            }
            sleep_until((self.plan)(first).0).await;
            let numbers = first..jobs.min(first + batch);
            sent.jobs += numbers.len();
            exchange(&mut wire, &self.creation(numbers), &mut sent).await?;
            if self.args.scenario == Scenario::Orders && !first.is_multiple_of(10) {
                paid.push_back(first);
            }
        }
    }

    fn creation(&self, numbers: Range<usize>) -> String {
        let first = numbers.start;
        if self.args.qstash {
            let due = (self.plan)(first).1 / SECOND * SECOND;
            let call = Call::Publish { url: self.url(first, due), due };
            return self.request(call, first, &self.payload(first));
        }
        let jobs = numbers.map(|n| self.job(n)).collect::<Vec<_>>().join(",");
        let call = match self.args.scenario {
            Scenario::Destinations => {
                let body = json!({ "url": self.url(first, 0) }).to_string();
                return self.request(Call::Destination { name: first }, first, &body);
            }
            Scenario::Flows => {
                let body = r#"{"concurrency":10,"rate_per_second":100}"#;
                return self.request(Call::Flow { name: first }, first, body);
            }
            Scenario::Orders => Call::Put { key: first },
            Scenario::Heartbeats => Call::Put { key: first % HEARTBEAT_KEYS },
            _ if self.args.cron && self.args.batch > 1 => {
                return self.request(
                    Call::Schedules,
                    first,
                    &format!(r#"{{"schedules":[{jobs}]}}"#),
                );
            }
            _ if self.args.cron => Call::Schedule { name: first },
            _ if self.args.batch == 1 => Call::Create { due: (self.plan)(first).1 },
            _ => return self.request(Call::Batch, first, &format!(r#"{{"jobs":[{jobs}]}}"#)),
        };
        self.request(call, first, &jobs)
    }

    /// `job` decides the tenant.
    fn request(&self, call: Call, job: usize, body: &str) -> String {
        let Args { port, batch, keys, restate, .. } = &self.args;
        let key = &keys[job / batch % keys.len()];
        let headers = call.headers();
        let route = if *restate { call.in_restate() } else { call.in_duehook() };
        let json = if body.is_empty() { "" } else { "content-type: application/json\r\n" };
        format!(
            "{route} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {key}\r\n\
             {headers}{json}content-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    fn job(&self, n: usize) -> String {
        let due = (self.plan)(n).1 / 1000 * 1000;
        let target = match &self.args.to {
            Some(name) => format!(r#""to":{},"path":"/{n}/{due}""#, json!(name)),
            None => format!(r#""url":"{}""#, self.url(n, due)),
        };
        let (when, options, payload) = (self.when(due), self.options(n), self.payload(n));
        format!(r#"{{{target},{when},{options}"json":{payload}}}"#)
    }

    /// It carries the job's number and due time, so the receiver need not read the body.
    fn url(&self, n: usize, due: i64) -> String {
        format!("{}/{n}/{due}", self.origins[n % self.origins.len()])
    }

    fn payload(&self, n: usize) -> String {
        format!(r#"{{"order":{n},"note":"{}"}}"#, self.note)
    }

    fn when(&self, due: i64) -> String {
        let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_micros(due as u64));
        if !self.args.cron {
            return format!(r#""run_at":"{time}""#);
        }
        let (second, minute) = (due / SECOND % 60, due / SECOND / 60 % 60);
        format!(r#""cron":"{second} {minute} * * * *","starts_at":"{time}","catch_up":"none""#)
    }

    /// The optional fields, each with a comma after it.
    fn options(&self, n: usize) -> String {
        let Args { flow, flows, flow_key, flow_keys, keyed, timeout, ack_within, .. } = &self.args;
        let number = flows.map(|flows| (n % flows).to_string()).unwrap_or_default();
        let fields = [
            flow.as_ref().map(|flow| format!(r#""flow":{},"#, json!(format!("{flow}{number}")))),
            flow_keys
                .map(|keys| format!(r#""flow_key":{},"#, json!(format!("{flow_key}{}", n % keys)))),
            ack_within.map(|seconds| format!(r#""ack_within":{seconds},"#)),
            keyed.then(|| format!(r#""key":"order-{n}","#)),
            self.args.cron.then(|| format!(r#""name":"{n}","#)),
            self.args.jitter.map(|seconds| format!(r#""jitter":{seconds},"#)),
            timeout.map(|seconds| format!(r#""timeout":{seconds},"#)),
        ];
        fields.into_iter().flatten().collect()
    }
}

/// Sends a request that must succeed, and notes how long it took.
async fn exchange(wire: &mut Wire<TcpStream>, request: &str, sent: &mut Sent) -> Result<()> {
    let started = now_us();
    wire.write(request.as_bytes()).await?;
    let reply = wire.read().await?;
    if !reply.first_line.starts_with("HTTP/1.1 2") {
        let body = String::from_utf8_lossy(&reply.body);
        return Err(Error::other(format!("{}: {body:.300}", reply.first_line)));
    }
    let answered = now_us();
    sent.latencies.push(answered - started);
    sent.answered.push(answered);
    Ok(())
}

/// A repeatable, well-spread non-negative number for job `n`.
pub fn scatter(n: usize) -> i64 {
    ((n as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 1) as i64
}
