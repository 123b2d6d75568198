//! Works out the calls that make the server match the file, and finds what would make one fail.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use http::StatusCode;
use serde_json::json;
use serde_json::value::to_raw_value;
use yaml_serde::{Mapping, Value};

use super::file::{Entry, File};
use super::present::{Present, as_body};
use super::{Kind, Setting, diff};
use crate::client::api::{Api, Page, Request};
use crate::client::entries::Entries;
use crate::client::failure::Failure;
use crate::model::job::State;

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub unchanged: u64,
    pub warnings: Vec<String>,
}

pub struct Step {
    pub setting: Setting,
    pub action: &'static str,
    pub changes: Vec<String>,
    pub request: Request,
}

/// Every setting as it will be.
type Outcome = BTreeMap<Setting, Mapping>;

impl Plan {
    /// What is wrong with the file is noted in it.
    pub async fn make(api: &Api, file: &mut File, present: &Present, prune: bool) -> Result<Self> {
        let (mut plan, mut entries) = (Self::default(), std::mem::take(&mut file.entries));
        entries.sort_by_key(|entry| {
            rank(&entry.setting, entry.body.get("members").is_some_and(|list| !list.is_null()))
        });
        let mut outcome = present
            .iter()
            .map(|(setting, old)| Ok((setting.clone(), as_body(old)?)))
            .collect::<Result<Outcome>>()?;
        let is_listed = |setting: &Setting| entries.iter().any(|entry| entry.setting == *setting);
        let mut pruned =
            Vec::from_iter(outcome.extract_if(.., |setting, _| prune && !is_listed(setting)));
        for entry in &entries {
            let tried = plan.try_out(api, file, entry, present.get(&entry.setting)).await?;
            outcome.insert(
                entry.setting.clone(),
                tried.or_else(|| entry.body.as_mapping().cloned()).unwrap_or_default(),
            );
        }
        entries.iter().for_each(|entry| check_names(file, &entry.setting, &outcome));

        // A flow that keeps its origin until it is pruned must first let go of it.
        for (setting, old) in pruned.iter().filter(|(_, old)| old.contains_key("origin")) {
            if outcome.values().any(|new| new.get("origin") == old.get("origin")) {
                let mut body = old.clone();
                body.remove("origin");
                let (changes, request) =
                    (vec!["- origin".to_owned()], setting.request(Request::put).json(body)?);
                plan.steps.insert(
                    0,
                    Step { setting: setting.clone(), action: "change", changes, request },
                );
            }
        }
        pruned.sort_by_key(|(setting, old)| {
            std::cmp::Reverse(rank(setting, old.contains_key("members")))
        });
        for (setting, _) in pruned {
            ensure!(
                !has_waiting_jobs(api, &setting).await?,
                Failure::input(format_args!(
                    "nothing was changed: waiting jobs still name the {setting}, so it cannot be pruned"
                ))
            );
            let request = setting.request(Request::delete);
            plan.steps.push(Step { setting, action: "delete", changes: Vec::new(), request });
        }
        Ok(plan)
    }

    /// Adds a step if the entry would change something. Returns what the server would then have.
    async fn try_out(
        &mut self,
        api: &Api,
        file: &mut File,
        entry: &Entry,
        old: Option<&Entries>,
    ) -> Result<Option<Mapping>> {
        let Entry { setting, body, secret_fields, is_incomplete } = entry;
        let Some(body) = json_body(body, old).filter(|_| !is_incomplete) else {
            if !is_incomplete {
                file.blame(setting, &[], "must be a map of fields, with text for each name");
            }
            return Ok(None);
        };
        let request = setting.request(Request::put).json(body)?;
        let answer =
            match api.send_patiently(&request.clone().query(json!({ "dry_run": true }))?).await {
                Err(Failure::Refused(problem)) if matches!(problem.status, 400 | 413 | 422) => {
                    if problem.errors.is_empty() {
                        file.blame(setting, &[], &problem.detail);
                    }
                    for error in &problem.errors {
                        let steps = error
                            .pointer
                            .split('/')
                            .skip(1)
                            .map(|step| step.replace("~1", "/").replace("~0", "~"));
                        file.blame(setting, &Vec::from_iter(steps), &error.detail);
                    }
                    return Ok(None);
                }
                Err(Failure::Input(detail)) => {
                    file.blame(setting, &[], detail);
                    return Ok(None);
                }
                answer => answer?,
            };
        let before = old.map(as_body).transpose()?;
        if answer.status == StatusCode::NO_CONTENT {
            self.unchanged += 1;
            return Ok(before);
        }
        let answer: Entries = answer.json()?;
        let warnings: Vec<String> =
            serde_json::from_str(answer.get("warnings").map_or("[]", |list| list.get()))?;
        self.warnings
            .extend(warnings.iter().map(|warning| file.hide(&format!("{setting}: {warning}"))));
        let (after, action) = (as_body(&answer)?, if old.is_some() { "change" } else { "create" });
        let changes = diff::changes(&before.unwrap_or_default(), &after, secret_fields);
        let changes = changes.iter().map(|change| file.hide(change)).collect();
        self.steps.push(Step { setting: setting.clone(), action, changes, request });
        Ok(Some(after))
    }
}

