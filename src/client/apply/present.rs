//! The settings that the server has, as the bodies of their `PUT`s.

use std::collections::BTreeMap;

use anyhow::Result;
use yaml_serde::{Mapping, Value};

use super::{Kind, Setting};
use crate::client::api::{Api, MAX_PAGE, Page, Request};
use crate::client::entries::{Entries, text_of};
use crate::client::failure::Failure;
use crate::model::redact;

/// Only answers have these.
const READ_ONLY: [&str; 10] = [
    "name",
    "backlog",
    "in_flight",
    "blocked_by",
    "breaker_state",
    "description",
    "warnings",
    "next_runs",
    "inherited",
    "damaged",
];

pub type Present = BTreeMap<Setting, Entries>;

pub async fn read(api: &Api) -> Result<Present> {
    let mut present = Present::new();
    for kind in [Kind::Flow, Kind::Destination, Kind::Schedule] {
        let mut next = Some(None);
        while let Some(cursor) = next {
            let request =
                Request::get(&[&kind.section()]).page(Option::as_deref(&cursor), MAX_PAGE)?;
            let Page::<Entries> { items, next_cursor } =
                api.send_patiently(&request).await?.json()?;
            for mut item in items {
                let setting =
                    Setting { kind, name: item.get("name").and_then(text_of).unwrap_or_default() };
                // What QStash's SDKs have made is theirs to change.
                if setting.name.starts_with("qstash-") || item.get("profile").is_some() {
                    continue;
                }
                // A list leaves out the payload.
                if kind == Kind::Schedule {
                    item = api.send_patiently(&setting.request(Request::get)).await?.json()?;
                }
                present.insert(setting, item);
            }
            next = next_cursor.map(Some);
        }
    }
    let alerts = Setting { kind: Kind::Alerts, name: String::new() };
    match api.send_patiently(&alerts.request(Request::get)).await {
        Err(Failure::Refused(problem)) if problem.code == "not_found" => None,
        Err(Failure::Refused(problem)) if problem.code == "damaged" => {
            present.insert(alerts, Entries::default())
        }
        answer => present.insert(alerts, answer?.json()?),
    };
    Ok(present)
}

/// An answer without what is read-only, unset or left to a destination, and with no secret.
pub fn as_body(answer: &Entries) -> Result<Mapping> {
    let inherited: Vec<String> =
        serde_json::from_str(answer.get("inherited").map_or("[]", |list| list.get()))?;
    let is_set = |path: &str, value: &Value| {
        let is_empty = value.as_mapping().is_some_and(Mapping::is_empty)
            || path == "tags" && value.as_sequence().is_some_and(Vec::is_empty);
        // A schedule's own `jwt: false` overrides its destination's.
        let is_off = *value == false && (path != "jwt" || inherited.is_empty());
        !(value.is_null()
            || is_empty
            || is_off
            || READ_ONLY.contains(&path)
            || inherited.iter().any(|field| field == path))
    };
    let mut body = Mapping::new();
    for (name, json) in &answer.0 {
        let mut value: Value = serde_json::from_str(json.get())?;
        if let Some(parts) = value.as_mapping_mut().filter(|_| name != "json") {
            parts.retain(|part, value| {
                is_set(&format!("{name}.{}", part.as_str().unwrap_or_default()), value)
            });
        }
        if name == "json" || is_set(name, &value) {
            body.insert(
                name.as_str().into(),
                if name == "signing_secret" { redact::MARK.into() } else { value },
            );
        }
    }
    Ok(body)
}

pub fn as_yaml(present: &Present) -> Result<String> {
    let mut document = Value::Mapping(Mapping::new());
    for (Setting { kind, name }, answer) in present {
        let section = &mut document[kind.section()];
        *(if *kind == Kind::Alerts { section } else { &mut section[name] }) =
            as_body(answer)?.into();
    }
    Ok(yaml_serde::to_string(&document)?.replace("${", "$${"))
}
