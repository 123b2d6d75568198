//! The `version` of a write to a key.

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// A whole number that rises with each change on the caller's side, such as a row's version. The
/// write applies only if it is higher than every version that its key has had.
#[derive(Clone, Copy, ToSchema)]
#[schema(examples(7))]
pub struct Version(pub i64);

impl<'de> Deserialize<'de> for Version {
    /// A string will do, since a query has nothing else and JavaScript's numbers are too short.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let digits = <&RawValue>::deserialize(from)?.get().trim_matches('"');
        let number = digits.strip_suffix(".0").unwrap_or(digits).parse();
        number
            .map(Self)
            .map_err(|_| de::Error::custom("must be a whole number that fits in 64 bits"))
    }
}
