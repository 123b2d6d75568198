//! Schedules. One route serves them all, since a destination has slashes of its own.

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::options::Options;
use super::target::{self, Target, parse_url};
use super::{
    PAYLOAD_BYTES, RawCall, TRIES, check_listed, checked_name, flows, invalid, native_name,
    not_found, translation, unknown_route, view,
};
use crate::api::extract::{Call, RawBody, Read, Segment, Write};
use crate::api::problem::Problem;
use crate::api::reply::{self, Answer};
use crate::engine::{Error, PutTerms, Records, if_any};
use crate::model::cron;
use crate::model::duration;
use crate::model::filter::JobFilter;
use crate::model::job::State;
use crate::model::payload::MAX_PAYLOAD_BYTES;
use crate::model::precondition::Precondition;
use crate::model::qstash::view::shown_url;
use crate::model::qstash::{Profile, TOPIC_PREFIX};
use crate::model::refusal::Refusal;
use crate::model::schedule::{Cadence, CatchUp, Schedule, Timetable};
use crate::model::spec_fields::SpecFields;

const LONGEST_ID: usize = 128;
const PAGE: usize = 1000;

pub async fn create(
    call: RawCall<Write>,
    uri: Uri,
    options: Options,
    RawBody(body): RawBody<MAX_PAYLOAD_BYTES>,
) -> Answer {
    let given = target::after(&uri, 2);
    if !given.contains("://") && (given.ends_with("/pause") || given.ends_with("/resume")) {
        return switch(&call, &given).await;
    }
    let Target { destination, members, mut options } =
        Target::resolve(&call.records(), &given, options).await?;
    options.forward_plain_headers()?;
    let now = call.engine.now();
    let cron = options.take_text("Cron").ok_or_else(|| invalid("Upstash-Cron is required"))?;
    let timetable = Cadence::from_cron(cron, None)
        .and_then(|cadence| Timetable::new(cadence, CatchUp::Latest, None, None, now));
    let timetable = timetable.map_err(|why| invalid(format_args!("Upstash-Cron: {why}")))?;
    let name = options
        .take_text("Schedule-Id")
        .unwrap_or_else(|| format!("scd_{:024x}", rand::random::<u128>() >> 32));
    checked_name("Upstash-Schedule-Id", &name, LONGEST_ID)?;
    let queue = options.take_text("Queue-Name");
    let delay = options.take_duration("Delay")?;
    let (mut fields, mut profile) =
        translation::into_fields(options, queue.as_deref(), &call.engine)?;
    if members.is_some() {
        fields.to = Some(native_name(TOPIC_PREFIX, &destination)?);
        profile.topic = Some(destination);
    } else {
        fields.url = Some(parse_url(&destination)?);
        profile.given_url = destination;
    }
    let fields = SpecFields { payload: translation::payload(body), ..fields };
    let (mut spec, body) = fields.into_spec(&call.engine)?;
    Profile { delay, ..profile }.attach_to(&mut spec);
    store(&call, Schedule::new(name.clone(), timetable, spec, body, now)).await?;
    reply::json(StatusCode::CREATED, json!({ "scheduleId": name }))
}

/// It replaces only a schedule that came through this protocol too.
async fn store(call: &RawCall<Write>, schedule: Schedule) -> Result<(), Problem> {
    let records = call.records();
    let tenant = call.tenant().id;
    let profiles = Vec::from_iter(Profile::of(&schedule.spec));
    let pins = flows::Pins::read(&records, &profiles).await?;
    let wishes = Vec::from_iter(profiles.iter().filter_map(|profile| pins.wish_of(profile)));
    let mut tries = 0;
    loop {
        let old = if_any(records.schedule(&schedule.name).await)?;
        if old.as_ref().is_some_and(|old| Profile::of(&old.spec).is_none()) {
            return Err(invalid("Upstash-Schedule-Id: a schedule of the native API has this name"));
        }
        // QStash does not say which reading is its own. What is stored may be repeated.
        let cadence = &schedule.timetable.cadence;
        if let Cadence::Cron { expression, .. } = cadence
            && old.as_ref().is_none_or(|old| old.timetable.cadence != *cadence)
            && let Some(advice) = cron::doubt_among_crontabs(expression)
        {
            return Err(invalid(format_args!("Upstash-Cron: it has two readings. {advice}")));
        }
        call.engine.grant_flows(tenant, wishes.clone()).await?;
        let precondition = Precondition::unchanged(old.map(|old| old.revision));
        let terms = PutTerms { precondition, ..PutTerms::default() };
        match call.engine.put_schedule(tenant, schedule.clone(), terms).await {
            Err(Error::Refused(Refusal::PreconditionFailed(_))) if tries < TRIES => tries += 1,
            stored => return Ok(stored.map(drop)?),
        }
    }
}

