//! Group commit: the small writes that arrive during one transaction share the next.
//!
//! Tenants take turns at filling a group. A write that waits still belongs to its request, so
//! the queue holds no more than the open requests do, and none for longer than [`TURN_WAIT`].

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::group::{Fate, Member, commit_at_once, commit_waiting};
use crate::engine::{Error, Result};
use crate::model::id::TenantId;
use crate::store::{Access, Store, TURN_WAIT, no_turn};

/// A second committer fills the time in which the first waits for the disk. It starts only for a
/// long queue, since it would halve a short one's groups and double their fixed cost.
const COMMITTERS: usize = 2;
const LONG_QUEUE_SLOTS: usize = 32;
/// If no group has begun for this long, the last one is waiting for a bulk write or the disk. More
/// committers then start, so that a new request does not have to sit out that wait and then its own.
const STALL: Duration = Duration::from_millis(20);
const COMMITTERS_IN_A_STALL: usize = 4;
/// Keeps a transaction short, for the sake of those that wait behind it.
const GROUP_SLOTS: usize = 256;
/// With [`TURN_WAIT`], this gives every caller an answer within 10 s.
const COMMIT_WAIT: Duration = Duration::from_secs(6);

type Reply<M> = oneshot::Sender<Result<<M as Member>::Answer>>;

pub struct Intake<M: Member>(Arc<Mutex<Waiting<M>>>);

struct Waiting<M: Member> {
    by_tenant: HashMap<TenantId, VecDeque<Entry<M>>>,
    /// The tenants in `by_tenant`, the next one first.
    turns: VecDeque<TenantId>,
    slots: usize,
    committers: usize,
    last_group_at: Option<Instant>,
}

struct Entry<M: Member> {
    /// Whoever takes it out first, a committer or the impatient caller, has it.
    member: Weak<Mutex<Option<M>>>,
    slots: usize,
    reply: Reply<M>,
}

impl<M: Member> Default for Intake<M> {
    fn default() -> Self {
        let (by_tenant, turns, slots, committers, last_group_at) = Default::default();
        Self(Arc::new(Mutex::new(Waiting { by_tenant, turns, slots, committers, last_group_at })))
    }
}

impl<M: Member> Intake<M> {
    pub async fn commit(&self, store: &Store, member: M) -> Result<M::Answer> {
        let (tenant, slots, (reply, mut result)) =
            (member.tenant(), member.slots(), oneshot::channel());
        let held = Arc::new(Mutex::new(Some(member)));
        if self.push(tenant, Entry { member: Arc::downgrade(&held), slots, reply }) {
            tokio::spawn(Self(self.0.clone()).commit_groups(store.clone()));
        }
        let answer = match timeout(TURN_WAIT, &mut result).await {
            Err(_) if held.lock().take().is_some() => return Err(no_turn()),
            Err(_) => timeout(COMMIT_WAIT, result).await.ok(),
            Ok(answer) => Some(answer),
        };
        answer
            .and_then(Result::ok)
            .ok_or_else(|| Error::Unavailable("a write did not end in time".into()))?
    }

    async fn commit_groups(self, store: Store) {
        while let Some((members, replies)) = self.next_group() {
            let fates = commit_at_once(&store, members).await.unwrap_or_else(|error| {
                replies.iter().map(|_| Fate::Answered(Err(error.clone()))).collect()
            });
            let mut contended = HashMap::<_, (Vec<_>, Vec<_>)>::new();
            for (reply, fate) in replies.into_iter().zip(fates) {
                match fate {
                    Fate::Answered(result) => drop(reply.send(result)),
                    Fate::Contended(member) => {
                        contended.entry(member.tenant()).or_default().extend([(member, reply)]);
                    }
                }
            }
            for (members, replies) in contended.into_values() {
                let store = store.clone();
                tokio::spawn(async move {
                    let results = commit_waiting(&store, Access::Write, members).await;
                    replies
                        .into_iter()
                        .zip(results)
                        .for_each(|(reply, result)| drop(reply.send(result)));
                });
            }
        }
    }

    /// Returns whether the caller must start a committer.
    fn push(&self, tenant: TenantId, entry: Entry<M>) -> bool {
        let mut guard = self.0.lock();
        let waiting = &mut *guard;
        waiting.slots += entry.slots;
        let own = waiting.by_tenant.entry(tenant).or_default();
        if own.is_empty() {
            waiting.turns.push_back(tenant);
        }
        own.push_back(entry);
        let start = waiting.committers < waiting.committers_needed();
        if start && waiting.committers == 0 {
            waiting.last_group_at = None;
        }
        waiting.committers += usize::from(start);
        start
    }

    /// `None` ends the committer that asks.
    fn next_group(&self) -> Option<(Vec<M>, Vec<Reply<M>>)> {
        let mut waiting = self.0.lock();
        let (mut members, mut replies, mut slots) = (Vec::new(), Vec::new(), 0);
        let is_needed = waiting.committers <= waiting.committers_needed();
        while is_needed
            && slots < GROUP_SLOTS
            && let Some(entry) = waiting.pop()
        {
            if let Some(member) = entry.member.upgrade().and_then(|held| held.lock().take()) {
                members.push(member);
                replies.push(entry.reply);
                slots += entry.slots;
            }
        }
        if members.is_empty() {
            waiting.committers -= 1;
            return None;
        }
        waiting.last_group_at = Some(Instant::now());
        Some((members, replies))
    }
}

impl<M: Member> Waiting<M> {
    fn committers_needed(&self) -> usize {
        if self.last_group_at.is_some_and(|at| at.elapsed() > STALL) {
            COMMITTERS_IN_A_STALL
        } else if self.slots >= LONG_QUEUE_SLOTS {
            COMMITTERS
        } else {
            self.turns.len().min(1)
        }
    }

    fn pop(&mut self) -> Option<Entry<M>> {
        let tenant = self.turns.pop_front()?;
        let own = self.by_tenant.get_mut(&tenant)?;
        let entry = own.pop_front()?;
        if own.is_empty() {
            self.by_tenant.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
        self.slots -= entry.slots;
        Some(entry)
    }
}
