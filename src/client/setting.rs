//! A flow, a destination, a schedule or the alerts, and how its answer becomes a body again.

use std::fmt::Display;

use anyhow::Result;
use serde_json::value::{RawValue, to_raw_value};

use super::api::Request;
use super::entries::Entries;
use crate::model::redact;
use crate::model::setting::{DERIVED_FIELDS, SettingKind, SettingName};

/// A body has none of these either, although the audit trail shows them.
const ECHOED_FIELDS: [&str; 3] = ["name", "damaged", "google_id_token.client_email"];

pub fn request(method: fn(&[&dyn Display]) -> Request, setting: &SettingName) -> Request {
    match setting.kind {
        SettingKind::Alerts => method(&[&setting.kind.plural()]),
        kind => method(&[&kind.plural(), &setting.name]),
    }
}

/// An answer without what is read-only, unset or left to a destination, and with no secret.
pub fn as_body(answer: &Entries) -> Result<Entries> {
    let inherited: Vec<String> =
        serde_json::from_str(answer.get("inherited").map_or("[]", RawValue::get))?;
    let is_set = |path: &str, value: &RawValue| match value.get() {
        "null" | "{}" | "[]" => false,
        // A schedule's own `jwt: false` overrides its destination's.
        "false" if path != "jwt" || inherited.is_empty() => false,
        _ if DERIVED_FIELDS.contains(&path) || ECHOED_FIELDS.contains(&path) => false,
        _ => !inherited.iter().any(|field| field == path),
    };
    let mut body = Entries::default();
    for (name, value) in &answer.0 {
        let mut value = value.clone();
        if let Some(mut parts) = Entries::parts_of(name, &value) {
            parts.0.retain(|(part, value)| is_set(&format!("{name}.{part}"), value));
            value = to_raw_value(&parts)?;
        }
        if name == "json" || is_set(name, &value) {
            let value = if name == "signing_secret" { to_raw_value(redact::MARK)? } else { value };
            body.0.push((name.clone(), value));
        }
    }
    Ok(body)
}