pub async fn change(call: Call<Write>, Segment(rest): Segment<String>) -> Answer {
    switch(&call, &rest).await
}

/// `rest` is an id, and then `/pause` or `/resume`.
async fn switch<Q: Sync>(call: &Call<Write, Q>, rest: &str) -> Answer {
    let (id, paused) = match rest.rsplit_once('/') {
        Some((id, "pause")) => (id, true),
        Some((id, "resume")) => (id, false),
        _ => return Err(unknown_route()),
    };
    let name = find(&call.records(), id).await?.name;
    call.engine.pause_schedule(call.tenant().id, name, paused, Precondition::default()).await?;
    reply::ok(json!({}))
}

pub async fn get(call: Call<Read>, Segment(id): Segment<String>) -> Answer {
    reply::ok(shown(&call.records(), &find(&call.records(), &id).await?).await?)
}

pub async fn delete(call: Call<Write>, Segment(id): Segment<String>) -> Answer {
    let name = find(&call.records(), &id).await?.name;
    call.engine.delete_schedule(call.tenant().id, name, Precondition::default()).await?;
    reply::ok(json!({}))
}

/// The protocol has no pages, so payloads are left out once the answer is large.
pub async fn list(call: Call<Read>) -> Answer {
    let records = call.records();
    let mut all = Vec::new();
    let mut bytes = 0;
    let mut next = Some(None);
    while let Some(cursor) = next {
        let page = records.schedules(cursor, PAGE).await?;
        for brief in page.items.into_iter().filter(|schedule| Profile::of(&schedule.spec).is_some())
        {
            let whole = if bytes < PAYLOAD_BYTES {
                if_any(records.schedule(&brief.name).await)?
            } else {
                Some(brief)
            };
            if let Some(schedule) = whole {
                bytes += schedule.body.len();
                all.push(shown(&records, &schedule).await?);
            }
        }
        check_listed(all.len(), "/v1/schedules")?;
        next = page.next_cursor.map(Some);
    }
    reply::ok(all)
}

async fn find(records: &Records, id: &str) -> Result<Schedule, Problem> {
    if_any(records.schedule(id).await)?
        .filter(|schedule| Profile::of(&schedule.spec).is_some())
        .ok_or_else(|| not_found("schedule"))
}

async fn shown(records: &Records, schedule: &Schedule) -> Result<Value, Problem> {
    let Schedule { name, spec, timetable, .. } = schedule;
    let (topic, delay) =
        Profile::of(spec).map(|profile| (profile.topic.clone(), profile.delay)).unwrap_or_default();
    let cron = match &timetable.cadence {
        Cadence::Cron { expression: text, .. } | Cadence::Rule { text, .. } => text.clone(),
        Cadence::Every(period) => format!("@every {}", duration::display(*period)),
    };
    let last = records
        .jobs(JobFilter { schedule: Some(name.clone()), ..JobFilter::default() }, 1)
        .await?
        .items
        .pop();
    let last = last.map(|job| job.progress);
    let states = last.as_ref().map(|job| {
        let state = match job.state() {
            State::Delivered => "SUCCESS",
            State::Dead | State::Cancelled => "FAIL",
            _ => "IN_PROGRESS",
        };
        json!({ job.id.to_string(): state })
    });
    let own = json!({
        "scheduleId": name,
        "cron": cron,
        "destination": topic.unwrap_or_else(|| shown_url(spec)),
        "retries": spec.retry.max_attempts - 1,
        "delay": delay.map(|delay| delay.as_secs()),
        "createdAt": schedule.created_at,
        "isPaused": schedule.paused,
        "nextScheduleTime": schedule.next_at,
        "lastScheduleTime": last.map(|job| job.run_at - delay.unwrap_or_default()),
        "lastScheduleStates": states,
    });
    Ok(view::merged(view::request(spec, Some(&schedule.body)), own))
}
