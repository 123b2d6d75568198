//! URL groups, each of which is a group of destinations with a member for every endpoint.
//!
//! A destination that was put under `/v1` is never replaced or deleted here. It can be told from an
//! endpoint, since only this protocol keeps a URL as it was given.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{TRIES, check_listed, checked_name, invalid, not_found, topic_headers};
use crate::api::extract::{Body, Call, Read, Segment, Write};
use crate::api::problem::Problem;
use crate::api::reply::{self, Answer};
use crate::engine::{Error, Records, if_any};
use crate::model::destination::{Destination, Kind, Receiver};
use crate::model::destination_fields::{DestinationDraft, Droppable, MAX_MEMBERS, SigningWish};
use crate::model::http_url::HttpUrl;
use crate::model::id::minted_at;
use crate::model::precondition::Precondition;
use crate::model::qstash::view::without_nulls;
use crate::model::qstash::{Address, TOPIC_PREFIX};
use crate::model::redact;
use crate::model::refusal::{Damage, Refusal};
use crate::wire::AtMost;

/// With the prefix, the two make up a destination's name.
const LONGEST_NAME: usize = 64;
const LONGEST_ENDPOINT_NAME: usize = 50;
const PAGE: usize = 1000;

pub struct Topic {
    group: Destination,
    pub members: Vec<Member>,
}

#[derive(Clone)]
pub struct Member {
    /// That of its destination.
    pub name: String,
    /// As it was given.
    pub url: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoints {
    endpoints: AtMost<Endpoint, MAX_MEMBERS>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    name: Option<String>,
    url: Option<String>,
}

impl Endpoint {
    fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }
}

pub async fn read(records: &Records, name: &str) -> Result<Topic, Problem> {
    let found = find(records, name).await?;
    found.ok_or_else(|| not_found("URL group: a URL must start with http:// or https://"))
}

pub async fn get(call: Call<Read>, Segment(name): Segment<String>) -> Answer {
    reply::ok(shown(&find(&call.records(), &name).await?.ok_or_else(|| not_found("URL group"))?))
}

pub async fn list(call: Call<Read>) -> Answer {
    let records = call.records();
    let is_topic = |of: &Destination| of.name.starts_with(TOPIC_PREFIX) && of.members().is_some();
    let mut all = Vec::new();
    let mut next = Some(TOPIC_PREFIX.to_owned());
    while let Some(after) = next.filter(|name| name.starts_with(TOPIC_PREFIX)) {
        let page = records.destinations(Some(after), PAGE).await?;
        for group in page.items.into_iter().filter(is_topic) {
            all.push(shown(&with_members(&records, group).await?));
        }
        check_listed(all.len(), "/v1/destinations")?;
        next = page.next_cursor;
    }
    reply::ok(all)
}

/// An endpoint replaces the one that has its name, or its URL.
pub async fn add(
    call: Call<Write>,
    Segment(topic): Segment<String>,
    Body(body): Body<Endpoints>,
) -> Answer {
    checked_name("a URL group's name", &topic, LONGEST_NAME)?;
    let given = body.endpoints.0.iter().map(|endpoint| new_member(&call, &topic, endpoint));
    let added = with_added(Vec::new(), &given.collect::<Result<Vec<_>, _>>()?);
    let before = find(&call.records(), &topic).await?.map(|topic| topic.members);
    if with_added(before.unwrap_or_default(), &added).len() > MAX_MEMBERS {
        return Err(invalid(format_args!("a URL group may have at most {MAX_MEMBERS} endpoints")));
    }
    let mut names = Vec::from_iter(added.iter().map(|member| member.name.clone()));
    names.push(group_name(&topic));
    let existing = call.records().destinations_named(&names).await?;
    let is_native = |of: &Destination| of.receiver().is_some_and(|own| own.given_url.is_none());
    if let Some(taken) = existing.iter().find(|of| is_native(of)) {
        let name = &taken.name;
        return Err(invalid(format_args!("a destination of the native API has the name {name:?}")));
    }
    let (old, new): (Vec<_>, Vec<_>) =
        added.iter().cloned().partition(|member| existing.iter().any(|of| of.name == member.name));
    // The new ones go first, since only they can meet the quota.
    let stored = async {
        for member in new.iter().chain(&old) {
            put_member(&call, member).await?;
        }
        change(&call, &topic, |members| with_added(members, &added)).await
    };
    let stored = stored.await;
    if stored.is_err() {
        delete_members(&call, new).await?;
    }
    stored
}

pub async fn remove(
    call: Call<Write>,
    Segment(topic): Segment<String>,
    Body(body): Body<Endpoints>,
) -> Answer {
    let AtMost(endpoints) = body.endpoints;
    if endpoints.iter().any(|endpoint| endpoint.name().is_none() && endpoint.url.is_none()) {
        return Err(invalid("each endpoint needs a `name` or a `url`"));
    }
    let is_named = |member: &Member| {
        endpoints.iter().any(|endpoint| match endpoint.name() {
            Some(name) => member.name == member_name(&topic, name),
            None => endpoint.url.as_ref() == Some(&member.url),
        })
    };
    find(&call.records(), &topic).await?.ok_or_else(|| not_found("URL group"))?;
    let without = |members: Vec<Member>| members.into_iter().filter(|of| !is_named(of)).collect();
    change(&call, &topic, without).await
}

pub async fn delete(call: Call<Write>, Segment(topic): Segment<String>) -> Answer {
    change(&call, &topic, |_| Vec::new()).await
}

