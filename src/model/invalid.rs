//! Why a field that a caller gave is refused.

use std::fmt::{self, Display};

use serde::Serialize;
use utoipa::ToSchema;

/// A message may quote the caller's input, which can be megabytes long.
const MAX_DETAIL_BYTES: usize = 500;

/// A field that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = FieldError)]
pub struct Invalid {
    /// A JSON Pointer into the body, or else `/` and the name of a parameter.
    #[schema(examples("/jobs/3/url"))]
    pub pointer: String,
    pub detail: String,
    #[serde(skip)]
    pub kind: InvalidKind,
}

/// The refusals that a caller's program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidKind {
    Value,
    TooLarge,
    AddressBlocked,
}

impl Invalid {
    pub fn new(pointer: impl Display, detail: impl Display) -> Self {
        Self { pointer: shortened(pointer), detail: shortened(detail), kind: InvalidKind::Value }
    }

    pub fn of_kind(self, kind: InvalidKind) -> Self {
        Self { kind, ..self }
    }

    /// The same error, seen from the document that holds this one at `parent`.
    pub fn under(self, parent: &str) -> Self {
        Self { pointer: format!("{parent}{}", self.pointer), ..self }
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.strip_prefix('/') {
            Some(field) => write!(f, "{field}: {}", self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

impl std::error::Error for Invalid {}

/// Blames a field for an error.
pub trait At<T> {
    fn at(self, pointer: &str) -> Result<T, Invalid>;
}

impl<T, E: Display> At<T> for Result<T, E> {
    fn at(self, pointer: &str) -> Result<T, Invalid> {
        self.map_err(|error| Invalid::new(pointer, error))
    }
}

pub fn shortened(text: impl Display) -> String {
    let mut text = text.to_string();
    if text.len() > MAX_DETAIL_BYTES {
        text.truncate(text.floor_char_boundary(MAX_DETAIL_BYTES));
        text.push('…');
    }
    text
}
