//! `duehook apply`: makes a tenant's settings match a YAML file.
//!
//! The [`mod@file`] is read, and the server tries each entry without storing it. Only a [`plan`] in
//! which nothing was wrong is carried out. The server notes which settings belong to the set that the
//! file names, and only those are ever pruned.

mod body;
mod diff;
mod file;
mod lines;
mod plan;
mod present;
mod trial;
mod yaml;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::{StreamExt, stream};
use serde_json::json;

use self::file::File;
use self::plan::{Plan, Step};
use super::api::{MAX_PAGE, REQUESTS_IN_FLIGHT, Request};
use super::failure::Failure;
use super::output::{counted, note, print, warn};
use super::printable::printable;
use super::session::Session;
use crate::model::setting::SettingName;

#[derive(Args)]
pub struct Apply {
    /// YAML with `destinations`, `flows`, `schedules` and `alerts`. - is standard input
    #[arg(required_unless_present = "print")]
    file: Option<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete what is in the file's `set`, and the file no longer has
    #[arg(long)]
    prune: bool,
    /// Move the file's settings into its `set`, even those that belong to another
    #[arg(long)]
    take_over: bool,
    /// Write the present settings in the form of such a file
    #[arg(long, conflicts_with_all = ["file", "dry_run", "prune", "take_over"])]
    print: bool,
}

impl Apply {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Some(path) = &self.file else {
            return print(present::as_yaml(&session.api).await?.trim_end());
        };
        let mut file = File::read(path)?;
        let plan = Plan::make(&session.api, &mut file, self.prune, self.take_over).await?;
        plan.warnings.iter().for_each(|warning| warn(warning));
        file.mistakes().iter().for_each(note);
        ensure!(file.mistakes().is_empty(), Failure::BadFile);

        if self.dry_run {
            plan.steps.iter().try_for_each(|step| show(step, session.json))?;
        } else {
            carry_out(&plan, &file, session).await?;
        }
        if plan.taken_over > 0 {
            let verb = if self.dry_run { "Would take" } else { "Took" };
            let settings = counted(plan.taken_over, "existing setting");
            note(format_args!("{verb} over {settings}, which --prune may then delete."));
        }
        if session.json { Ok(()) } else { print(self.summary(&plan)) }
    }

    fn summary(&self, plan: &Plan) -> String {
        let verb = if self.dry_run { "Would make" } else { "Made" };
        let summary = format!("{verb} {}.", counted(plan.steps.len() as u64, "change"));
        match plan.unchanged {
            0 => summary,
            count => format!("{summary} {} had nothing to change.", counted(count, "setting")),
        }
    }
}

async fn carry_out(plan: &Plan, file: &File, session: &Session) -> Result<()> {
    for steps in plan.steps.chunk_by(Step::may_go_with) {
        let sending = stream::iter(steps).map(|step| session.api.send_patiently(&step.request));
        let mut answers = sending.buffered(REQUESTS_IN_FLIGHT).zip(stream::iter(steps));
        while let Some((answer, step)) = answers.next().await {
            let stopped = || format!("stopped at {} (it is safe to run this again)", step.setting);
            answer.map_err(|failure| file.discreet(failure)).with_context(stopped)?;
            show(step, session.json)?;
        }
    }
    for settings in plan.unmarked.chunks(MAX_PAGE) {
        let mark =
            Request::post(&[&"applied"]).json(json!({ "set": file.set, "settings": settings }))?;
        session.api.send_patiently(&mark).await?;
    }
    Ok(())
}

fn show(Step { setting, action, changes, .. }: &Step, as_json: bool) -> Result<()> {
    let action = action.as_str();
    if as_json {
        let SettingName { kind, name } = setting;
        return print(json!({ "action": action, "kind": kind, "name": name, "changes": changes }));
    }
    print(format_args!("{action} {setting}"))?;
    changes.iter().try_for_each(|change| print(format_args!("    {}", printable(change))))
}
