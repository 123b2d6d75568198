//! Which jobs a list or a bulk call means.

use super::id::JobId;
use super::job::{DeadReason, State};
use super::time::Time;

/// Every part that is set must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    pub ids: Option<Vec<JobId>>,
    pub state: Option<State>,
    pub tag: Option<String>,
    pub key: Option<String>,
    /// As `url::Origin::ascii_serialization` writes it.
    pub origin: Option<String>,
    pub flow: Option<String>,
    pub flow_key: Option<String>,
    /// The name of a destination.
    pub to: Option<String>,
    pub parent: Option<JobId>,
    pub schedule: Option<String>,
    pub dead_reason: Option<DeadReason>,
    pub last_status: Option<u16>,
    pub last_error: Option<String>,
    /// Inclusive.
    pub run_at_from: Option<Time>,
    /// Exclusive.
    pub run_at_to: Option<Time>,
    /// Jobs come newest first, and this resumes below an id.
    pub cursor: Option<JobId>,
}

impl JobFilter {
    pub fn finds_every_job(&self) -> bool {
        *self == Self { cursor: self.cursor, ..Self::default() }
    }

    /// The filters that are set, in words.
    pub fn summary(&self) -> String {
        let quoted = |text: &Option<String>| text.as_ref().map(|text| format!("{text:?}"));
        let parts = [
            (
                "ids",
                self.ids.as_ref().map(|ids| match ids[..] {
                    [only] => only.to_string(),
                    _ => format!("({})", ids.len()),
                }),
            ),
            ("state", self.state.map(|state| state.as_str().to_owned())),
            ("tag", quoted(&self.tag)),
            ("key", quoted(&self.key)),
            ("origin", self.origin.clone()),
            ("flow", quoted(&self.flow)),
            ("flow_key", quoted(&self.flow_key)),
            ("to", quoted(&self.to)),
            ("parent", self.parent.map(|parent| parent.to_string())),
            ("schedule", quoted(&self.schedule)),
            ("dead_reason", self.dead_reason.map(|reason| reason.as_str().to_owned())),
            ("last_status", self.last_status.map(|status| status.to_string())),
            ("last_error", quoted(&self.last_error)),
            ("run_at_from", self.run_at_from.map(|time| time.to_string())),
            ("run_at_to", self.run_at_to.map(|time| time.to_string())),
        ];
        let set = parts.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)));
        if self.finds_every_job() { "all".to_owned() } else { Vec::from_iter(set).join(" ") }
    }
}

/// Part of a list, and where the next part starts.
#[derive(Clone, Debug)]
pub struct Page<T, Cursor> {
    pub items: Vec<T>,
    pub next_cursor: Option<Cursor>,
}

impl<T, Cursor> Page<T, Cursor> {
    /// Takes up to `limit + 1` items: the extra one only shows that there are more.
    pub fn new(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> Cursor) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next_cursor: items.last().filter(|_| more).map(cursor), items }
    }
}
