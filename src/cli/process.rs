//! What a node leaves to the owner of its process: the environment, the logger, the open-file limit
//! and signals.

use anyhow::{Context, Result};
use clap::Args;
use tracing::level_filters::LevelFilter;
use tracing::{info, warn};
use tracing_subscriber::EnvFilter;

use super::signals::StopSignals;
use crate::node::Node;
use crate::node::settings::Settings;
use crate::telemetry::logs::{self, LogFormat};

const WANTED_FILES: u64 = 1 << 20;
/// A variable this few edits from a setting is taken for a misspelling of it.
const MISSPELLING_DISTANCE: usize = 2;

/// The arguments of a command that runs a node.
#[derive(Args)]
pub struct NodeArgs {
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    logs: LogSettings,
}

#[derive(Args)]
#[command(next_help_heading = "Logs")]
struct LogSettings {
    /// A level from `error` to `trace`, or directives such as `duehook=debug,lapin=info`
    #[arg(long = "log", env = "DUEHOOK_LOG", default_value = "info")]
    #[arg(value_parser = log_filter)]
    filter: String,

    /// How lines on stderr are written
    #[arg(long = "log-format", env = "DUEHOOK_LOG_FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    format: LogFormat,
}

impl NodeArgs {
    /// Starts a node, and runs `command` beside it until that ends, the node fails or a signal comes.
    pub async fn run(&self, command: impl AsyncFnOnce(&Node) -> Result<()>) -> Result<()> {
        let mut signals = StopSignals::catch()?;
        logs::init(EnvFilter::new(&self.logs.filter), self.logs.format)?;
        misspelt_variables().for_each(|advice| warn!("{advice}"));
        raise_open_file_limit()?;
        let Some(node) = signals.interrupting(Node::start(&self.settings)).await.transpose()?
        else {
            return Ok(());
        };
        let result = tokio::select! {
            biased;
            failure = node.failed() => return Err(failure.into()),
            result = signals.interrupting(command(&node)) => result,
        };
        info!("stopping: a second signal cuts off what is under way");
        match signals.interrupting(node.shutdown()).await {
            Some(stopped) => stopped?,
            None => warn!("stopped in haste: unfinished attempts will be made again"),
        }
        result.unwrap_or(Ok(()))
    }
}

pub fn raise_open_file_limit() -> Result<()> {
    rlimit::increase_nofile_limit(WANTED_FILES).context("cannot raise the open-file limit")?;
    Ok(())
}

/// A line of advice for each variable in the environment that is nearly a setting.
pub fn misspelt_variables() -> impl Iterator<Item = String> {
    let variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    variables.filter_map(|name| {
        Some(format!("{name} is not a setting: did you mean {}?", meant_by(&name)?))
    })
}

/// Only a near miss counts, because Kubernetes and the client commands have `DUEHOOK_` names too.
fn meant_by(variable: &str) -> Option<String> {
    let command = NodeArgs::augment_args(clap::Command::new("serve"));
    let known = command.get_arguments().filter_map(|setting| setting.get_env()?.to_str());
    let (edits, nearest) =
        known.map(|known| (strsim::osa_distance(variable, known), known)).min()?;
    (1..=MISSPELLING_DISTANCE).contains(&edits).then(|| nearest.to_owned())
}

/// A bare level is for duehook alone: the libraries' logs can quote what they send.
fn log_filter(text: &str) -> Result<String, &'static str> {
    let directives = match text.parse::<LevelFilter>() {
        Ok(level) => Some(format!("duehook={level}")),
        Err(_) => Some(text.to_owned()).filter(|text| text.contains('=')),
    };
    directives
        .filter(|directives| EnvFilter::try_new(directives).is_ok())
        .ok_or("expected error, warn, info, debug or trace, or directives such as duehook=debug")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Each variable in the manual's tables, with its default if that is a literal value.
    fn documented() -> BTreeMap<String, Option<String>> {
        let literal = |cell: &str| Some(cell.strip_prefix('`')?.strip_suffix('`')?.to_owned());
        let manual = include_str!("../../docs/configuration.md").lines();
        let rows =
            manual.filter(|line| line.starts_with("| `DUEHOOK_") || line.starts_with("| `OTEL_"));
        rows.map(|row| row.split('|').map(str::trim).collect::<Vec<_>>())
            .map(|cells| (literal(cells[1]).unwrap(), literal(cells[2])))
            .collect()
    }

    #[test]
    fn the_manual_lists_every_setting_with_its_default_and_each_has_the_matching_flag() {
        let command = NodeArgs::augment_args(clap::Command::new("serve"));
        let settings = command.get_arguments().map(|setting| {
            let variable = setting.get_env().unwrap().display().to_string();
            let flag = setting.get_long().unwrap();
            assert_eq!(
                variable.trim_start_matches("DUEHOOK_"),
                flag.to_uppercase().replace('-', "_")
            );
            (variable, setting.get_default_values().first().map(|v| v.display().to_string()))
        });
        assert_eq!(documented(), settings.collect());
    }

    #[test]
    fn only_a_near_miss_is_a_misspelling() {
        assert_eq!(meant_by("DUEHOOK_ALLOW_NET").as_deref(), Some("DUEHOOK_ALLOW_NETS"));
        assert_eq!(meant_by("DUEHOOK_AMPQ_URL").as_deref(), Some("DUEHOOK_AMQP_URL"));
        for variable in ["DUEHOOK_LISTEN", "DUEHOOK_PORT", "DUEHOOK_URL", "PATH"] {
            assert_eq!(meant_by(variable), None, "{variable}");
        }
    }

    #[test]
    fn a_log_filter_is_a_level_or_directives() {
        assert_eq!(log_filter("DEBUG").unwrap(), "duehook=debug");
        assert_eq!(log_filter("warn,duehook=info").unwrap(), "warn,duehook=info");
        assert!(log_filter("verbose").is_err() && log_filter("duehook=loud").is_err());
    }
}