/// A group comes after its members.
fn rank(setting: &Setting, is_group: bool) -> (Kind, bool) {
    (setting.kind, is_group)
}

/// A payload that means what the stored one does keeps that one's bytes, which YAML cannot carry.
fn json_body(body: &Value, old: Option<&Entries>) -> Option<Entries> {
    let mut fields = Vec::new();
    for (name, value) in body.as_mapping()? {
        let stored = old.and_then(|old| old.get("json")).filter(|_| name == "json");
        let same = stored.filter(|stored| {
            serde_json::from_str::<Value>(stored.get()).is_ok_and(|stored| stored == *value)
        });
        fields.push((
            name.as_str()?.to_owned(),
            same.map_or_else(|| to_raw_value(value).ok(), |same| Some(same.to_owned()))?,
        ));
    }
    Some(Entries(fields))
}

/// The checks that depend on other settings, which the server cannot make before those are stored.
fn check_names(file: &mut File, setting: &Setting, outcome: &Outcome) {
    let Some(body) = outcome.get(setting) else { return };
    let find = |kind, name: &Value| {
        outcome.get(&Setting { kind, name: name.as_str().unwrap_or_default().to_owned() })
    };
    let missing = |kind: Kind, name: &Value| {
        format!(
            "there is no {} named {:?}: add it to the file",
            kind.noun(),
            name.as_str().unwrap_or_default()
        )
    };
    for (field, kind) in [("flow", Kind::Flow), ("to", Kind::Destination)] {
        if let Some(name) =
            body.get(field).filter(|name| name.is_string() && find(kind, name).is_none())
        {
            file.blame(setting, &[field.to_owned()], missing(kind, name));
        }
    }
    for (place, name) in
        body.get("members").and_then(Value::as_sequence).into_iter().flatten().enumerate()
    {
        let field = ["members".to_owned(), place.to_string()];
        match find(Kind::Destination, name) {
            None => file.blame(setting, &field, missing(Kind::Destination, name)),
            Some(member) if member.contains_key("members") => {
                file.blame(setting, &field, "is a group, and groups cannot be members")
            }
            Some(_) => {}
        }
    }
    let origin = body.get("origin").filter(|origin| origin.is_string());
    let rival = origin.and_then(|origin| {
        outcome.iter().find(|(other, of)| *other != setting && of.get("origin") == Some(origin))
    });
    if let Some((rival, _)) = rival {
        file.blame(
            setting,
            &["origin".to_owned()],
            format_args!("the {rival} governs this origin too"),
        );
    }
}

async fn has_waiting_jobs(api: &Api, setting: &Setting) -> Result<bool> {
    let field = match setting.kind {
        Kind::Flow => "flow",
        Kind::Destination => "to",
        Kind::Schedule | Kind::Alerts => return Ok(false),
    };
    for state in State::UNFINISHED {
        let list =
            Request::get(&[&"jobs"]).query(json!({ field: setting.name, "state": state }))?;
        if !api.send::<Page<serde::de::IgnoredAny>>(&list.page(None, 1)?).await?.items.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
