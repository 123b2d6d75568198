//! Inflicts the faults. RabbitMQ and Redis fail one at a time, and so does everything else, but the
//! two series overlap.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use super::bystanders;
use super::clients::Directory;
use super::deck::Blow;
use super::history::{Fault, Harm, Part};
use super::receivers::Inbox;
use crate::support::{Node, OwnService};

/// At least this passes between two faults of a series.
const RESPITE: Duration = Duration::from_secs(2);

pub struct OwnServices {
    /// A primary and a synchronous standby.
    pub postgres: OwnService,
    pub rabbitmq: OwnService,
    pub redis: OwnService,
}

#[derive(Clone, Copy)]
pub struct Saboteur<'a> {
    /// `None` in embedded mode.
    pub services: Option<&'a OwnServices>,
    pub directory: &'a Directory,
    pub inbox: &'a Arc<Inbox>,
}

impl Saboteur<'_> {
    /// Spreads the blows over `length`, and leaves everything running.
    pub async fn strike(
        self,
        blows: Vec<Blow>,
        length: Duration,
        nodes: &mut [Node],
    ) -> Vec<Fault> {
        let is_for_hints = |blow: &Blow| matches!(blow.part, Part::RabbitMq | Part::Redis);
        let (second, first) = blows.into_iter().partition(is_for_hints);
        let (mut faults, more) =
            tokio::join!(self.series(first, length, nodes), self.series(second, length, &mut []));
        faults.extend(more);
        faults.sort_by_key(|fault| fault.began);
        faults
    }

    async fn series(self, blows: Vec<Blow>, length: Duration, nodes: &mut [Node]) -> Vec<Fault> {
        let (start, turn) = (Instant::now(), length / blows.len().max(1) as u32);
        let mut faults = Vec::new();
        for (blow @ Blow { part, harm, length }, place) in blows.into_iter().zip(0..) {
            sleep_until((start + turn * place).max(Instant::now() + RESPITE)).await;
            let [at, seconds] = [start.elapsed(), length].map(|time| time.as_secs_f64());
            println!("{at:6.1} s  {} for {seconds:.1} s", blow.name());
            if harm == Harm::PowerCut {
                // That is when there is most to lose: the run's job, its claim and its result.
                self.inbox.next_run().await;
                sleep(length / 40).await;
            }
            if part == Part::Postgres {
                age_open_segment(self.services()).await;
            }
            let began = Timestamp::now();
            let struck = match part {
                Part::Node(node) => self.strike_node(blow, node, &mut nodes[node]).await,
                Part::Postgres => self.strike_postgres(blow).await,
                Part::RabbitMq => strike_service(blow, &self.services().rabbitmq).await,
                Part::Redis => strike_service(blow, &self.services().redis).await,
                Part::Bystander => self.strike_beside(blow, nodes).await,
            };
            faults.push(Fault { part, harm, began, struck, ended: Timestamp::now() });
            if matches!(harm, Harm::CrashFailover | Harm::FreezeFailover) {
                faults.push(self.replace_old_primary(nodes).await);
            }
        }
        faults
    }

    async fn strike_node(self, blow: Blow, number: usize, node: &mut Node) -> Timestamp {
        assert!(node.is_running(), "node {number} ended by itself");
        match blow.harm {
            Harm::Freeze => {
                node.signal("STOP");
                let struck = endure(blow).await;
                node.signal("CONT");
                return struck;
            }
            Harm::Restart => node.stop().await,
            Harm::PowerCut => node.cut_power(),
            _ => node.kill(),
        }
        self.directory.is_listening[number].store(false, Relaxed);
        let struck = endure(blow).await;
        node.restart().await;
        self.directory.is_listening[number].store(true, Relaxed);
        struck
    }

    async fn strike_postgres(self, blow: Blow) -> Timestamp {
        const RELOAD: &str = "SELECT pg_reload_conf()";
        let (harm, cure): (&[&str], &[&str]) = match blow.harm {
            Harm::TableLock => (&["BEGIN", "LOCK TABLE queue"], &["COMMIT"]),
            Harm::ReadOnly => (
                &["ALTER SYSTEM SET default_transaction_read_only = on", RELOAD],
                &["ALTER SYSTEM RESET default_transaction_read_only", RELOAD],
            ),
            Harm::Kill => {
                let struck = strike_service(blow, &self.services().postgres).await;
                // It commits nothing until its standby, which tries every 5 s, has found it again.
                let commit = "COMMENT ON DATABASE postgres IS 'restarted'";
                session(self.services()).await.batch_execute(commit).await.unwrap();
                return struck;
            }
            _ => return strike_service(blow, &self.services().postgres).await,
        };
        let session = session(self.services()).await;
        let execute = async |statements: &[&str]| {
            for statement in statements {
                session.batch_execute(statement).await.unwrap();
            }
        };
        execute(harm).await;
        let struck = endure(blow).await;
        execute(cure).await;
        struck
    }

    /// The nodes must first leave it by themselves, since its end would tell them to.
    async fn replace_old_primary(self, nodes: &[Node]) -> Fault {
        join_all(nodes.iter().map(bystanders::register)).await;
        let began = Timestamp::now();
        self.services().postgres.order("rebuild").await;
        let (part, harm) = (Part::Postgres, Harm::NewStandby);
        Fault { part, harm, began, struck: began, ended: Timestamp::now() }
    }

    async fn strike_beside(self, blow: Blow, nodes: &[Node]) -> Timestamp {
        match blow.harm {
            Harm::Damage(row) => {
                let postgres = OptionFuture::from(self.services.map(session));
                let origin = &self.directory.origins[0];
                bystanders::damage(row, &nodes[0], origin, postgres.await).await;
                Timestamp::now()
            }
            // It stays open beside the faults that follow, unless one of them ends it.
            Harm::OldTransaction => {
                let session = session(self.services()).await;
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
                session.batch_execute(begin).await.unwrap();
                tokio::spawn(async move { (endure(blow).await, session) });
                Timestamp::now()
            }
            _ => {
                let proxy = self.inbox.receiver_for(nodes.len()).await;
                let node = bystanders::full_node(&nodes[0].installation, &proxy).await;
                let struck = endure(blow).await;
                bystanders::release(node, &proxy).await;
                struck
            }
        }
    }

    fn services(&self) -> &OwnServices {
        self.services.expect("only a cluster is dealt faults of its services")
    }
}

