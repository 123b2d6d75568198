//! Cancel, replay, update and purge, for all the jobs that a filter finds.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Call, IdempotencyKey, JobWrite, Write};
use crate::api::problem::Problem;
use crate::api::reply::{self, Answer};
use crate::model::change::{BulkAction, BulkResult, Repair};
use crate::model::filter::JobFilter;
use crate::model::http_url::Origin;
use crate::model::id::JobId;
use crate::model::invalid::{At, Invalid};
use crate::model::job::{DeadReason, State};
use crate::model::name::{Key, Name};
use crate::model::repair_fields::{FlowChange, RepairFields};
use crate::model::time::Time;
use crate::wire::{AtMost, HeaderObject, Object, Span, Timestamp, When};

const MAX_SPREAD: Duration = Duration::from_hours(30 * 24);
/// Above the length of any error that a job can have.
const MAX_ERROR_BYTES: usize = 2048;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(cancel_jobs))
        .routes(routes!(replay_jobs))
        .routes(routes!(update_jobs))
        .routes(routes!(purge_jobs))
}

/// Which jobs a bulk call means. Every filter that is given must hold.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"state": "dead", "origin": "https://shop.example", "dry_run": true})))]
struct BulkRequest {
    /// An empty list touches nothing.
    #[schema(value_type = Option<Vec<String>>, max_items = 1000)]
    ids: Option<AtMost<JobId, 1000>>,
    state: Option<State>,
    tag: Option<Name>,
    key: Option<Key>,
    origin: Option<Origin>,
    flow: Option<Name>,
    flow_key: Option<Key>,
    /// The name of a destination.
    to: Option<Name>,
    /// The job of which they are copies, notices or resends.
    #[schema(value_type = Option<String>)]
    parent: Option<JobId>,
    dead_reason: Option<DeadReason>,
    last_status: Option<u16>,
    /// The whole text, as a group of dead jobs has it.
    #[schema(max_length = 2048)]
    last_error: Option<String>,
    /// If true, only jobs whose `last_status` is null. A null `last_status` here would mean any.
    no_status: Option<bool>,
    /// If true, only jobs whose `last_error` is null.
    no_error: Option<bool>,
    /// The name of the schedule that made the jobs.
    schedule: Option<Name>,
    /// Only jobs whose `run_at` is this or later.
    run_at_from: Option<When>,
    /// Only jobs whose `run_at` is before this.
    run_at_to: Option<When>,
    /// Only jobs that finished at this time or later.
    finished_from: Option<When>,
    /// Only jobs that finished before this.
    finished_to: Option<When>,
    /// Needed if no filter is given, and to cancel or purge unfinished jobs by `state` alone.
    all: Option<bool>,
    /// Only counts, up to 100,000.
    dry_run: Option<bool>,
    /// From the answer of a dry run. Jobs that have come to match since then are left alone.
    as_of: Option<When>,
    /// The `next_cursor` of the call before, which saves reading the same jobs again.
    #[schema(value_type = Option<String>)]
    cursor: Option<JobId>,
    /// For a replay only: the jobs fall due evenly over this long, oldest first.
    spread: Option<Span>,
    /// For an update only, which needs it.
    #[schema(value_type = Option<BulkChanges>)]
    set: Option<Object<BulkChanges>>,
    /// For an update only: lets credentials go to the new `origin`. It needs the `manage` scope.
    keep_credentials: Option<bool>,
}

impl BulkRequest {
    fn take_repair(&mut self, call: &Call<Write>) -> Result<Repair, Invalid> {
        let changes = self.set.take().map(|Object(changes)| changes).unwrap_or_default();
        let HeaderObject(headers) = changes.headers.unwrap_or_default();
        let fields = RepairFields {
            url: None,
            origin: changes.origin,
            headers,
            flow: changes.flow,
            keep_credentials: self.keep_credentials.take(),
        };
        let repair = fields.into_repair(&call.engine, call.caller.scope);
        let repair = repair.map_err(|invalid| invalid.under("/set"))?;
        if repair.is_empty() {
            return Err(Invalid::new("/set", "must give `origin`, `headers` or `flow`"));
        }
        Ok(repair)
    }

