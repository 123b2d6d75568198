//! Works out the calls that make the server match the file, and finds what would make one fail.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;

use super::body::Remark;
use super::diff;
use super::file::{Entry, File};
use super::present::{self, Bodies};
use super::trial::{self, Trial};
use crate::client::api::{Api, Page, REQUESTS_IN_FLIGHT, Request};
use crate::client::entries::{Entries, text_of};
use crate::client::failure::Failure;
use crate::client::setting::request;
use crate::model::job::State;
use crate::model::name::check_name;
use crate::model::setting::{SettingKind, SettingName};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub unchanged: u64,
    /// The file's settings that are not in its set yet.
    pub unmarked: Vec<SettingName>,
    /// Those of them that exist already.
    pub taken_over: u64,
    pub warnings: Vec<String>,
}

pub struct Step {
    pub setting: SettingName,
    pub action: Action,
    pub changes: Vec<String>,
    pub request: Request,
    /// It can depend on another step of its kind, as a group or a flow with an origin does.
    goes_alone: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Create,
    Change,
    Delete,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Change => "change",
            Self::Delete => "delete",
        }
    }
}

impl Step {
    /// Whether the two may be in flight together.
    pub fn may_go_with(&self, next: &Self) -> bool {
        self.setting.kind == next.setting.kind
            && (self.action == Action::Delete) == (next.action == Action::Delete)
            && !(self.goes_alone || next.goes_alone)
    }
}

impl Plan {
    /// What is wrong with the file is noted in it.
    pub async fn make(api: &Api, file: &mut File, prune: bool, take_over: bool) -> Result<Self> {
        let mut entries = std::mem::take(&mut file.entries);
        entries.sort_by_key(|entry| rank(&entry.setting, &entry.fields));
        let listed = BTreeSet::from_iter(entries.iter().map(|entry| entry.setting.clone()));
        let applied = own_set(api, file, &listed, take_over).await?;
        let unlisted = applied.difference(&listed).filter(|_| prune).cloned();
        let pruned = present::some(api, Vec::from_iter(unlisted)).await?;

        let unmarked = listed.difference(&applied).cloned().collect();
        let mut plan = Self { unmarked, ..Self::default() };
        // The settings that bear on the file, as they will be.
        let mut outcome = Bodies::new();
        let trials = stream::iter(&entries).map(|entry| trial::run(api, entry));
        let trials: Vec<_> = trials.buffered(REQUESTS_IN_FLIGHT).try_collect().await?;
        if entries.iter().any(|entry| entry.fields.get("origin").is_some()) {
            outcome = present::of_kind(api, SettingKind::Flow).await?;
        }
        for (entry, trial) in entries.iter().zip(trials) {
            let exists = !matches!(trial, Trial::Changes { before: None, .. });
            plan.taken_over += u64::from(exists && !applied.contains(&entry.setting));
            plan.add(entry, trial, file, &mut outcome);
        }
        let named = listed.iter().flat_map(|setting| references(&outcome[setting]));
        let unread = named.map(|(_, name)| name).filter(|name| !outcome.contains_key(name));
        outcome.extend(present::some(api, BTreeSet::from_iter(unread)).await?);
        outcome.retain(|setting, _| !pruned.contains_key(setting));
        check_names(file, &listed, &outcome);
        check_origins(file, &listed, &outcome);
        plan.prune(api, pruned, &outcome).await?;
        Ok(plan)
    }

    fn add(&mut self, entry: &Entry, trial: Trial, file: &mut File, outcome: &mut Bodies) {
        let setting = &entry.setting;
        let is_unchanged = matches!(trial, Trial::Unchanged);
        for doubt in &entry.body.doubts {
            match is_unchanged {
                true => self.warnings.push(format!("{setting}: {doubt}")),
                false => file.blame(setting, doubt),
            }
        }
        match trial {
            Trial::Unchanged => self.unchanged += 1,
            Trial::Refused(mistakes) => mistakes.iter().for_each(|it| file.blame(setting, it)),
            Trial::Changes { request, before, after, warnings } => {
                let warnings = warnings.iter().map(|text| file.hide(&format!("{setting}: {text}")));
                self.warnings.extend(warnings);
                let action = if before.is_some() { Action::Change } else { Action::Create };
                let before = before.unwrap_or_default();
                let changes = diff::changes(&before, &after, entry);
                self.steps.push(Step {
                    setting: setting.clone(),
                    action,
                    changes: changes.iter().map(|change| file.hide(change)).collect(),
                    request: *request,
                    goes_alone: has_ties(&before) || has_ties(&after),
                });
                outcome.insert(setting.clone(), after);
            }
        }
        outcome.entry(setting.clone()).or_insert_with(|| entry.fields.clone());
    }

