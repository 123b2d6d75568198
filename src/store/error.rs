//! Why an operation on the store failed.

use crate::model::refusal::Refusal;
use crate::secrets::SecretError;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Worth trying again. A write that fails so may still have been committed.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// This node cannot use the store until the operator changes something.
    #[error("{0}")]
    Unusable(String),
    #[error("the store failed: {0}")]
    Internal(String),
}

impl From<SecretError> for StoreError {
    fn from(error: SecretError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        // The full message could quote a credential.
        Self::Internal(format!("stored JSON is unreadable ({:?})", error.classify()))
    }
}

/// Turns "there is no such thing" into `None`.
pub fn if_any<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(StoreError::Refused(Refusal::NotFound(_))) => Ok(None),
        found => found.map(Some),
    }
}