    /// The fields of one action must have been taken by that action.
    fn into_filter(self, action: &BulkAction, now: Time) -> Result<JobFilter, Invalid> {
        if self.spread.is_some() {
            return Err(Invalid::new("/spread", "is only for a replay: leave it out"));
        }
        if self.set.is_some() {
            return Err(Invalid::new("/set", "is only for an update: leave it out"));
        }
        if self.keep_credentials == Some(true) {
            return Err(Invalid::new("/keep_credentials", "is only for an update: leave it out"));
        }
        if self.last_error.as_ref().is_some_and(|error| error.len() > MAX_ERROR_BYTES) {
            let detail = format!("must have at most {MAX_ERROR_BYTES} bytes");
            return Err(Invalid::new("/last_error", detail));
        }
        let filter = JobFilter {
            ids: self.ids.map(|AtMost(ids)| ids),
            state: self.state,
            tag: self.tag.map(String::from),
            key: self.key.map(String::from),
            origin: self.origin.as_ref().map(Origin::text),
            flow: self.flow.map(String::from),
            flow_key: self.flow_key.map(String::from),
            to: self.to.map(String::from),
            parent: self.parent,
            dead_reason: self.dead_reason,
            last_status: self.last_status,
            last_error: self.last_error,
            no_status: self.no_status.unwrap_or(false),
            no_error: self.no_error.unwrap_or(false),
            schedule: self.schedule.map(String::from),
            run_at_from: When::bound(self.run_at_from.as_ref(), now, "/run_at_from")?,
            run_at_to: When::bound(self.run_at_to.as_ref(), now, "/run_at_to")?,
            finished_from: When::bound(self.finished_from.as_ref(), now, "/finished_from")?,
            finished_to: When::bound(self.finished_to.as_ref(), now, "/finished_to")?,
            as_of: When::bound(self.as_of.as_ref(), now, "/as_of")?,
            cursor: self.cursor,
        };
        if self.all != Some(true) {
            require_narrow(&filter, action)?;
        }
        Ok(filter)
    }
}

/// A filter that was null, as from a variable that was not set, must not widen a call to all jobs.
fn require_narrow(filter: &JobFilter, action: &BulkAction) -> Result<(), Invalid> {
    if filter.finds_every_job() {
        return Err(Invalid::new("/all", "must be true to act on every job: else give a filter"));
    }
    let is_final = matches!(action, BulkAction::Cancel | BulkAction::Purge);
    if is_final && filter.finds_all_in_unfinished_state() {
        let detail = "must be true to cancel or purge unfinished jobs by `state` alone: else give \
                      another filter";
        return Err(Invalid::new("/all", detail));
    }
    Ok(())
}

/// What a bulk update changes. Whatever is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkChanges {
    /// Each URL keeps its userinfo, path and query.
    origin: Option<Origin>,
    /// Each replaces the header of its name, and null removes it. Other headers stay.
    headers: Option<HeaderObject>,
    /// A flow's name, or `""` to take the jobs out of their flow.
    #[schema(value_type = Option<String>, max_length = 128)]
    flow: Option<FlowChange>,
}

/// A call acts on at most 1,000 jobs.
#[derive(Serialize, ToSchema)]
#[schema(as = BulkResult)]
struct BulkView {
    /// How many jobs it acted on, or would act on.
    count: u64,
    /// Call again while this is true.
    more: bool,
    #[schema(required, value_type = Option<String>)]
    next_cursor: Option<JobId>,
    /// Only for a dry run: when it counted. Send it with the call that acts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    as_of: Option<Timestamp>,
    /// Up to 1,000 jobs that an update or a replay could not change. Left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    skipped: Vec<SkippedJob>,
}

#[derive(Serialize, ToSchema)]
struct SkippedJob {
    #[schema(value_type = String, examples("job_0djb4n8r00007"))]
    id: JobId,
    reason: String,
}

/// Cancel jobs in bulk
///
/// Acts on the jobs that the filters find and that have attempts ahead of them.
#[utoipa::path(post, path = "/v1/jobs/cancel", tag = "bulk", security(("api_key" = ["write"])),
    params(IdempotencyKey), request_body = BulkRequest,
    responses((status = 200, description = "How many were cancelled.", body = BulkView)),
)]
async fn cancel_jobs(call: Call<Write>, write: JobWrite<BulkRequest>) -> Answer {
    apply(call, write, BulkAction::Cancel).await
}

