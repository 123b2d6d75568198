//! Reads the file into entries, and keeps what is wrong with it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use super::body::{Body, Remark, Variables};
use super::lines::line_of;
use super::yaml::{self, Node};
use crate::client::entries::Entries;
use crate::client::failure::Failure;
use crate::client::fields::{cannot_read, open};
use crate::client::printable::printable;
use crate::model::name::check_name;
use crate::model::setting::{SettingKind, SettingName};

const DEFAULT_SET: &str = "default";
const SECTIONS: &str = "`destinations`, `flows`, `schedules` or `alerts`";
/// The parser's own words seldom say what to write.
const SYNTAX: &str = "Indent with spaces, and put quotes around a value that starts with * or @, \
                      has \": \" in it, or has a variable inside braces, as in cron: \"*/5 * * * *\"";
const MAX_BYTES: usize = 32 * 1024 * 1024;
/// Finding a line takes a pass over the file.
const MAX_MISTAKES: usize = 100;
/// A shorter value would be found in all sorts of words.
const SHORTEST_SECRET: usize = 4;

#[derive(Default)]
pub struct File {
    name: String,
    text: String,
    /// The set to which its settings belong.
    pub set: String,
    pub entries: Vec<Entry>,
    variables: Variables,
    mistakes: BTreeSet<(usize, String)>,
}

pub struct Entry {
    pub setting: SettingName,
    /// The body of its `PUT`.
    pub fields: Entries,
    pub body: Body,
    node: Node,
}

impl Entry {
    /// A field as JSON, with the names of its variables in place of their values.
    pub fn written(&self, field: &str) -> Option<String> {
        let fields: Entries = serde_json::from_str(&Body::of(&self.node, None).json).ok()?;
        fields.get(field).map(|json| json.get().to_owned())
    }
}

impl File {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let mut text = String::new();
        let read = open(path).and_then(|source| {
            DecodeReaderBytes::new(source).take(MAX_BYTES as u64).read_to_string(&mut text)
        });
        if read.map_err(|error| cannot_read(path, &error))? == MAX_BYTES {
            return Err(Failure::input(format_args!("{name} is over {MAX_BYTES} bytes long")));
        }
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let document = yaml::parse(&text).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            Failure::input(format_args!("{name}:{line}: this is not valid YAML: {error}. {SYNTAX}"))
        })?;
        let Node::Map(sections) = document else {
            let advice = format!("give {SECTIONS}, or `{{}}` for none");
            return Err(Failure::input(format_args!("{name}:1: it has no settings: {advice}")));
        };
        let mut file = Self { name, text, set: DEFAULT_SET.to_owned(), ..Self::default() };
        sections.into_iter().for_each(|(key, content)| file.add_section(key, content));
        Ok(file)
    }

    /// Each as `file:line: what is wrong`, in the order of their lines.
    pub fn mistakes(&self) -> Vec<String> {
        self.mistakes
            .iter()
            .map(|(line, text)| format!("{}:{line}: {}", self.name, printable(text)))
            .collect()
    }

    pub fn blame(&mut self, setting: &SettingName, mistake: &Remark) {
        let mut path = vec![setting.kind.plural().to_owned()];
        path.extend((setting.kind != SettingKind::Alerts).then(|| setting.name.clone()));
        path.extend_from_slice(&mistake.field);
        self.note(&path, format_args!("{setting}: {mistake}"));
    }

    /// The text with the name of each variable in place of its value.
    pub fn hide(&self, text: &str) -> String {
        let mut secrets = Vec::from_iter(
            self.variables.iter().filter(|(_, value)| value.len() >= SHORTEST_SECRET),
        );
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        secrets.iter().fold(text.to_owned(), |text, (name, value)| {
            text.replace(value, &format!("${{{name}}}"))
        })
    }

    pub fn discreet(&self, mut failure: Failure) -> Failure {
        if let Failure::Refused(problem) = &mut failure {
            problem.detail = self.hide(&problem.detail);
        }
        failure
    }

    fn add_section(&mut self, key: String, content: Node) {
        let kind = SettingKind::ALL.into_iter().find(|kind| kind.plural() == key);
        let mistake = match (kind, content) {
            (Some(_), content) if content.is_null() => return,
            (Some(SettingKind::Alerts), node) => return self.add_entry(SettingName::ALERTS, node),
            (Some(kind), Node::Map(named)) => {
                for (name, node) in named {
                    self.add_entry(SettingName { kind, name }, node);
                }
                return;
            }
            (Some(_), _) => format!("`{key}` must map names to settings"),
            (None, node) if key == "set" => {
                let name = serde_json::from_str(&Body::of(&node, Some(&mut Variables::new())).json);
                if let Some(name) = name.ok().filter(|name: &String| check_name(name).is_ok()) {
                    self.set = name;
                    return;
                }
                "`set` must be a name of 1 to 128 bytes, or a variable that has one".to_owned()
            }
            // A place for anchors, as in Compose files.
            (None, _) if key.starts_with("x-") => return,
            (None, _) => format!("{key:?} is not known here: use `set`, {SECTIONS}"),
        };
        self.note(&[key], mistake);
    }

    fn add_entry(&mut self, setting: SettingName, node: Node) {
        let node = if node.is_null() { Node::Map(Vec::new()) } else { node };
        let mut body = Body::of(&node, Some(&mut self.variables));
        let fields = serde_json::from_str(&body.json).unwrap_or_else(|_| {
            let detail = "must be a map of fields".to_owned();
            body.mistakes.push(Remark { field: Vec::new(), detail });
            Entries::default()
        });
        body.mistakes.iter().for_each(|mistake| self.blame(&setting, mistake));
        self.entries.push(Entry { setting, fields, body, node });
    }

    fn note(&mut self, path: &[String], text: impl Display) {
        if self.mistakes.len() < MAX_MISTAKES {
            self.mistakes.insert((line_of(path, &self.text), self.hide(&text.to_string())));
        }
    }
}
