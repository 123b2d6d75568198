//! Lists of jobs.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Call, Limit, Read, Status};
use crate::api::reply::{self, Answer};
use crate::model::filter::JobFilter;
use crate::model::http_url::Origin;
use crate::model::id::JobId;
use crate::model::invalid::Invalid;
use crate::model::job::{DeadReason, State};
use crate::model::name::{Key, Name};
use crate::model::time::Time;
use crate::wire::{JobView, When};

pub fn routes() -> Routes {
    Routes::default().routes(routes!(list_jobs)).routes(routes!(export_jobs))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct JobQuery {
    /// `dead` gives the dead-letter list.
    state: Option<State>,
    tag: Option<Name>,
    key: Option<Key>,
    origin: Option<Origin>,
    flow: Option<Name>,
    flow_key: Option<Key>,
    /// The name of a destination.
    to: Option<Name>,
    /// The job of which they are copies, notices or resends.
    #[param(value_type = Option<String>)]
    parent: Option<JobId>,
    dead_reason: Option<DeadReason>,
    /// The status of the answer to their latest attempt.
    #[param(value_type = Option<u16>, minimum = 100, maximum = 999)]
    last_status: Option<Status>,
    /// The name of the schedule that made the jobs.
    schedule: Option<Name>,
    /// Only jobs whose `run_at` is this or later: RFC 3339, or Unix seconds or milliseconds.
    #[param(value_type = Option<String>)]
    run_at_from: Option<When>,
    /// Only jobs whose `run_at` is before this.
    #[param(value_type = Option<String>)]
    run_at_to: Option<When>,
    /// Only jobs that finished at this time or later.
    #[param(value_type = Option<String>)]
    finished_from: Option<When>,
    /// Only jobs that finished before this.
    #[param(value_type = Option<String>)]
    finished_to: Option<When>,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<JobId>,
    /// The most items to return. 100 by default.
    #[serde(default)]
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000)]
    limit: Limit,
}

impl JobQuery {
    fn filter(&self, now: Time) -> Result<JobFilter, Invalid> {
        Ok(JobFilter {
            ids: None,
            state: self.state,
            tag: self.tag.clone().map(String::from),
            key: self.key.clone().map(String::from),
            origin: self.origin.as_ref().map(Origin::text),
            flow: self.flow.clone().map(String::from),
            flow_key: self.flow_key.clone().map(String::from),
            to: self.to.clone().map(String::from),
            parent: self.parent,
            dead_reason: self.dead_reason,
            last_status: self.last_status.map(|Status(status)| status),
            last_error: None,
            no_status: false,
            no_error: false,
            schedule: self.schedule.clone().map(String::from),
            run_at_from: When::bound(self.run_at_from.as_ref(), now, "/run_at_from")?,
            run_at_to: When::bound(self.run_at_to.as_ref(), now, "/run_at_to")?,
            finished_from: When::bound(self.finished_from.as_ref(), now, "/finished_from")?,
            finished_to: When::bound(self.finished_to.as_ref(), now, "/finished_to")?,
            as_of: None,
            cursor: self.cursor,
        })
    }
}

#[derive(Serialize, ToSchema)]
struct JobList<'a> {
    items: Vec<JobView<'a>>,
    #[schema(required, value_type = Option<String>)]
    next_cursor: Option<JobId>,
}

/// List jobs
///
/// Newest first, without their payloads. Every filter that is given must hold. A page can be short,
/// or empty, and still have a `next_cursor`.
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", security(("api_key" = ["read"])),
    params(JobQuery),
    responses((status = 200, description = "A page of jobs.", body = JobList)),
)]
async fn list_jobs(call: Call<Read, JobQuery>) -> Answer {
    let filter = call.query.filter(call.engine.now())?;
    let mut page = call.records().jobs(filter, call.query.limit.0).await?;
    call.engine.explain_holds(&mut page.items).await?;
    let items = page.items.iter().map(JobView::from).collect();
    reply::ok(JobList { items, next_cursor: page.next_cursor })
}

/// Export jobs
///
/// As the list of jobs, but with their payloads, and only the unfinished ones unless `state` is given.
/// A page ends early once it has 4 MiB of payloads. `held_by` is always null.
#[utoipa::path(get, path = "/v1/jobs/export", tag = "jobs", security(("api_key" = ["read"])),
    params(JobQuery),
    responses((status = 200, description = "A page of jobs.", body = JobList)),
)]
async fn export_jobs(call: Call<Read, JobQuery>) -> Answer {
    let filter = call.query.filter(call.engine.now())?;
    let page = call.records().whole_jobs(filter, call.query.limit.0).await?;
    let items = page.items.iter().map(JobView::from).collect();
    reply::ok(JobList { items, next_cursor: page.next_cursor })
}
