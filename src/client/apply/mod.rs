//! `duehook apply`: makes a tenant's settings match a YAML file.
//!
//! The [`mod@file`] is read, and the server tries each entry without storing it. Only a [`plan`] in
//! which nothing was wrong is carried out. [`present`] reads what the server has.

mod diff;
mod file;
mod plan;
mod present;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use self::file::File;
use self::plan::{Plan, Step};
use super::api::Request;
use super::failure::Failure;
use super::output::{counted, note, print, warn};
use super::printable::printable;
use super::session::Session;

#[derive(Args)]
pub struct Apply {
    /// YAML with `destinations`, `flows`, `schedules` and `alerts`. - is standard input
    #[arg(required_unless_present = "print")]
    file: Option<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete whatever the file does not have
    #[arg(long)]
    prune: bool,
    /// Write the present settings in the form of such a file
    #[arg(long, conflicts_with_all = ["file", "dry_run", "prune"])]
    print: bool,
}

/// In the order in which they may name each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Flow,
    Destination,
    Schedule,
    Alerts,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Flow, Self::Destination, Self::Schedule, Self::Alerts];

    /// Its key in the file, and its route.
    fn section(self) -> &'static str {
        ["flows", "destinations", "schedules", "alerts"][self as usize]
    }

    fn noun(self) -> &'static str {
        if self == Self::Alerts { "alerts" } else { self.section().trim_end_matches('s') }
    }
}

/// One thing that a tenant can set. The alerts have an empty name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Setting {
    kind: Kind,
    name: String,
}

impl Setting {
    fn request(&self, method: fn(&[&dyn fmt::Display]) -> Request) -> Request {
        match self.kind {
            Kind::Alerts => method(&[&"alerts"]),
            kind => method(&[&kind.section(), &self.name]),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.kind.noun(), printable(&self.name)).trim_end())
    }
}

impl Apply {
    pub async fn run(self, session: &Session) -> Result<()> {
        let present = present::read(&session.api).await?;
        let Some(path) = &self.file else { return print(present::as_yaml(&present)?.trim_end()) };
        let mut file = File::read(path)?;
        let Plan { steps, unchanged, warnings } =
            Plan::make(&session.api, &mut file, &present, self.prune).await?;
        warnings.iter().for_each(|warning| warn(warning));
        file.mistakes().iter().for_each(note);
        ensure!(file.mistakes().is_empty(), Failure::BadFile);

        for (done, Step { setting, action, changes, request }) in steps.iter().enumerate() {
            if !self.dry_run {
                let sent = session
                    .api
                    .send_patiently(request)
                    .await
                    .map_err(|failure| file.discreet(failure));
                let progress =
                    || format!("stopped at {setting}, after {}", counted(done as u64, "change"));
                sent.with_context(progress)?;
            }
            if session.json {
                print(
                    json!({ "action": action, "kind": setting.kind.noun(), "name": setting.name, "changes": changes }),
                )?;
            } else {
                print(format_args!("{action} {setting}"))?;
                changes
                    .iter()
                    .try_for_each(|change| print(format_args!("    {}", printable(change))))?;
            }
        }
        let (verb, changes) = (
            if self.dry_run { "Would make" } else { "Made" },
            counted(steps.len() as u64, "change"),
        );
        let summary = match unchanged {
            0 => format!("{verb} {changes}."),
            _ => format!(
                "{verb} {changes}. {} had nothing to change.",
                counted(unchanged, "setting")
            ),
        };
        if session.json { Ok(()) } else { print(summary) }
    }
}
