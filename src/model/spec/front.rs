//! The one place that lists the fronts, which are the protocols through which jobs come in.

use serde::{Deserialize, Serialize};

use crate::model::conduct::Conduct;
use crate::model::qstash::{Profile, SETTING_PREFIX};

/// What a job's front has stored with it, which only that front reads. The native API stores
/// nothing. Its JSON is part of the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Front(pub(in crate::model) Option<Box<Profile>>);

impl Front {
    /// Whether a front other than the native API has made a setting, by its name and its JSON's fields.
    pub fn has_made(name: &str, has_field: impl Fn(&str) -> bool) -> bool {
        name.starts_with(SETTING_PREFIX) || has_field("profile")
    }

    pub(in crate::model) fn conduct(&self) -> Conduct<'_> {
        self.0.as_deref().map_or(Conduct::NATIVE, Profile::conduct)
    }

    /// Tells it which destination the job goes to, and that one's URL as it was given.
    pub(in crate::model) fn address_to(&mut self, destination: &str, given_url: Option<&str>) {
        if let Some(profile) = &mut self.0 {
            profile.address_to_member(destination, given_url.unwrap_or_default());
        }
    }

    /// Tells it that the job's URL is no longer the one that it was given.
    pub(in crate::model) fn note_new_url(&mut self) {
        if let Some(profile) = &mut self.0 {
            profile.given_url.clear();
        }
    }
}
