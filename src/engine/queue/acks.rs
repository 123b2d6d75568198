//! Ends the attempts that were pulled, or answered with 202: by a report, or by their deadline.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use futures_util::future::try_join_all;

use super::ack_token::AckToken;
use super::report::{Audience, Report};
use super::settle::{Locked, leases_of, store_reports};
use crate::delivery::excerpt_of;
use crate::engine::rules::outage;
use crate::engine::{Engine, Result};
use crate::model::attempt::{ACK_TIMEOUT, Ack, Attempt, Response};
use crate::model::id::{JobId, TenantId};
use crate::model::job::{DeadReason, Job, Progress, State};
use crate::model::outcome::{ACCEPTED, Outcome, Verdict};
use crate::model::refusal::Refusal;
use crate::model::standing::Standing;
use crate::model::time::Time;
use crate::store::WORKERS;
use crate::store::{Access, Db, StoredFlow, Writes};

/// Bounds one transaction, in slots of a payload's weight.
const SLOTS: usize = 250;

/// What a receiver reports.
pub enum Word {
    Done(Response),
    Fail { error: Option<String>, retry: bool, retry_after: Option<Duration>, response: Response },
    Extend,
}

#[derive(Clone, Copy)]
pub struct Heard {
    pub job: JobId,
    pub is_cancelled: bool,
    /// Set while the attempt goes on.
    pub deadline: Option<Time>,
}

/// What one word comes to.
enum Hearing {
    /// The attempt is over for its receiver.
    TooLate,
    Repeated(Heard),
    Extended(Heard, Progress),
    /// It is not `Heard` if the job has been purged.
    Ended(Option<Heard>, Progress, Box<Report>),
}

impl Word {
    fn ack(&self) -> Option<Ack> {
        match self {
            Self::Done(_) => Some(Ack::Done),
            Self::Fail { .. } => Some(Ack::Fail),
            Self::Extend => None,
        }
    }
}

impl Engine {
    /// `None` unless a node of this store has made it.
    pub fn ack_token(&self, text: &str) -> Option<AckToken> {
        AckToken::open(text, self.store())
    }

    pub async fn hear(&self, token: AckToken, word: Word) -> Result<Heard> {
        if word.ack().is_none() {
            // An attempt ends only once, but it can be extended without end.
            self.admit_request(token.tenant).await?;
        }
        let mut heard = self.hear_all(token.tenant, vec![(token, word)]).await?;
        Ok(heard.pop().flatten().ok_or(Refusal::AttemptOver)?)
    }

    /// One for each word, in order. It is `None` if the attempt is over for its receiver.
    pub async fn hear_all(
        &self,
        tenant: TenantId,
        words: Vec<(AckToken, Word)>,
    ) -> Result<Vec<Option<Heard>>> {
        let mut heard = Vec::new();
        let mut words = VecDeque::from(words);
        while !words.is_empty() {
            let engine = self.clone();
            let hearing = self.store().run_for(tenant, Access::Write, move |db| async move {
                let heard = engine.hear_some(&db, &mut words).await?;
                Ok((heard, words))
            });
            let (part, rest) = hearing.await?;
            heard.extend(part);
            words = rest;
        }
        Ok(heard)
    }

    /// Takes as many words off the front as one transaction has room for.
    async fn hear_some(
        &self,
        db: &Db,
        words: &mut VecDeque<(AckToken, Word)>,
    ) -> Result<Vec<Option<Heard>>> {
        let mut seen = HashSet::new();
        let distinct = words.iter().map(|(token, _)| token.job).take_while(|&id| seen.insert(id));
        let ids = Vec::from_iter(distinct.take(SLOTS));
        let found = db.load_jobs(ids.clone()).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|job| (job.id, job)).collect();
        let mut part = Vec::new();
        let mut jobs = Vec::new();
        let mut slots = 0;
        while slots < SLOTS
            && part.len() < ids.len()
            && let Some((token, word)) = words.pop_front()
        {
            let job = found.remove(&token.job);
            slots += job.as_ref().map_or(1, |job| job.placement.weight);
            jobs.extend(job);
            part.push((token, word));
        }

