//! The command line: it reads the arguments, and runs a node or a command of the client.

mod dev;
mod doctor;
mod maintenance;
mod process;
mod reseal;
mod serve;
mod signals;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::Resettable;
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::process::NodeArgs;
use crate::client::{self, say};
use crate::delivery::MAX_LOOKUPS;
use crate::node::settings::Settings;

/// Threads are made on demand. The surplus is for the store and for files.
const BLOCKING_THREADS: usize = MAX_LOOKUPS + 64;

/// Call this URL at that time, signed, with retries.
#[derive(Parser)]
#[command(name = "duehook", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node. With no settings it needs no other service
    Serve(NodeArgs),
    /// Run a node to try things on: loopback is allowed, and a built-in receiver prints webhooks
    Dev(NodeArgs),
    /// Check the settings, each service, the clock and the limits, and say what to fix
    Doctor(NodeArgs),
    /// Copy the embedded database to a file, beside a running node or not
    Backup(maintenance::Backup),
    /// Move a stopped embedded installation into an empty PostgreSQL database
    Copy(maintenance::CopyTo),
    /// Encrypt what is stored with the current master key, beside running nodes or not
    Reseal(reseal::Reseal),
    #[command(flatten)]
    Client(Box<client::Command>),
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Serve(args) => serve::run(args).await,
            Self::Dev(args) => dev::run(args).await,
            Self::Doctor(args) => doctor::run(args.settings).await,
            Self::Backup(backup) => backup.run(),
            Self::Copy(copy) => copy.run().await,
            Self::Reseal(reseal) => reseal.run().await,
            Self::Client(command) => command.run(Cli::command).await,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let matches = ignore_empty_variables(Cli::command()).try_get_matches();
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = cli.unwrap_or_else(|error| name_the_variable(error).exit());
    match block_on(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if client::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            client::exit_code(&error)
        }
    }
}

fn block_on(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS)
        .build()
        .context("cannot start threads")?;
    let result = runtime.block_on(command.run());
    // Dropping it would wait for every name look-up that hangs.
    runtime.shutdown_background();
    result
}

/// Compose files and templates write an unset variable as an empty one.
fn ignore_empty_variables(command: clap::Command) -> clap::Command {
    command.mut_subcommands(ignore_empty_variables).mut_args(|arg| {
        let is_empty = arg.get_env().and_then(std::env::var_os).is_some_and(|v| v.is_empty());
        if is_empty { arg.env(Resettable::Reset) } else { arg }
    })
}

/// clap blames the flag for a bad value, even one that came from the flag's variable.
fn name_the_variable(mut error: clap::Error) -> clap::Error {
    if error.get(ContextKind::InvalidValue).is_some()
        && let Some(variable) = Settings::blamed_by(&error)
        && std::env::var_os(&variable).is_some()
    {
        let flag = variable.trim_start_matches("DUEHOOK_").to_lowercase().replace('_', "-");
        let both = ContextValue::String(format!("{variable} or --{flag}"));
        error.insert(ContextKind::InvalidArg, both);
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }
}
