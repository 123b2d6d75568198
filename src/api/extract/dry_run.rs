//! The query of a `PUT` that can be tried without effect.

use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PutQuery {
    /// Stores nothing. The answer shows what would be stored, or is 204 if that is what is there.
    /// The flows and destinations that the body names need not exist yet.
    #[param(value_type = Option<bool>, nullable = false)]
    dry_run: Option<Switch>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Switch {
    // Python prints its own in capitals.
    #[serde(alias = "True")]
    True,
    #[serde(alias = "False")]
    False,
}

impl PutQuery {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(Switch::True)
    }
}