async fn strike_service(blow: Blow, service: &OwnService) -> Timestamp {
    let (harm, cure) = match blow.harm {
        Harm::Freeze => ("freeze", "thaw"),
        Harm::Wipe => ("kill", "wipe"),
        Harm::CrashFailover => ("kill", "promote"),
        Harm::FreezeFailover => ("freeze", "promote"),
        _ => ("kill", "start"),
    };
    service.order(harm).await;
    let struck = endure(blow).await;
    service.order(cure).await;
    struck
}

/// Waits out a blow that has just struck, and gives the time at which it did.
async fn endure(blow: Blow) -> Timestamp {
    let struck = Timestamp::now();
    sleep(blow.length).await;
    struck
}

/// In a run with many jobs, the nodes then close that segment of the history during the fault or soon after.
async fn age_open_segment(services: &OwnServices) {
    let age = "UPDATE segments SET opened_at = 0 WHERE closed_at IS NULL";
    session(services).await.batch_execute(age).await.unwrap();
}

/// A connection to the primary, which finds the store's tables.
async fn session(services: &OwnServices) -> tokio_postgres::Client {
    let connecting = tokio_postgres::connect(&services.postgres.url, tokio_postgres::NoTls);
    let (client, connection) = connecting.await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("SET search_path = duehook, public").await.unwrap();
    client
}
