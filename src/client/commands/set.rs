//! What every `set` command does: it reads what is stored, changes what its flags name, and writes
//! that back unless someone else has written meanwhile.

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::client::api::Request;
use crate::client::entries::Entries;
use crate::client::failure::{Failure, Problem};
use crate::client::output::note;
use crate::client::session::Session;
use crate::client::setting::as_body;
use crate::model::spec::Spec;
use crate::wire::SpecView;

/// How often to start again because someone else was quicker.
const MAX_RETRIES: usize = 10;
/// To give a field on the left drops those on the right, which it takes the place of.
const SUCCESSORS: [(&[&str], &[&str]); 5] = [
    (&["url"], &["to", "path", "pull"]),
    (&["to", "pull"], &["url"]),
    (&["pull"], &["members"]),
    (&["json", "body", "body_base64"], &["json", "body", "body_base64"]),
    (&["cron", "every", "rrule"], &["cron", "every", "rrule"]),
];
/// A `PUT` keeps these if they are null, and drops them if they are false.
const KEPT_IF_NULL: [&str; 2] = ["paused", "signing_secret"];

#[derive(Args)]
#[command(next_help_heading = "What is stored")]
#[group(skip)]
pub struct Set {
    /// Remove a field, such as flow, retry.max_delay or headers.x-shop. May be repeated
    #[arg(long, value_name = "FIELD")]
    unset: Vec<String>,
    /// Start afresh, so that what is left out goes back to its default
    #[arg(long)]
    replace: bool,
}

/// Gives the body that would store a thing as its answer shows it, or `None` to start afresh.
pub type Base = fn(&Entries) -> Result<Option<Entries>>;

/// The [`Base`] of a flow, a destination, a schedule or the alerts.
pub fn of_setting(answer: &Entries) -> Result<Option<Entries>> {
    as_body(answer).map(Some)
}

impl Set {
    /// The fields that `--unset` names, as the API spells them.
    pub fn unset_fields(&self) -> Vec<String> {
        self.unset.iter().map(|field| respelt(field)).collect()
    }

    /// `put` has no body yet. A null in `flags` is a flag that was not given.
    pub async fn run(
        &self,
        session: &Session,
        put: Request,
        base: Base,
        flags: impl Serialize,
    ) -> Result<()> {
        let changes = without_nulls(Entries::of(flags)?)?;
        let mut retries = 0..MAX_RETRIES;
        loop {
            let (mut body, request) = match self.replace {
                true => (Entries::default(), put.clone()),
                false => read(session, put.clone(), base).await?,
            };
            self.unset.iter().try_for_each(|field| unset(&mut body, field))?;
            drop_succeeded(&mut body, &changes);
            merge(&mut body, &changes)?;
            let Err(error) = session.show(request.json(&body)?).await else { return Ok(()) };
            let Some(Failure::Refused(problem)) = error.downcast_ref() else { return Err(error) };
            if problem.status == 412 && retries.next().is_some() {
                continue;
            }
            if blames_stored(problem, &body, &changes) {
                note("What no flag names is kept. Drop it with --unset FIELD or --replace.");
            }
            return Err(error);
        }
    }
}

/// What is stored, and the request on the condition that it still is.
async fn read(session: &Session, put: Request, base: Base) -> Result<(Entries, Request)> {
    let answer = match session.api.send_patiently(&put.to_get()).await {
        Err(Failure::Refused(problem)) if problem.code == "not_found" => {
            return Ok((Entries::default(), put.if_absent()));
        }
        answer => answer?,
    };
    let stored: Entries = answer.json()?;
    let Some(mut body) = base(&stored)? else { return Ok((Entries::default(), put.if_absent())) };
    ensure!(
        stored.get("damaged").is_none(),
        Failure::input("what is stored cannot be read: give all of it again, with --replace")
    );
    // An answer shows a job's defaults as its own values, which would then override a destination's.
    if stored.get("to").is_some_and(|to| to.get() == "null") {
        let defaults = Entries::of(SpecView::new(&Spec::default(), None, None))?;
        body.0.retain(|(name, value)| !defaults.get(name).is_some_and(|it| is_same(it, value)));
    }
    Ok((body, put.if_match(answer.tag)))
}

fn is_same(one: &RawValue, other: &RawValue) -> bool {
    let value = |json: &RawValue| serde_json::from_str::<serde_json::Value>(json.get()).ok();
    value(one) == value(other)
}

fn without_nulls(flags: Entries) -> Result<Entries> {
    let mut given = Entries::default();
    for (name, mut value) in flags.0 {
        if let Some(mut parts) = Entries::parts_of(&name, &value) {
            parts.0.retain(|(_, value)| value.get() != "null");
            value = to_raw_value(&parts)?;
        }
        if name == "json" || !matches!(value.get(), "null" | "{}") {
            given.0.push((name, value));
        }
    }
    Ok(given)
}

/// A field may be spelt like its flag. A part keeps its hyphens, since it may be a header.
fn respelt(field: &str) -> String {
    let (name, part) = field.split_at(field.find('.').unwrap_or(field.len()));
    (name.replace('-', "_") + part).to_ascii_lowercase()
}

/// It sends a null where it can, so that the API refuses a name that is misspelt.
fn unset(body: &mut Entries, field: &str) -> Result<()> {
    let field = respelt(field);
    let (name, part) = field.split_once('.').map_or((&*field, None), |(a, b)| (a, Some(b)));
    let parts = body.get(name).and_then(|value| Entries::parts_of(name, value));
    match (part, parts) {
        (Some(part), Some(mut parts)) => {
            let unknown = || Failure::input(format_args!("--unset: {name} has no {part:?}"));
            ensure!(name != "headers" || parts.get(part).is_some(), unknown());
            parts.insert(part, RawValue::NULL.to_owned());
            body.insert(name, to_raw_value(&parts)?);
        }
        (Some(_), None) if name != "json" => {}
        (Some(_), None) => return Err(Failure::input("--unset: give the whole payload").into()),
        (None, _) if name == "json" => body.remove(name),
        (None, _) if KEPT_IF_NULL.contains(&name) => body.insert(name, RawValue::FALSE.to_owned()),
        (None, _) => body.insert(name, RawValue::NULL.to_owned()),
    }
    Ok(())
}

fn drop_succeeded(body: &mut Entries, changes: &Entries) {
    for (successors, dropped) in SUCCESSORS {
        if successors.iter().any(|name| changes.get(name).is_some()) {
            dropped.iter().for_each(|name| body.remove(name));
        }
    }
}

/// Objects such as `headers` and `retry` change part by part.
fn merge(body: &mut Entries, changes: &Entries) -> Result<()> {
    for (name, value) in &changes.0 {
        let stored = body.get(name).and_then(|stored| Entries::parts_of(name, stored));
        match stored.zip(Entries::parts_of(name, value)) {
            Some((mut parts, changed)) => {
                changed.0.into_iter().for_each(|(part, value)| parts.insert(&part, value));
                body.insert(name, to_raw_value(&parts)?);
            }
            None => body.insert(name, value.clone()),
        }
    }
    Ok(())
}

fn blames_stored(problem: &Problem, body: &Entries, changes: &Entries) -> bool {
    let mut blamed = problem.errors.iter().filter_map(|error| error.pointer.split('/').nth(1));
    blamed.any(|name| {
        changes.get(name).is_none() && body.get(name).is_some_and(|value| value.get() != "null")
    })
}