        let (flows, locked) = lock(db, jobs).await?;
        let mut locked: HashMap<_, _> =
            locked.into_iter().map(|of| (of.0.progress.id, of)).collect();
        let hearings = part.into_iter().map(|(token, word)| {
            let job = locked.remove(&token.job);
            self.weigh(db, job, token, word)
        });
        let hearings = try_join_all(Vec::from_iter(hearings)).await?;
        store_hearings(db, flows, hearings).await
    }

    async fn weigh(
        &self,
        db: &Db,
        job: Option<(Job, Audience)>,
        token: AckToken,
        word: Word,
    ) -> Result<Hearing> {
        let Some((job, audience)) = job else { return Ok(Hearing::TooLate) };
        let progress = job.progress.clone();
        let is_cancelled = progress.is_cancelling() || progress.state() == State::Cancelled;
        let heard = Heard { job: progress.id, is_cancelled, deadline: None };
        if progress.state() != State::Running || progress.claims != token.claim {
            let reported = db.attempt(&progress, token.claim).await?.and_then(|of| of.ack);
            let is_repeated = reported.is_some() && reported == word.ack();
            return Ok(if is_repeated { Hearing::Repeated(heard) } else { Hearing::TooLate });
        }
        let is_purged = progress.is_purged();
        if word.ack().is_none() && !is_purged {
            let within = job.spec.ack_within.or(token.pulled_for).unwrap_or_default();
            let deadline = Some(db.store.now() + within);
            return Ok(Hearing::Extended(Heard { deadline, ..heard }, progress));
        }
        let report = self.conclude(db, job, Some(word), audience).await?;
        Ok(Hearing::Ended((!is_purged).then_some(heard), progress, Box::new(report)))
    }

    /// Fails some attempts whose deadline has passed by `now`. Returns how many it found.
    pub(in crate::engine) async fn fail_unreported(&self, now: Time) -> Result<usize> {
        let is_hurried = self.is_hurried();
        let found = self.store().run(Access::WorkerRead, move |db| async move {
            let mut overdue = db.unreported_jobs(now, SLOTS).await?;
            if !overdue.is_empty() && !is_hurried {
                let workers = db.presence(WORKERS).await?;
                overdue.retain(|job| outage::could_have_reported(workers, job.changed_at, now));
            }
            Ok(overdue)
        });
        let mut overdue = found.await?;
        let mut slots = 0;
        overdue.retain(|job| {
            slots += job.placement.weight;
            slots <= SLOTS
        });
        let count = overdue.len();
        if count == 0 {
            return Ok(0);
        }
        let engine = self.clone();
        let failing = self.store().run(Access::DurableWorkerWrite, move |db| async move {
            let (flows, locked) = lock(&db, overdue).await?;
            let mut jobs = Vec::new();
            let mut reports = Vec::new();
            for (job, audience) in locked {
                if job.progress.ack_deadline().is_some_and(|deadline| deadline <= now) {
                    jobs.push(job.progress.clone());
                    reports.push(engine.conclude(&db, job, None, audience).await?);
                }
            }
            store_reports(&db, Locked { flows, jobs, ..Locked::default() }, reports).await
        });
        failing.await.map(|()| count)
    }

    /// With no `word`, the deadline has passed.
    async fn conclude(
        &self,
        db: &Db,
        job: Job,
        word: Option<Word>,
        audience: Audience,
    ) -> Result<Report> {
        let (progress, now) = (&job.progress, db.store.now());
        let begun = match db.attempt(progress, progress.claims).await? {
            Some(accepted) => accepted,
            // The report has overtaken the 202.
            None => {
                let lease = db.lock_leases(Vec::from_iter(progress.lease())).await?.pop();
                progress.attempt(lease.map_or(now, |lease| lease.taken_at), Default::default())
            }
        };
        let (duration, ack) = (now.since(begun.started_at), word.as_ref().and_then(Word::ack));
        let mut attempt = Attempt { status: Some(ACCEPTED), duration, ack, ..begun };
        let failed = |retry_after| {
            progress.failed(&job.whole_spec(), retry_after, now, rand::random_range(-1.0..=1.0))
        };
        let mut note = |response: &Response| {
            attempt.status = Some(response.status);
            attempt.response = excerpt_of(&String::from_utf8_lossy(&response.body), true);
        };
        let (verdict, response) = match word {
            Some(Word::Done(response)) => {
                note(&response);
                (Verdict::Delivered, Some(response))
            }
            Some(Word::Fail { error, retry, retry_after, response }) => {
                note(&response);
                attempt.error = error;
                (if retry { failed(retry_after) } else { Verdict::Dead(DeadReason::Gone) }, None)
            }
            _ => {
                attempt.error = Some(ACK_TIMEOUT.to_owned());
                (failed(None), None)
            }
        };
        let outcome = Outcome { attempt: Some(attempt), ..progress.unsent(verdict) };
        self.observe(&job, &outcome);
        Ok(Report::new(job, outcome, response.as_ref(), audience, now))
    }
}

