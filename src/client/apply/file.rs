//! Reads the file, fills in its variables, and finds the line of whatever is wrong with it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use yaml_serde::{Mapping, Value};

use super::{Kind, Setting};
use crate::client::failure::Failure;
use crate::client::fields::{cannot_read, open};
use crate::client::printable::printable;

const MAX_BYTES: usize = 32 * 1024 * 1024;
/// Finding a line takes a pass over the file.
const MAX_MISTAKES: usize = 100;
/// A shorter value would be found in all sorts of words.
const SHORTEST_SECRET: usize = 4;

pub struct File {
    name: String,
    text: String,
    pub entries: Vec<Entry>,
    /// The name and the value of each variable that it uses.
    variables: BTreeSet<(String, String)>,
    mistakes: BTreeSet<(usize, String)>,
}

pub struct Entry {
    pub setting: Setting,
    pub body: Value,
    /// The fields that hold a variable, with dots between their parts.
    pub secret_fields: Vec<String>,
    /// It has a variable that is not set.
    pub is_incomplete: bool,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let (name, mut text) = (path.display().to_string(), String::new());
        let read = open(path).and_then(|source| {
            DecodeReaderBytes::new(source).take(MAX_BYTES as u64).read_to_string(&mut text)
        });
        if read.map_err(|error| cannot_read(path, &error))? == MAX_BYTES {
            return Err(Failure::input(format_args!("{name} is over {MAX_BYTES} bytes long")));
        }
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let not_yaml = |error: yaml_serde::Error| {
            let line = error.location().map_or(1, |at| at.line());
            Failure::input(format_args!("{name}:{line}: this is not valid YAML: {error}"))
        };
        let mut document: Value = yaml_serde::from_str(&text).map_err(not_yaml)?;
        document.apply_merge().map_err(not_yaml)?;
        let Value::Mapping(sections) = document else {
            let advice = "give `destinations`, `flows`, `schedules` or `alerts`, or `{}` for none";
            return Err(Failure::input(format_args!("{name}:1: it has no settings: {advice}")));
        };
        let (entries, variables, mistakes) = Default::default();
        let mut file = Self { name, text, entries, variables, mistakes };
        sections.into_iter().for_each(|(key, content)| file.add_section(&key_text(&key), content));
        Ok(file)
    }

    /// Each as `file:line: what is wrong`, in the order of their lines.
    pub fn mistakes(&self) -> Vec<String> {
        self.mistakes
            .iter()
            .map(|(line, text)| format!("{}:{line}: {}", self.name, printable(text)))
            .collect()
    }

    /// `field` leads from the setting to what is wrong.
    pub fn blame(&mut self, setting: &Setting, field: &[String], detail: impl Display) {
        let mut path = vec![setting.kind.section().to_owned()];
        path.extend((setting.kind != Kind::Alerts).then(|| setting.name.clone()));
        let label = if field.is_empty() { String::new() } else { format!("{}: ", field.join(".")) };
        self.note(&[&path, field].concat(), format_args!("{setting}: {label}{detail}"));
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

    fn add_section(&mut self, key: &str, content: Value) {
        let path = [key.to_owned()];
        match (Kind::ALL.into_iter().find(|kind| kind.section() == key), content) {
            (Some(_), Value::Null) => {}
            (Some(kind @ Kind::Alerts), body) => self.add_entry(Setting { kind, name: String::new() }, body),
            (Some(kind), Value::Mapping(named)) => {
                named.into_iter().for_each(|(name, body)| self.add_entry(Setting { kind, name: key_text(&name) }, body));
            }
            (Some(_), _) => self.note(&path, format_args!("`{key}` must map names to settings")),
            // A place for anchors, as in Compose files.
            (None, _) if key.starts_with("x-") => {}
            (None, _) => self.note(&path, format_args!("{key:?} is not known here: use `destinations`, `flows`, `schedules` and `alerts`")),
        }
    }

    fn add_entry(&mut self, setting: Setting, body: Value) {
        let mut body = if body.is_null() { Value::Mapping(Mapping::new()) } else { body };
        let mut entry =
            Entry { setting, body: Value::Null, secret_fields: Vec::new(), is_incomplete: false };
        self.fill_in(&mut body, &mut Vec::new(), &mut entry);
        self.entries.push(Entry { body, ..entry });
    }

    /// Variables are filled in after parsing, so that a value can hold any character.
    fn fill_in(&mut self, value: &mut Value, field: &mut Vec<String>, entry: &mut Entry) {
        let parts: Vec<(String, &mut Value)> = match value {
            Value::Mapping(map) => {
                map.iter_mut().map(|(key, value)| (key_text(key), value)).collect()
            }
            Value::Sequence(list) => list
                .iter_mut()
                .enumerate()
                .map(|(place, value)| (place.to_string(), value))
                .collect(),
            Value::String(text) if text.contains("${") => {
                entry.secret_fields.push(field.join(".").to_lowercase());
                match self.expand(text) {
                    Ok(expanded) => *text = expanded,
                    Err(detail) => {
                        entry.is_incomplete = true;
                        self.blame(&entry.setting, field, detail);
                    }
                }
                return;
            }
            _ => return,
        };
        for (name, value) in parts {
            field.push(name);
            self.fill_in(value, field, entry);
            field.pop();
        }
    }

    /// `$${` stands for `${` itself.
    fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                text = after;
                continue;
            }
            let is_name = |name: &str| {
                !name.is_empty()
                    && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            let (name, rest) = after
                .split_once('}')
                .filter(|(name, _)| is_name(name))
                .ok_or("write a variable as ${NAME}, or $${ for those characters")?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value =
                value.ok_or_else(|| format!("the variable {name} is not set, or is empty"))?;
            expanded.extend([before, &value]);
            self.variables.insert((name.to_owned(), value));
            text = rest;
        }
        Ok(expanded + text)
    }

    fn note(&mut self, path: &[String], text: impl Display) {
        if self.mistakes.len() < MAX_MISTAKES {
            // A field that is missing, or that a merge has brought, is blamed on what holds it.
            let line = (1..=path.len()).rev().find_map(|length| {
                let error = Seek(&path[..length])
                    .deserialize(yaml_serde::Deserializer::from_str(&self.text))
                    .err()?;
                error.location().filter(|_| error.to_string().contains(FOUND)).map(|at| at.line())
            });
            self.mistakes.insert((line.unwrap_or(1), self.hide(&text.to_string())));
        }
    }
}

fn key_text(key: &Value) -> String {
    key.as_str().map_or_else(
        || yaml_serde::to_string(key).unwrap_or_default().trim_end().to_owned(),
        str::to_owned,
    )
}

/// Walks to a key or an item, and fails there: the parser gives a position only with an error.
struct Seek<'a>(&'a [String]);

const FOUND: &str = "what was sought is here";

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { FOUND } else { "a map or a list" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (first, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(FOUND))?;
        while let Some(is_match) =
            map.next_key_seed(SeekKey { name: first, is_last: rest.is_empty() })?
        {
            if is_match {
                map.next_value_seed(Seek(rest))?
            } else {
                map.next_value::<IgnoredAny>().map(drop)?
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (first, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(FOUND))?;
        for _ in 0..first.parse().unwrap_or(0_usize) {
            list.next_element::<IgnoredAny>()?;
        }
        list.next_element_seed(Seek(rest)).map(drop)
    }
}

struct SeekKey<'a> {
    name: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for SeekKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<bool, D::Error> {
        from.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.name && self.is_last { Err(E::custom(FOUND)) } else { Ok(key == self.name) }
    }
}
