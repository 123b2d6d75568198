//! What a job sends as its body.

use bytes::Bytes;
use serde_json::value::RawValue;

use super::invalid::{Invalid, InvalidKind};
use super::spec::BodyKind;

pub const MAX_PAYLOAD_BYTES: usize = 1024 * 1024;

/// Leaves room for what wraps a payload when it reads back: many parsers stop at 128.
const MAX_JSON_DEPTH: usize = 100;

#[derive(Default)]
pub enum Payload {
    #[default]
    None,
    Json(Box<RawValue>),
    Text(String),
    Binary(Vec<u8>),
}

impl Payload {
    pub(super) fn into_bytes(self) -> Result<(BodyKind, Bytes), Invalid> {
        let (kind, pointer, bytes) = match self {
            Self::None => return Ok((BodyKind::None, Bytes::new())),
            Self::Json(json) => (BodyKind::Json, "/json", shallow(json)?.into_bytes()),
            Self::Text(text) => (BodyKind::Text, "/body", text.into_bytes()),
            Self::Binary(bytes) => (BodyKind::Binary, "/body_base64", bytes),
        };
        if bytes.len() > MAX_PAYLOAD_BYTES {
            let detail = format!(
                "holds {} bytes, and a payload may have {MAX_PAYLOAD_BYTES}: send a link to the data",
                bytes.len()
            );
            return Err(Invalid::new(pointer, detail).of_kind(InvalidKind::TooLarge));
        }
        Ok((kind, bytes.into()))
    }
}

fn shallow(json: Box<RawValue>) -> Result<String, Invalid> {
    // Counting has no branches, and spares most payloads the walk.
    let openings = json.get().bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
    if openings > MAX_JSON_DEPTH && depth(json.get()) > MAX_JSON_DEPTH {
        let detail = format!("may nest {MAX_JSON_DEPTH} levels deep: send deeper JSON as `body`");
        return Err(Invalid::new("/json", detail));
    }
    Ok(Box::<str>::from(json).into())
}

/// How deep valid JSON nests. serde_json sets no limit on a raw value.
fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', _) => drop(bytes.next()),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_inside_strings_do_not_nest() {
        assert_eq!(["1", "[[],{}]", r#"["[[\"[[", "\\", [1]]"#].map(depth), [0, 2, 2]);
    }
}
