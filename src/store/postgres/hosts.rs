//! Chooses the primary among the URL's hosts, and follows it through a failover.
//!
//! Each promotion starts a higher timeline. An old primary that comes back still calls itself
//! writable, so its lower timeline is what tells it from its successor.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;
use tracing::info;

use super::connection::Connection;
use super::host::{Host, Link, ask};
use super::url::Target;
use super::{certificate, error, pooler};
use crate::store::error::{Result, StoreError};

/// Once one host has proved writable, the others have this long to show a higher timeline.
const RIVAL_WAIT: Duration = Duration::from_millis(500);
/// The name of a log file starts with it, in hexadecimal.
const TIMELINE: &str = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)";

pub struct Hosts {
    all: Vec<Arc<Host>>,
    choice: Mutex<Choice>,
    pooler_checked: OnceCell<()>,
    /// A statement for each new connection, once the store's schema is known.
    search_path: OnceLock<String>,
}

/// Connections are used only while the generation in which they were opened lasts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Generation(u64);

#[derive(Default)]
struct Choice {
    /// An index into the hosts.
    primary: Option<usize>,
    timeline: u32,
    /// Whether the next connection may go to `primary` without asking the others.
    is_settled: bool,
    generation: Generation,
}

/// A fresh connection to a host that may be the primary.
struct Candidate {
    place: usize,
    timeline: u32,
    client: Client,
    link: Link,
}

impl Hosts {
    pub fn new(target: Target) -> Result<Self> {
        let tls = MakeRustlsConnect::new(certificate::client_config(&target.tls)?);
        let unasked = target.tls.is_checked_unasked;
        let host = |(name, config)| Arc::new(Host::new(name, config, tls.clone(), unasked));
        let all = target.hosts.into_iter().map(host).collect();
        Ok(Self {
            all,
            choice: Mutex::default(),
            pooler_checked: OnceCell::new(),
            search_path: OnceLock::new(),
        })
    }

    pub fn use_search_path(&self, statement: String) {
        self.search_path.get_or_init(|| statement);
    }

    pub async fn connect(&self) -> Result<Connection> {
        let found = self.find_primary().await?;
        let generation = self.choose(&found)?;
        let host = &self.all[found.place];
        self.pooler_checked.get_or_try_init(|| pooler::check(&found.client, host)).await?;
        let search_path = self.search_path.get().map_or("", String::as_str);
        Connection::set_up(found.client, found.link, host.clone(), generation, search_path).await
    }

    /// A connection to the primary on which nothing has been set up.
    pub async fn dial(&self) -> Result<(Client, Link)> {
        let found = self.find_primary().await?;
        self.choose(&found).map(|_| (found.client, found.link))
    }

    pub fn are_several(&self) -> bool {
        self.all.len() > 1
    }

    pub fn are_full(&self) -> bool {
        self.all.iter().any(|host| host.is_full())
    }

    pub fn trusts(&self, generation: Generation) -> bool {
        self.choice.lock().generation == generation
    }

    /// Retires the connections of `generation`, and has the next one look at every host.
    pub fn distrust(&self, generation: Generation) {
        let mut choice = self.choice.lock();
        if choice.generation == generation {
            choice.generation.0 += 1;
            choice.is_settled = false;
        }
    }

    async fn find_primary(&self) -> Result<Candidate> {
        if let [only] = &self.all[..] {
            // With nowhere else to go, a read-only host can still serve reads.
            let (client, link) = only.dial().await?;
            return Ok(Candidate { place: 0, timeline: 0, client, link });
        }
        // Only success settles the choice again, so a host that stays silent is not asked alone twice.
        let settled = {
            let choice = &mut *self.choice.lock();
            choice.primary.filter(|_| std::mem::take(&mut choice.is_settled))
        };
        if let Some(place) = settled
            && let Ok(candidate) = self.examine(place).await
        {
            return Ok(candidate);
        }
        self.search().await
    }

    /// Asks all hosts at once, so that a silent one holds nothing up.
    async fn search(&self) -> Result<Candidate> {
        let examine = async |place| (place, self.examine(place).await);
        let mut answers: FuturesUnordered<_> = (0..self.all.len()).map(examine).collect();
        let mut causes = Vec::new();
        let mut best = loop {
            match answers.next().await {
                Some((_, Ok(candidate))) => break candidate,
                Some((place, Err(StoreError::Unavailable(cause)))) => {
                    causes.push(format!("{} ({cause})", self.all[place].name));
                }
                Some((place, Err(other))) => {
                    causes.push(format!("{} ({other})", self.all[place].name));
                }
                None => {
                    let causes = causes.join(", ");
                    return Err(StoreError::Unavailable(format!("no host takes writes: {causes}")));
                }
            }
        };
        let present = self.choice.lock().primary;
        let rank = |c: &Candidate| (c.timeline, Some(c.place) == present, Reverse(c.place));
        let hear_rivals = async {
            while let Some((_, answer)) = answers.next().await {
                match answer {
                    Ok(rival) if rank(&rival) > rank(&best) => best = rival,
                    _ => {}
                }
            }
        };
        let _ = timeout(RIVAL_WAIT, hear_rivals).await;
        Ok(best)
    }

    async fn examine(&self, place: usize) -> Result<Candidate> {
        let (client, link) = self.all[place].dial().await?;
        if ask(&client, "SHOW transaction_read_only").await? == "on" {
            return Err(error::read_only());
        }
        let timeline = ask(&client, TIMELINE).await?;
        let timeline = u32::from_str_radix(&timeline, 16)
            .map_err(|_| StoreError::Internal(format!("{timeline:?} is not a timeline")))?;
        let candidate = Candidate { place, timeline, client, link };
        self.choice.lock().admit(&candidate)?;
        Ok(candidate)
    }

    fn choose(&self, found: &Candidate) -> Result<Generation> {
        let mut choice = self.choice.lock();
        // Another search may have ended since this one looked.
        choice.admit(found)?;
        if choice.primary.replace(found.place).is_some_and(|former| former != found.place) {
            info!(host = self.all[found.place].name, "moving to PostgreSQL's new primary");
            choice.generation.0 += 1;
        }
        (choice.timeline, choice.is_settled) = (found.timeline, true);
        Ok(choice.generation)
    }
}

impl Choice {
    fn admit(&self, candidate: &Candidate) -> Result<()> {
        if self.primary == Some(candidate.place) || candidate.timeline >= self.timeline {
            return Ok(());
        }
        Err(StoreError::Unavailable(format!(
            "a former primary, on timeline {} where this node has seen {}: rebuild it as a standby",
            candidate.timeline, self.timeline
        )))
    }
}
