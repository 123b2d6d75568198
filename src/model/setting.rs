//! The things that a tenant sets.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::name::check_name;

/// The fields of answers that no caller sets.
pub const DERIVED_FIELDS: [&str; 13] = [
    "id",
    "created_at",
    "last_used_at",
    "hint",
    "backlog",
    "in_flight",
    "blocked_by",
    "breaker_state",
    "description",
    "warnings",
    "next_runs",
    "skipped_runs",
    "inherited",
];

// In the order in which they may name each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingKind {
    Flow,
    Destination,
    Schedule,
    Alerts,
}

impl SettingKind {
    pub const ALL: [Self; 4] = [Self::Flow, Self::Destination, Self::Schedule, Self::Alerts];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Destination => "destination",
            Self::Schedule => "schedule",
            Self::Alerts => "alerts",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    /// Its route, and its section in a file of settings.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Flow => "flows",
            Self::Destination => "destinations",
            Self::Schedule => "schedules",
            Self::Alerts => "alerts",
        }
    }
}

/// One thing that a tenant sets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingName {
    pub kind: SettingKind,
    /// Empty for the alerts.
    pub name: String,
}

impl SettingName {
    pub const ALERTS: Self = Self { kind: SettingKind::Alerts, name: String::new() };

    /// Such as `flow/mailer`. It is part of the stored format.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.as_str(), self.name)
    }

    /// The setting that an action of the audit trail deletes, if it deletes one.
    pub fn deleted_by(action: &str, target: &str) -> Option<Self> {
        match SettingKind::named(action.strip_suffix(".delete")?)? {
            SettingKind::Alerts => Some(Self::ALERTS),
            kind => Some(Self { kind, name: target.to_owned() }),
        }
    }
}

/// A setting, and the set to which it belongs.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AppliedSetting {
    pub kind: SettingKind,
    /// Empty for the alerts.
    pub name: String,
    pub set: String,
}

/// Reads what [`SettingName::path`] writes.
impl FromStr for SettingName {
    type Err = ();

    fn from_str(path: &str) -> Result<Self, ()> {
        let (kind, name) = path.split_once('/').ok_or(())?;
        match SettingKind::named(kind).ok_or(())? {
            SettingKind::Alerts => Ok(Self::ALERTS),
            kind => check_name(name).map(|_| Self { kind, name: name.to_owned() }).or(Err(())),
        }
    }
}

impl fmt::Display for SettingName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.kind.as_str(), self.name.escape_debug()).trim_end())
    }
}