async fn store_hearings(
    db: &Db,
    flows: Vec<StoredFlow>,
    hearings: Vec<Hearing>,
) -> Result<Vec<Option<Heard>>> {
    let mut extensions = Writes::new(db.store.now());
    let mut jobs = Vec::new();
    let mut reports = Vec::new();
    let mut answers = Vec::new();
    for hearing in hearings {
        answers.push(match hearing {
            Hearing::TooLate => None,
            Hearing::Repeated(heard) => Some(heard),
            Hearing::Extended(heard, job) => {
                extend(&job, heard.deadline, &mut extensions);
                Some(heard)
            }
            Hearing::Ended(heard, job, report) => {
                jobs.push(job);
                reports.push(*report);
                heard
            }
        });
    }
    if !reports.is_empty() {
        let leases = db.lock_leases(leases_of(&reports)).await?;
        store_reports(db, Locked { flows, jobs, leases, ..Locked::default() }, reports).await?;
    }
    db.apply(extensions).await?;
    Ok(answers)
}

/// Before the 202 is in, there is no deadline to move.
fn extend(job: &Progress, deadline: Option<Time>, writes: &mut Writes) {
    if let (Standing::Awaiting { sequel, .. }, Some(deadline)) = (job.standing, deadline) {
        let standing = Standing::Awaiting { deadline, sequel };
        writes.advance(job, Progress { standing, ..job.clone() });
    }
}

/// Locks the jobs, and before them those of their flows to which an outcome can matter.
async fn lock(db: &Db, jobs: Vec<Progress>) -> Result<(Vec<StoredFlow>, Vec<(Job, Audience)>)> {
    let tenants = db.tenants(jobs.iter().map(|job| job.tenant).collect()).await?;
    let mut governing =
        db.flows_governing(jobs.iter().map(|job| job.placement.lane()).collect()).await?;
    governing.retain(|_, StoredFlow { flow, .. }| {
        flow.breaker.failures.is_some() || flow.keys.block_on_death()
    });
    let flows = db.lock_flows(governing.values().map(|stored| stored.lane).collect()).await?;
    let locked = db
        .with_requests(db.lock_jobs(Vec::from_iter(jobs.iter().map(|job| job.id))).await?)
        .await?;
    let with_audience = |job: Job| {
        let Progress { tenant, placement, .. } = job.progress;
        let flow = governing.get(&placement.lane());
        let has_alerts = tenants.iter().any(|of| of.tenant.id == tenant && of.tenant.has_alerts);
        (job, Audience { flow: flow.map(|flow| flow.lane), has_alerts })
    };
    let jobs = locked.into_iter().map(with_audience).collect();
    Ok((flows, jobs))
}