    async fn prune(&mut self, api: &Api, pruned: Bodies, outcome: &Bodies) -> Result<()> {
        let checks = stream::iter(pruned.keys()).map(|it| require_no_waiting_jobs(api, it));
        checks.buffered(REQUESTS_IN_FLIGHT).try_collect::<()>().await?;
        let origins = BTreeSet::from_iter(outcome.values().filter_map(origin));
        let mut pruned = Vec::from_iter(pruned);
        pruned.sort_by_key(|(setting, body)| Reverse(rank(setting, body)));
        for (setting, mut body) in pruned {
            let goes_alone = has_ties(&body);
            let step = |action, changes, request| Step {
                setting: setting.clone(),
                action,
                changes,
                request,
                goes_alone,
            };
            // A flow that keeps its origin until it is pruned must first let go of it.
            if origin(&body).is_some_and(|origin| origins.contains(&origin)) {
                body.remove("origin");
                let put = request(Request::put, &setting).json(body)?;
                self.steps.insert(0, step(Action::Change, vec!["- origin".to_owned()], put));
            }
            self.steps.push(step(Action::Delete, Vec::new(), request(Request::delete, &setting)));
        }
        Ok(())
    }
}

/// The settings in the file's set. One that two files had could be pruned by either.
async fn own_set(
    api: &Api,
    file: &mut File,
    listed: &BTreeSet<SettingName>,
    take_over: bool,
) -> Result<BTreeSet<SettingName>> {
    let mut own = BTreeSet::new();
    for (setting, set) in present::applied(api).await? {
        if set == file.set {
            own.insert(setting);
        } else if listed.contains(&setting) && !take_over {
            let detail =
                format!("belongs to the set {set:?}: move it to this one with --take-over");
            file.blame(&setting, &Remark { field: Vec::new(), detail });
        }
    }
    Ok(own)
}

/// A group comes after its members.
fn rank(setting: &SettingName, body: &Entries) -> (SettingKind, bool) {
    (setting.kind, is_group(body))
}

fn is_group(body: &Entries) -> bool {
    body.get("members").and_then(text_of).is_some()
}

fn origin(body: &Entries) -> Option<String> {
    body.get("origin").and_then(text_of)
}

fn has_ties(body: &Entries) -> bool {
    is_group(body) || origin(body).is_some()
}

/// The settings that a body names, each with the path of the field that names it.
fn references(body: &Entries) -> Vec<(Vec<String>, SettingName)> {
    let mut found = Vec::new();
    for (field, kind) in [("flow", SettingKind::Flow), ("to", SettingKind::Destination)] {
        let name = body.get(field).and_then(text_of);
        found.extend(name.map(|name| (vec![field.to_owned()], SettingName { kind, name })));
    }
    let members: Option<Vec<String>> =
        body.get("members").and_then(|list| serde_json::from_str(list.get()).ok());
    for (place, name) in members.into_iter().flatten().enumerate() {
        let member = SettingName { kind: SettingKind::Destination, name };
        found.push((vec!["members".to_owned(), place.to_string()], member));
    }
    found.retain(|(_, setting)| check_name(&setting.name).is_ok());
    found
}

/// The server cannot check these before the settings that they name are stored.
fn check_names(file: &mut File, listed: &BTreeSet<SettingName>, outcome: &Bodies) {
    for setting in listed {
        for (field, named) in references(&outcome[setting]) {
            let detail = match outcome.get(&named) {
                None => {
                    let SettingName { kind, name } = named;
                    format!("there is no {} named {name:?}: add it to the file", kind.as_str())
                }
                Some(member) if is_group(member) && is_group(&outcome[setting]) => {
                    "is a group, and groups cannot be members".to_owned()
                }
                Some(_) => continue,
            };
            file.blame(setting, &Remark { field, detail });
        }
    }
}

fn check_origins(file: &mut File, listed: &BTreeSet<SettingName>, outcome: &Bodies) {
    let mut governors: BTreeMap<String, Vec<&SettingName>> = BTreeMap::new();
    for (setting, body) in outcome {
        if let Some(origin) = origin(body) {
            governors.entry(origin).or_default().push(setting);
        }
    }
    for flows in governors.values() {
        for flow in flows.iter().filter(|flow| listed.contains(flow)) {
            if let Some(rival) = flows.iter().find(|other| *other != flow) {
                let detail = format!("the {rival} governs this origin too");
                file.blame(flow, &Remark { field: vec!["origin".to_owned()], detail });
            }
        }
    }
}

async fn require_no_waiting_jobs(api: &Api, setting: &SettingName) -> Result<()> {
    let field = match setting.kind {
        SettingKind::Flow => "flow",
        SettingKind::Destination => "to",
        SettingKind::Schedule | SettingKind::Alerts => return Ok(()),
    };
    for state in State::UNFINISHED {
        let list =
            Request::get(&[&"jobs"]).query(json!({ field: setting.name, "state": state }))?;
        ensure!(
            api.send::<Page<IgnoredAny>>(&list.page(None, 1)?).await?.items.is_empty(),
            Failure::input(format_args!(
                "nothing was changed: waiting jobs still name the {setting}, so it cannot be pruned"
            ))
        );
    }
    Ok(())
}
