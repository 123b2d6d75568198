//! Reads the settings that the server has.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use yaml_serde::{Mapping, Value};

use crate::client::api::{Api, MAX_PAGE, Page, REQUESTS_IN_FLIGHT, Request};
use crate::client::entries::{Entries, text_of};
use crate::client::failure::Failure;
use crate::client::setting::{as_body, request};
use crate::model::setting::{AppliedSetting, SettingKind, SettingName};
use crate::model::spec::Front;

/// Each as the body of its `PUT`.
pub type Bodies = BTreeMap<SettingName, Entries>;

/// Those that `apply` has made or taken over, each with its set.
pub async fn applied(api: &Api) -> Result<BTreeMap<SettingName, String>> {
    let entry = |AppliedSetting { kind, name, set }| (SettingName { kind, name }, set);
    Ok(list(api, "applied").await?.into_iter().map(entry).collect())
}

pub async fn one(api: &Api, setting: &SettingName) -> Result<Option<Entries>> {
    match api.send_patiently(&request(Request::get, setting)).await {
        Err(Failure::Refused(problem)) if problem.code == "not_found" => Ok(None),
        Err(Failure::Refused(problem)) if problem.code == "damaged" => Ok(Some(Entries::default())),
        answer => as_body(&answer?.json()?).map(Some),
    }
}

/// Leaves out those that do not exist.
pub async fn some(api: &Api, settings: impl IntoIterator<Item = SettingName>) -> Result<Bodies> {
    let reads = stream::iter(settings).map(|setting| async move {
        anyhow::Ok(one(api, &setting).await?.map(|body| (setting, body)))
    });
    let found: Vec<_> = reads.buffer_unordered(REQUESTS_IN_FLIGHT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Without payloads, which lists leave out.
pub async fn of_kind(api: &Api, kind: SettingKind) -> Result<Bodies> {
    let items: Vec<Entries> = list(api, kind.plural()).await?;
    let bodies = items.iter().map(|item| {
        let name = item.get("name").and_then(text_of).unwrap_or_default();
        Ok((SettingName { kind, name }, as_body(item)?))
    });
    bodies.collect()
}

/// Every setting, in the form of a file.
pub async fn as_yaml(api: &Api) -> Result<String> {
    let mut bodies = Bodies::new();
    for kind in [SettingKind::Flow, SettingKind::Destination, SettingKind::Schedule] {
        bodies.extend(of_kind(api, kind).await?);
    }
    // What another protocol's clients have made is theirs to change.
    bodies
        .retain(|setting, body| !Front::has_made(&setting.name, |field| body.get(field).is_some()));
    let schedules = bodies.extract_if(.., |setting, _| setting.kind == SettingKind::Schedule);
    let unread = Vec::from_iter(schedules.map(|(setting, _)| setting).chain([SettingName::ALERTS]));
    bodies.extend(some(api, unread).await?);

    let mut document = Value::Mapping(Mapping::new());
    for (SettingName { kind, name }, body) in &bodies {
        let section = &mut document[kind.plural()];
        let entry = if *kind == SettingKind::Alerts { section } else { &mut section[name] };
        *entry = serde_json::from_str(&serde_json::to_string(body)?)?;
    }
    Ok(yaml_serde::to_string(&document)?.replace("${", "$${"))
}

async fn list<T: DeserializeOwned>(api: &Api, route: &str) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let mut cursor = None;
    loop {
        let request = Request::get(&[&route]).page(Option::as_deref(&cursor), MAX_PAGE)?;
        let page: Page<T> = api.send_patiently(&request).await?.json()?;
        items.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(items);
        }
    }
}
