//! Settings that a program gives by name. They pass the command line's own parser, so the two
//! cannot differ in what they take, and a new setting needs nothing here.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::fmt;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};

use super::Node;
use super::error::{Error, NodeError, Result};
use super::settings::Settings;

/// The settings of a node that has not started yet. [`Node::builder`] makes one.
#[derive(Clone, Default)]
#[must_use = "nothing runs until `start` is called"]
pub struct NodeBuilder {
    values: BTreeMap<String, OsString>,
}

impl NodeBuilder {
    /// Gives a setting a value, in place of any that it had. An empty value means the default.
    ///
    /// Names and values are those of the variables in `docs/configuration.md`, such as
    /// `DUEHOOK_LISTEN` and `127.0.0.1:0`. The variables of the process itself are ignored.
    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.values.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Starts a node on the current tokio runtime. Its API answers as soon as this returns.
    ///
    /// It catches no signal and installs no logger: logs go to the program's `tracing` subscriber.
    ///
    /// # Errors
    ///
    /// If a setting is unknown or wrong, an address is taken, or the store cannot be opened.
    pub async fn start(&self) -> Result<Node, Error> {
        Node::start(&self.settings().map_err(Error)?).await.map_err(Error)
    }

    fn settings(&self) -> Result<Settings> {
        let command = Settings::augment_args(Command::new("node").no_binary_name(true));
        let mut arguments = Vec::new();
        for (name, value) in &self.values {
            let setting = command.get_arguments().find(|arg| arg.get_env() == Some(name.as_ref()));
            let flag = setting.and_then(Arg::get_long);
            let flag = flag.ok_or_else(|| NodeError::UnknownSetting(name.clone()))?;
            if !value.is_empty() {
                arguments.push([format!("--{flag}=").as_ref(), &**value].join(OsStr::new("")));
            }
        }
        let matches = command.mut_args(only_by_value).try_get_matches_from(arguments);
        matches.and_then(|matches| Settings::from_arg_matches(&matches)).map_err(explain)
    }
}

/// Cuts a setting off from the environment, and has a switch take `true` or `false`.
fn only_by_value(setting: Arg) -> Arg {
    match setting.get_action() {
        ArgAction::SetTrue => setting.env(None).action(ArgAction::Set).default_value("false"),
        _ => setting.env(None),
    }
}

fn explain(error: clap::Error) -> NodeError {
    let reason = error.source().map_or_else(|| error.kind().to_string(), ToString::to_string);
    NodeError::InvalidSetting { name: Settings::blamed_by(&error).unwrap_or_default(), reason }
}

/// Shows no values, because some are secrets.
impl fmt::Debug for NodeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeBuilder").field("set", &self.values.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_counts_and_an_empty_one_is_the_default() {
        let builder = Node::builder()
            .set("DUEHOOK_RETENTION", "1h")
            .set("DUEHOOK_RETENTION", "")
            .set("DUEHOOK_ALLOW_NETS", "10.0.0.0/8,::1")
            .set("DUEHOOK_DATABASE_SCHEMA", "hooks")
            .set("DUEHOOK_ADMIN_TOKEN", "--a=token-like-a-flag");
        let settings = builder.settings().unwrap();
        assert_eq!(settings.node.retention().as_secs(), 7 * 86_400);
        assert_eq!(settings.delivery.allow_nets.len(), 2);
        assert_eq!(settings.storage.database_schema.as_deref(), Some("hooks"));
        assert_eq!(settings.node.admin_token.as_deref(), Some("--a=token-like-a-flag"));
        assert!(!format!("{builder:?}").contains("token-like"));
        for (value, is_on) in [("", false), ("false", false), ("true", true)] {
            let settings = Node::builder().set("DUEHOOK_HTTPS_ONLY", value).settings();
            assert_eq!(settings.unwrap().delivery.https_only, is_on);
        }
    }

    #[test]
    fn dead_jobs_are_kept_longer_unless_one_retention_is_set_for_all() {
        for (retention, dead_retention, days) in
            [("", "", [7, 90]), ("2d", "", [2, 2]), ("", "3d", [7, 3]), ("2d", "3d", [2, 3])]
        {
            let builder = Node::builder().set("DUEHOOK_RETENTION", retention);
            let node =
                builder.set("DUEHOOK_DEAD_RETENTION", dead_retention).settings().unwrap().node;
            let kept = [node.retention(), node.dead_retention()];
            assert_eq!(kept.map(|time| time.as_secs() / 86_400), days);
        }
    }

    #[test]
    fn no_setting_is_taken_from_the_environment() {
        let command = Settings::augment_args(Command::new("node")).mut_args(only_by_value);
        assert!(command.get_arguments().all(|setting| setting.get_env().is_none()));
    }

    #[test]
    fn a_refusal_names_the_setting_and_the_cause() {
        for (name, value, cause) in [
            ("DUEHOOK_LISTEN", "8080", "is not valid: expected an address and a port"),
            ("DUEHOOK_AMQP_DELAY", "soon", "is not valid: expected `ttl` or `plugin`"),
            ("DUEHOOK_MAX_IN_FLIGHT", "0", "is not valid: 0 is not in 1..=1000000"),
            ("DUEHOOK_ENCRYPT_PAYLOADS", "maybe", "is not valid"),
            ("DUEHOOK_LISTEM", "", "is not a setting of a node"),
            ("DUEHOOK_LOG", "debug", "is not a setting of a node"),
        ] {
            let refusal = Node::builder().set(name, value).settings().err().unwrap().to_string();
            assert!(refusal.starts_with(&format!("{name} {cause}")), "{refusal}");
        }
    }
}
