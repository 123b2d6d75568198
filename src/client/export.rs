//! `duehook export`: jobs in the form that `duehook import` reads.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::api::{Api, MAX_PAGE, Page, Request};
use super::entries::{Entries, text_of};
use super::failure::Failure;
use super::fields::{Filter, JobFields};
use super::formula;
use super::output::{counted, note, warn, write_failure};
use super::session::Session;
use crate::model::id::JobId;
use crate::model::job::State;
use crate::model::redact;

/// Lists leave out payloads, so each job takes a request of its own.
const REQUESTS_IN_FLIGHT: usize = 16;
const COLUMNS: [&str; 21] = [
    "key",
    "run_at",
    "url",
    "method",
    "headers",
    "json",
    "body",
    "body_base64",
    "timeout",
    "retry",
    "max_lateness",
    "on_failure",
    "jwt",
    "tags",
    "flow",
    "flow_key",
    "to",
    "path",
    "on_success",
    "ack_within",
    "outage_grace",
];

#[derive(Args)]
pub struct Export {
    /// [default: standard output]
    file: Option<PathBuf>,
    /// [default: csv for a FILE that ends in .csv, else jsonl]
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

#[derive(Deserialize)]
struct Listed {
    id: JobId,
    state: State,
    #[serde(default)]
    damaged: bool,
    #[serde(default)]
    inherited: Vec<String>,
    profile: Option<String>,
}

enum Fetched {
    Job(Box<JobFields>),
    /// The server cannot read what it stored of the job.
    Damaged(JobId),
    /// An import would send it without the signature that its receiver checks.
    OfQStash(JobId),
    /// It has finished or gone since it was listed.
    Unwanted,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let list = Request::get(&[&"jobs"]).query(&self.filter)?;
        // Before the file is opened, so that a refusal leaves an earlier export as it is.
        let mut page: Page<Listed> = session.api.send(&list.page(None, MAX_PAGE)?).await?;
        let mut sink = self.sink(session.json)?;
        let (mut written, mut redacted, mut left_out) = (0, 0, 0);
        loop {
            let wanted = page.items.iter().filter(|job| self.wants(job.state));
            let jobs = stream::iter(wanted).map(|job| self.fetch(&session.api, job.id));
            let mut jobs = jobs.buffered(REQUESTS_IN_FLIGHT);
            while let Some(job) = jobs.next().await {
                let job = match job? {
                    Fetched::Job(job) => *job,
                    Fetched::Unwanted => continue,
                    Fetched::OfQStash(id) => {
                        left_out += 1;
                        warn(&format!(
                            "{id} is a QStash message, which an import could not sign as one"
                        ));
                        continue;
                    }
                    Fetched::Damaged(id) => {
                        left_out += 1;
                        warn(&format!(
                            "{id} is damaged, so its URL and payload cannot be exported"
                        ));
                        continue;
                    }
                };
                written += 1;
                redacted += u64::from(is_redacted(&job));
                sink.write(job)?;
            }
            drop(jobs);
            let Some(cursor) = page.next_cursor else { break };
            page = session.api.send(&list.page(Some(&cursor), MAX_PAGE)?).await?;
        }
        sink.output.flush().map_err(write_failure)?;
        note(format_args!("Exported {}.", counted(written, "job")));
        if redacted > 0 {
            note(format_args!(
                "warning: the credentials of {} read {}, because the API never gives them out. \
                 Import refuses those rows until you put them back in the file, or give a header \
                 as `--header 'Name: value'`.",
                counted(redacted, "job"),
                redact::MARK,
            ));
        }
        ensure!(left_out == 0, Failure::JobsLeftOut);
        Ok(())
    }

    /// Finished jobs go out only if asked for, because importing them sends them again.
    fn wants(&self, state: State) -> bool {
        match &self.filter.state {
            Some(wanted) => state.as_str() == wanted,
            None => matches!(state, State::Scheduled | State::Running | State::Retrying),
        }
    }

    async fn fetch(&self, api: &Api, id: JobId) -> Result<Fetched> {
        let job: Box<RawValue> = match api.send(&Request::get(&[&"jobs", &id])).await {
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Refused(p)) if p.status == 404) =>
            {
                return Ok(Fetched::Unwanted);
            }
            other => other?,
        };
        let inherited = match serde_json::from_str(job.get())? {
            Listed { state, .. } if !self.wants(state) => return Ok(Fetched::Unwanted),
            Listed { damaged: true, .. } => return Ok(Fetched::Damaged(id)),
            Listed { profile: Some(_), .. } => return Ok(Fetched::OfQStash(id)),
            Listed { inherited, .. } => inherited,
        };
        let mut job: Entries = serde_json::from_str(job.get())?;
        job.0.retain(|(name, _)| !inherited.contains(name));
        let mut fields: JobFields = serde_json::from_str(&serde_json::to_string(&job)?)?;
        fields.retry.retain(|name, _| !inherited.contains(&format!("retry.{name}")));
        // Import would take two like jobs that have no key for one.
        fields.key.get_or_insert_with(|| id.to_string());
        Ok(Fetched::Job(Box::new(fields)))
    }

    fn sink(&self, json: bool) -> Result<Sink> {
        let file = self.file.as_deref().filter(|file| *file != "-");
        let extension = file.and_then(Path::extension).filter(|_| !json);
        let is_csv = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let format = self.format.unwrap_or(if is_csv { Format::Csv } else { Format::Jsonl });
        let output: Box<dyn Write + Send> = match file {
            Some(file) => Box::new(create_private(file)?),
            None => Box::new(io::stdout()),
        };
        let mut output = BufWriter::new(output);
        if let Format::Csv = format {
            // Without the byte order mark, Excel reads UTF-8 as a local code page.
            write!(output, "\u{feff}{}\r\n", COLUMNS.join(","))?;
        }
        Ok(Sink { output, format })
    }
}

/// Payloads are users' data.
fn create_private(path: &Path) -> Result<File> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

fn is_redacted(job: &JobFields) -> bool {
    let hides_userinfo =
        |url: &String| Url::parse(url).is_ok_and(|url| url.username() == redact::MARK);
    job.headers.values().any(|value| value == redact::MARK)
        || job.on_failure.iter().chain(&job.on_success).chain([&job.url]).any(hides_userinfo)
}

struct Sink {
    output: BufWriter<Box<dyn Write + Send>>,
    format: Format,
}

impl Sink {
    fn write(&mut self, job: JobFields) -> Result<()> {
        let line = match self.format {
            Format::Csv => csv_line(&job)?,
            Format::Jsonl => json_line(job)?,
        };
        self.output.write_all(&line).map_err(write_failure)
    }
}

/// Every cell is quoted, so that import keeps its blanks and does not take `NULL` for nothing.
fn csv_line(job: &JobFields) -> Result<Vec<u8>> {
    let fields: Entries = serde_json::from_str(&serde_json::to_string(job)?)?;
    let cells = COLUMNS.map(|column| {
        let text = match fields.get(column) {
            Some(json) if column == "json" => Some(json.get().to_owned()),
            other => other.and_then(text_of),
        };
        formula::disarm(&text.unwrap_or_default()).into_owned()
    });
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(writer.into_inner()?)
}

/// A JSON payload that spans lines goes as text, which sends the same bytes.
fn json_line(mut job: JobFields) -> Result<Vec<u8>> {
    if let Some(json) = job.json.take_if(|json| json.get().contains(['\n', '\r'])) {
        job.body = Some(json.get().to_owned());
        job.headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
    }
    let mut line = serde_json::to_vec(&job)?;
    line.push(b'\n');
    Ok(line)
}
