//! Sends batches, several at a time. The API takes all of a batch or none, so refused rows are taken
//! out and the others are sent again.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::batch::{Accepted, Batch};
use super::originals;
use super::report::Report;
use super::row::Place;
use crate::client::api::{Api, MAX_PAGE, Page, Request};
use crate::client::failure::{Failure, Problem};
use crate::model::id::JobId;
use crate::model::job::Acceptance;

const BATCHES_IN_FLIGHT: usize = 4;

pub struct Uploader {
    api: Arc<Api>,
    /// In the order of the file.
    in_flight: VecDeque<Upload>,
    /// Ids rise with time. So a key that this job or a later one has stands twice in the
    /// file, and finding that out takes no list of the keys.
    first_created: Option<JobId>,
}

struct Upload {
    keys: HashMap<String, Place>,
    task: AbortOnDropHandle<Result<(Batch, Vec<Outcome>)>>,
}

#[derive(Serialize, Deserialize)]
struct Jobs<T> {
    jobs: Vec<T>,
}

#[derive(Deserialize)]
struct Outcome {
    id: JobId,
    result: Acceptance,
}

impl Uploader {
    pub fn new(api: Api) -> Self {
        Self { api: Arc::new(api), in_flight: VecDeque::new(), first_created: None }
    }

    pub async fn run(
        mut self,
        mut batches: mpsc::Receiver<Batch>,
        report: &mut Report,
    ) -> Result<()> {
        // An ordered flow goes by acceptance where times are equal, so no batch may overtake.
        let room = if may_have_ordered_flow(&self.api).await? { 1 } else { BATCHES_IN_FLIGHT };
        loop {
            let batch = tokio::select! {
                batch = batches.recv() => batch,
                done = self.finish_oldest(report), if !self.in_flight.is_empty() => {
                    done?;
                    continue;
                }
            };
            let Some(batch) = batch else { break };
            while self.in_flight.len() >= room || self.shares_a_key_with(&batch) {
                self.finish_oldest(report).await?;
            }
            self.start(batch);
        }
        while !self.in_flight.is_empty() {
            self.finish_oldest(report).await?;
        }
        Ok(())
    }

    /// Of two rows with one key, the earlier must be stored first.
    fn shares_a_key_with(&self, batch: &Batch) -> bool {
        let has_any = |upload: &Upload| batch.keys.keys().any(|key| upload.keys.contains_key(key));
        self.in_flight.iter().any(has_any)
    }

    fn start(&mut self, mut batch: Batch) {
        let keys = std::mem::take(&mut batch.keys);
        let task = AbortOnDropHandle::new(tokio::spawn(send(self.api.clone(), batch)));
        self.in_flight.push_back(Upload { keys, task });
    }

    /// Nothing is lost if it is dropped while it waits.
    async fn finish_oldest(&mut self, report: &mut Report) -> Result<()> {
        let Some(oldest) = self.in_flight.front_mut() else { return Ok(()) };
        let (mut batch, outcomes) = (&mut oldest.task).await??;
        self.in_flight.pop_front();
        let accepted = self.count(&mut batch, outcomes)?;
        report.add(batch, accepted)
    }

    fn count(&mut self, batch: &mut Batch, outcomes: Vec<Outcome>) -> Result<Accepted> {
        ensure!(outcomes.len() == batch.items.len(), "the server did not answer for every job");
        let mut accepted = Accepted::default();
        for (item, Outcome { id, result }) in batch.items.iter().zip(outcomes) {
            if result != Acceptance::Skipped {
                self.first_created = Some(self.first_created.map_or(id, |first| first.min(id)));
                accepted.add_created(item);
            } else if self.first_created.is_some_and(|first| id >= first) {
                batch.bad.push(item.repeats("an earlier line"));
            } else {
                accepted.existing += 1;
            }
        }
        Ok(accepted)
    }
}

/// A job can come into a flow by its destination or its origin, so its row does not show that.
async fn may_have_ordered_flow(api: &Api) -> Result<bool> {
    #[derive(Deserialize)]
    struct Flow {
        ordered: bool,
    }

    let flows: Page<Flow> = api.send(&Request::get(&[&"flows"]).page(None, MAX_PAGE)?).await?;
    Ok(flows.next_cursor.is_some() || flows.items.iter().any(|flow| flow.ordered))
}

async fn send(api: Arc<Api>, mut batch: Batch) -> Result<(Batch, Vec<Outcome>)> {
    originals::take_out(&api, &mut batch).await?;
    while !batch.items.is_empty() {
        let jobs: Vec<&RawValue> = batch.items.iter().map(|item| &*item.job).collect();
        let request = Request::post(&[&"jobs", &"batch"]).json(Jobs { jobs })?;
        match api.send_patiently(&request).await {
            Ok(answer) => return Ok((batch, answer.json::<Jobs<Outcome>>()?.jobs)),
            Err(Failure::Refused(problem)) if take_out_refused(&mut batch, &problem) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok((batch, Vec::new()))
}

/// False if the problem lies with none of the rows.
fn take_out_refused(batch: &mut Batch, problem: &Problem) -> bool {
    let errors = problem.errors.iter().filter_map(|error| {
        let tail = error.pointer.strip_prefix("/jobs/")?;
        let (index, pointer) = tail.split_at(tail.find('/').unwrap_or(tail.len()));
        Some((batch.items.get(index.parse::<usize>().ok()?)?.place, (pointer, &error.detail)))
    });
    let by_place: HashMap<_, _> = errors.collect();
    batch.items.retain(|item| {
        let error = by_place.get(&item.place);
        batch.bad.extend(error.map(|(pointer, detail)| item.refused(pointer, detail)));
        error.is_none()
    });
    !by_place.is_empty()
}
