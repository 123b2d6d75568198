//! Says how a setting would change, field by field.

use std::collections::{BTreeMap, BTreeSet};

use yaml_serde::{Mapping, Value};

use crate::client::printable::shortened;

const VALUE_CHARACTERS: usize = 100;
/// A payload may hold anything, and a certificate is long.
const UNSHOWN: [&str; 5] = ["json", "body", "body_base64", "ca", "client_certificate"];

/// The values of `secret_fields` are not shown, old or new.
pub fn changes(old: &Mapping, new: &Mapping, secret_fields: &[String]) -> Vec<String> {
    let (old, new) = (flattened(old), flattened(new));
    let describe = |field: &String| {
        let is_within = |secret: &String| {
            secret == field || secret.strip_prefix(field).is_some_and(|rest| rest.starts_with('.'))
        };
        let is_hidden = secret_fields.iter().any(is_within) || UNSHOWN.contains(&field.as_str());
        let shown = |text: &String| {
            if is_hidden { "…".to_owned() } else { shortened(text, VALUE_CHARACTERS) }
        };
        match (old.get(field), new.get(field)) {
            (None, Some(new)) => Some(format!("+ {field}: {}", shown(new))),
            (Some(_), None) => Some(format!("- {field}")),
            (Some(old), Some(new)) if old != new => {
                Some(format!("~ {field}: {} -> {}", shown(old), shown(new)))
            }
            _ => None,
        }
    };
    let changes = Vec::from_iter(
        BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(describe),
    );
    if changes.is_empty() && !old.is_empty() { vec!["~ a secret".to_owned()] } else { changes }
}

fn flattened(body: &Mapping) -> BTreeMap<String, String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| serde_json::to_string(value).unwrap_or_default(), str::to_owned)
    };
    let mut fields = BTreeMap::new();
    for (name, value) in body.iter().map(|(name, value)| (text(name), value)) {
        match value.as_mapping().filter(|_| !UNSHOWN.contains(&name.as_str())) {
            Some(parts) => fields.extend(
                parts.iter().map(|(part, value)| (format!("{name}.{}", text(part)), text(value))),
            ),
            None => fields.extend([(name, text(value))]),
        }
    }
    fields
}
