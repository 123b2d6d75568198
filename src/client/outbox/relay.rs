//! Carries committed writes from the outbox to the API, a round at a time.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::gauges::Gauges;
use super::table::{Bell, Table, TableError};
use super::write::Write;
use crate::client::api::Api;
use crate::client::connection::Connection;
use crate::client::failure::Failure;
use crate::client::output::{note, say, warn};
use crate::store::ForeignDatabase;

const REQUESTS_IN_FLIGHT: usize = 256;
/// No write is sent later than this into a round, so one busy key holds the others up only so long.
const SENDING_TIME: Duration = Duration::from_millis(500);
/// For a round in all. The API answers within 10 s.
const ROUND_LIMIT: Duration = Duration::from_secs(20);
/// Behind the notifications, which a pooler may swallow.
const POLL: Duration = Duration::from_secs(5);
/// Another relay has the outbox, and may die with it.
const STANDBY_POLL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
const COMMITTING_POLL: Duration = Duration::from_millis(10);
/// After a round of this many writes, more are sure to follow, and writers need not notify.
const BUSY_ROUND: usize = 32;
const WRITES_PER_VACUUM: usize = 20_000;
const LONG_BACKLOG: usize = 50_000;

/// It keeps nothing of its own, so it can be killed at any moment.
pub async fn run(
    database: ForeignDatabase,
    connection: Connection,
    metrics: Option<SocketAddr>,
) -> Result<()> {
    // A mistake in the settings should end the command, not be tried for ever.
    let table = Table::open(&database).await?;
    table.status().await?;
    let api = connection.into_impatient_tenant().await?;
    let mut relay = Relay { api, gauges: Gauges::default(), complaint: None, unvacuumed: 0 };
    let database = Arc::new(database);
    if let Some(address) = metrics {
        say(format_args!("metrics on {}/metrics", relay.gauges.serve(address, database.clone())?));
    }
    say(format_args!("relaying to {}", relay.api.server()));
    let mut table = Ok::<_, TableError>(table);
    loop {
        let error = match table {
            Ok(table) => relay.follow(&table).await,
            Err(error) => error.into(),
        };
        relay.complain(error).await;
        table = Table::open(&database).await;
    }
}

struct Relay {
    api: Api,
    gauges: Gauges,
    /// What went wrong last, unless all has been well since.
    complaint: Option<String>,
    unvacuumed: usize,
}

enum Round {
    Full(usize),
    Empty,
    /// Another relay has the outbox.
    Taken,
    Failed(Failure),
}

impl Relay {
    /// Ends only when the connection is no use any more.
    async fn follow(&mut self, table: &Table) -> anyhow::Error {
        let (mut is_listening, mut has_bell) = (false, false);
        loop {
            let round = async {
                if !std::mem::replace(&mut is_listening, true) {
                    table.listen().await?;
                }
                let round = self.round(table).await?;
                Ok::<_, TableError>((pause_after(&round, table, &mut has_bell).await?, round))
            };
            let pause = match timeout(2 * ROUND_LIMIT, round).await {
                Err(_) => return anyhow!("the outbox's database does not answer"),
                Ok(Err(error)) => return error.into(),
                Ok(Ok((_, Round::Failed(failure)))) => {
                    self.complain(failure.into()).await;
                    continue;
                }
                Ok(Ok((pause, _))) => pause,
            };
            if self.complaint.take().is_some() {
                note("relaying again");
            }
            if !pause.is_zero() {
                let _ = timeout(pause, table.link.notified()).await;
            }
        }
    }

    async fn round(&mut self, table: &Table) -> Result<Round, TableError> {
        let Some(writes) = table.begin(ROUND_LIMIT + SENDING_TIME).await? else {
            return Ok(Round::Taken);
        };
        let (read_at, mut done, mut round) = (Instant::now(), Vec::new(), Round::Empty);
        let mut sending = stream::iter(by_key(writes))
            .map(|own| send_in_order(&self.api, own, read_at))
            .buffer_unordered(REQUESTS_IN_FLIGHT);
        while let Some((own, failure)) = sending.next().await {
            done.extend(own);
            round = match (round, failure) {
                (_, Some(failure)) | (Round::Failed(failure), _) => Round::Failed(failure),
                _ => Round::Full(done.len()),
            };
        }
        table.finish(&done).await?;
        self.gauges.relayed.inc_by(done.len() as u64);
        for (id, reason) in done.iter().filter_map(|(id, reason)| Some((id, reason.as_ref()?))) {
            warn(&format!(
                "write {id} was refused, and is kept in duehook_outbox.refused: {reason}"
            ));
        }
        self.unvacuumed += done.len();
        // While there is a backlog, it would take long and delay that.
        if self.unvacuumed >= WRITES_PER_VACUUM && done.len() < REQUESTS_IN_FLIGHT {
            table.vacuum(std::mem::take(&mut self.unvacuumed) >= LONG_BACKLOG).await?;
        }
        Ok(round)
    }

    async fn complain(&mut self, error: anyhow::Error) {
        let text = format!("{error:#}");
        if self.complaint.as_ref() != Some(&text) {
            warn(&format!("writes wait in the outbox: {text}"));
        }
        self.complaint = Some(text);
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

/// How long to wait for a notification. It asks for those while it is idle, and only then.
async fn pause_after(
    round: &Round,
    table: &Table,
    has_bell: &mut bool,
) -> Result<Duration, TableError> {
    if matches!(round, Round::Full(BUSY_ROUND..) | Round::Taken) && std::mem::take(has_bell) {
        table.leave_bell().await?;
    }
    Ok(match round {
        Round::Full(_) | Round::Failed(_) => Duration::ZERO,
        Round::Taken => STANDBY_POLL,
        Round::Empty if *has_bell => POLL,
        Round::Empty => match table.take_bell().await? {
            Bell::Taken => {
                *has_bell = true;
                Duration::ZERO
            }
            Bell::WritersAreCommitting => COMMITTING_POLL,
            Bell::WithAnotherRelay => STANDBY_POLL,
        },
    })
}

/// Each key's writes in their order, the key with the oldest first. A job without a key is alone.
fn by_key(writes: Vec<Write>) -> Vec<Vec<Write>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for write in writes {
        let place = write
            .key
            .clone()
            .map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(write),
            None => groups.push(vec![write]),
        }
    }
    groups
}

/// The writes that are done with, each with the reason if it was refused, and what stopped the rest.
async fn send_in_order(
    api: &Api,
    writes: Vec<Write>,
    read_at: Instant,
) -> (Vec<(i64, Option<String>)>, Option<Failure>) {
    let mut done = Vec::new();
    for write in writes.iter().take_while(|_| read_at.elapsed() < SENDING_TIME) {
        match timeout_at(read_at + ROUND_LIMIT, write.send(api, read_at.elapsed())).await {
            Ok(Ok(refusal)) => done.push((write.id, refusal)),
            Ok(Err(failure)) => return (done, Some(failure)),
            Err(_) => {
                let (server, cause) = (api.server().to_string(), "it does not answer".to_owned());
                return (done, Some(Failure::Unreachable { server, cause }));
            }
        }
    }
    (done, None)
}