/// Replay jobs in bulk
///
/// Acts on the jobs that the filters find and that can be replayed. `spread` spares a receiver
/// that has just recovered.
#[utoipa::path(post, path = "/v1/jobs/replay", tag = "bulk", security(("api_key" = ["write"])),
    params(IdempotencyKey), request_body = BulkRequest,
    responses((status = 200, description = "How many were replayed.", body = BulkView)),
)]
async fn replay_jobs(call: Call<Write>, mut write: JobWrite<BulkRequest>) -> Answer {
    let spread = write.body.spread.take().unwrap_or(Span(Duration::ZERO));
    let spread = spread.within(Duration::ZERO..=MAX_SPREAD).at("/spread")?;
    apply(call, write, BulkAction::Replay { spread }).await
}

/// Update jobs in bulk
///
/// Applies `set` to the waiting and dead jobs that the filters find.
#[utoipa::path(post, path = "/v1/jobs/update", tag = "bulk", security(("api_key" = ["write"])),
    params(IdempotencyKey),
    request_body(content = BulkRequest,
        example = json!({"origin": "https://old.example", "set": {"origin": "https://new.example"}})),
    responses((status = 200, description = "How many were changed.", body = BulkView)),
)]
async fn update_jobs(call: Call<Write>, mut write: JobWrite<BulkRequest>) -> Answer {
    let repair = write.body.take_repair(&call)?;
    apply(call, write, BulkAction::Update(repair)).await
}

/// Purge jobs in bulk
///
/// Erases the jobs that the filters find, with their payloads, history and notices.
#[utoipa::path(post, path = "/v1/jobs/purge", tag = "bulk", security(("api_key" = ["write"])),
    params(IdempotencyKey), request_body = BulkRequest,
    responses((status = 200, description = "How many were erased.", body = BulkView)),
)]
async fn purge_jobs(call: Call<Write>, write: JobWrite<BulkRequest>) -> Answer {
    apply(call, write, BulkAction::Purge).await
}

async fn apply(call: Call<Write>, write: JobWrite<BulkRequest>, action: BulkAction) -> Answer {
    let dry_run = write.body.dry_run.unwrap_or(false);
    let now = call.engine.now();
    let filter = write.body.into_filter(&action, now)?;
    let as_of = dry_run.then_some(Timestamp(filter.as_of.unwrap_or(now)));
    let result = if dry_run {
        call.engine.count_bulk(call.tenant().id, filter, action).await
    } else {
        call.engine.bulk(call.tenant().id, filter, action, write.idempotency).await
    };
    let BulkResult { count, more, next_cursor, skipped } =
        result.map_err(|error| Problem::of_write(error, |_, field| format!("/set/{field}")))?;
    let skipped = skipped.into_iter().map(|(id, reason)| SkippedJob { id, reason }).collect();
    reply::ok(BulkView { count, more, next_cursor, as_of, skipped })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::read_fields;

    fn filter(text: &str) -> Result<JobFilter, Invalid> {
        read_fields::<BulkRequest>(text)?.into_filter(&BulkAction::Cancel, Time(1_800_000_000_000))
    }

    #[test]
    fn only_all_stands_in_for_a_filter() {
        for text in [
            "{}",
            r#"{"all":false}"#,
            r#"{"ids":null,"tag":null}"#,
            r#"{"dry_run":true}"#,
            r#"{"as_of":1800000000}"#,
            r#"{"state":"retrying","tag":null,"as_of":1800000000,"cursor":"job_0djb4n8r00007"}"#,
            r#"{"cursor":"job_0djb4n8r00007"}"#,
        ] {
            assert_eq!(filter(text).unwrap_err().pointer, "/all", "{text}");
        }
        assert!(filter(r#"{"all":true}"#).unwrap().finds_every_job());
        assert_eq!(filter(r#"{"ids":[]}"#).unwrap().ids, Some(Vec::new()));
    }

    #[test]
    fn a_range_may_start_before_any_job_could() {
        let range = filter(r#"{"run_at_from":"1970-01-01T00:00:00Z","run_at_to":"1800000000"}"#);
        let JobFilter { run_at_from, run_at_to, .. } = range.unwrap();
        assert_eq!((run_at_from, run_at_to), (Some(Time::EPOCH), Some(Time(1_800_000_000_000))));
    }
}