fn group_name(topic: &str) -> String {
    format!("{TOPIC_PREFIX}{topic}")
}

fn member_name(topic: &str, endpoint: &str) -> String {
    format!("{TOPIC_PREFIX}{topic}/{endpoint}")
}

fn new_member(call: &Call<Write>, topic: &str, endpoint: &Endpoint) -> Result<Member, Problem> {
    let url = endpoint.url.clone().ok_or_else(|| invalid("each endpoint needs a `url`"))?;
    normal_form(call, &url)?;
    let name = match endpoint.name() {
        Some(name) => checked_name("an endpoint's name", name, LONGEST_ENDPOINT_NAME)?.to_owned(),
        None => format!("#{:016x}", rand::random::<u64>()),
    };
    Ok(Member { name: member_name(topic, &name), url })
}

fn normal_form(call: &Call<Write>, url: &str) -> Result<String, Problem> {
    let parsed = HttpUrl::try_from(url.to_owned())
        .map_err(|why| invalid(format_args!("an endpoint's URL {why}")))?;
    Ok(parsed.admitted(&call.engine, "/url")?)
}

fn with_added(mut members: Vec<Member>, added: &[Member]) -> Vec<Member> {
    for new in added {
        members.retain(|old| old.name != new.name && old.url != new.url);
        members.push(new.clone());
    }
    members
}

async fn put_member(call: &Call<Write>, member: &Member) -> Result<(), Problem> {
    let url = normal_form(call, &member.url)?;
    let receiver = Receiver { url, given_url: Some(member.url.clone()), ..Receiver::default() };
    let kind = Kind::Receiver(Box::new(receiver));
    Ok(put(call, member.name.clone(), kind, Precondition::default()).await?)
}

pub async fn put(
    call: &Call<Write>,
    name: String,
    kind: Kind,
    precondition: Precondition,
) -> Result<(), Error> {
    let draft = DestinationDraft { kind, signing: SigningWish::None, droppable: Droppable::All };
    call.engine.put_destination(call.tenant().id, name, draft, precondition).await.map(drop)
}

/// A URL group that is left with no endpoint is deleted.
async fn change(
    call: &Call<Write>,
    topic: &str,
    change: impl Fn(Vec<Member>) -> Vec<Member>,
) -> Answer {
    let mut tries = 0;
    loop {
        let found = find(&call.records(), topic).await?;
        let revision = found.as_ref().map(|found| found.group.revision);
        let mut old = found.map(|found| found.members).unwrap_or_default();
        let kept = change(old.clone()).into_iter().take(MAX_MEMBERS);
        let names = Vec::from_iter(kept.map(|member| member.name));
        old.retain(|member| !names.contains(&member.name));
        match set_members(call, topic, names, revision).await {
            Err(Error::Refused(Refusal::PreconditionFailed(_))) if tries < TRIES => tries += 1,
            stored => {
                stored?;
                delete_members(call, old).await?;
                return reply::ok(json!({}));
            }
        }
    }
}

async fn set_members(
    call: &Call<Write>,
    topic: &str,
    names: Vec<String>,
    revision: Option<i64>,
) -> Result<(), Error> {
    let precondition = Precondition::unchanged(revision);
    if !names.is_empty() {
        return put(call, group_name(topic), Kind::Group(names), precondition).await;
    }
    if revision.is_some() {
        call.engine.delete_destination(call.tenant().id, group_name(topic), precondition).await?;
    }
    topic_headers::delete(call, topic).await
}

async fn delete_members(call: &Call<Write>, members: Vec<Member>) -> Result<(), Error> {
    let names = Vec::from_iter(members.into_iter().map(|member| member.name));
    for member in call.records().destinations_named(&names).await? {
        if member.receiver().is_none_or(|receiver| receiver.given_url.is_none()) {
            continue;
        }
        let precondition = Precondition::unchanged(Some(member.revision));
        // It stays for as long as a schedule's message to it waits, and does no harm.
        match call
            .engine
            .delete_destination(call.tenant().id, member.name.clone(), precondition)
            .await
        {
            Ok(()) | Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn find(records: &Records, name: &str) -> Result<Option<Topic>, Error> {
    let found = if_any(records.destination(&group_name(name)).await)?;
    match found.filter(|of| of.members().is_some()) {
        Some(group) => with_members(records, group).await.map(Some),
        None => Ok(None),
    }
}

async fn with_members(records: &Records, group: Destination) -> Result<Topic, Error> {
    let mut members = Vec::new();
    for member in records.destinations_named(group.members().unwrap_or_default()).await? {
        let receiver = member.receiver().ok_or(Refusal::Damaged(Damage::Destination))?;
        let url = receiver.given_url.as_ref().unwrap_or(&receiver.url).clone();
        members.push(Member { name: member.name.clone(), url });
    }
    Ok(Topic { group, members })
}

fn shown(Topic { group, members }: &Topic) -> Value {
    let endpoint = |Member { name, url }: &Member| {
        let name = Address::of_member(name, url).endpoint;
        without_nulls(json!({ "name": name, "url": redact::url(url) }))
    };
    json!({
        "name": group.name.strip_prefix(TOPIC_PREFIX),
        "endpoints": Vec::from_iter(members.iter().map(endpoint)),
        "createdAt": group.created_at,
        "updatedAt": minted_at(group.revision).max(group.created_at),
    })
}
