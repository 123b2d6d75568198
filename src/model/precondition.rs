//! What `If-Match` and `If-None-Match` ask of the thing that a write would change.

use super::refusal::Refusal;

/// Entity tags are kept without their quotes, and `*` matches any.
#[derive(Clone, Debug, Default)]
pub struct Precondition {
    pub one_of: Option<Vec<String>>,
    pub none_of: Vec<String>,
}

impl Precondition {
    /// For a write that must find just what was read: this revision, or else nothing.
    pub fn unchanged(revision: Option<i64>) -> Self {
        match revision {
            Some(revision) => Self { one_of: Some(vec![tag(revision)]), none_of: Vec::new() },
            None => Self { one_of: None, none_of: vec!["*".to_owned()] },
        }
    }

    pub fn is_given(&self) -> bool {
        self.one_of.is_some() || !self.none_of.is_empty()
    }

    /// `current` is `None` if there is no such thing.
    pub fn check(&self, current: Option<impl FnOnce() -> String>) -> Result<(), Refusal> {
        let current = current.filter(|_| self.is_given()).map(|tag| tag());
        let matches = |tags: &[String]| {
            current.as_ref().is_some_and(|own| tags.iter().any(|tag| tag == own || tag == "*"))
        };
        match &self.one_of {
            Some(_) if current.is_none() => Err(Refusal::PreconditionFailed("it is not there")),
            Some(tags) if !matches(tags) => {
                Err(Refusal::PreconditionFailed("its ETag is another one now"))
            }
            _ if matches(&self.none_of) => Err(Refusal::PreconditionFailed("it is there already")),
            _ => Ok(()),
        }
    }

    pub fn check_revision(&self, revision: Option<i64>) -> Result<(), Refusal> {
        self.check(revision.map(|revision| move || tag(revision)))
    }
}

/// The entity tag of a schedule, a flow or a destination.
pub fn tag(revision: i64) -> String {
    format!("{revision:x}")
}
