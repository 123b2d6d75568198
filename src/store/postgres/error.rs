//! What goes wrong with PostgreSQL, as the store's errors.

use std::error::Error as _;

use tokio_postgres::error::SqlState;

use super::DEADLINE;
use crate::store::error::StoreError;

/// Connection, transaction state, deadlock, resources, lock, shutdown or timeout, and I/O.
const PASSING_CLASSES: [&str; 7] = ["08", "25", "40", "53", "55", "57", "58"];

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => read_only(),
            Some(state) if !PASSING_CLASSES.iter().any(|class| state.code().starts_with(class)) => {
                Self::Internal(describe(&error))
            }
            _ => Self::Unavailable(describe(&error)),
        }
    }
}

/// Leaves out the server's detail, which can quote a row.
pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    }
}

/// An operator whose URL says nothing of TLS must hear why it was demanded.
pub fn not_connected(error: &tokio_postgres::Error, is_checked_unasked: bool) -> StoreError {
    let mut cause = describe(error);
    // The driver tells its kinds of error apart only in their text.
    if is_checked_unasked && error.to_string().contains("TLS handshake") {
        cause += " (a server on another machine is verified unless the URL has an `sslmode`: name \
                  its root certificate with `sslrootcert=FILE`, or add `sslmode=require` for no \
                  check or `sslmode=disable` for no TLS)";
    }
    StoreError::Unavailable(cause)
}

pub fn read_only() -> StoreError {
    StoreError::Unavailable(
        "PostgreSQL is read-only: it is a standby, or default_transaction_read_only is on".into(),
    )
}

pub fn no_connection() -> StoreError {
    StoreError::Unavailable("PostgreSQL does not answer, or every connection to it is busy".into())
}

pub fn closed() -> StoreError {
    StoreError::Unavailable("the connections to PostgreSQL have been closed".into())
}

pub fn overdue() -> StoreError {
    StoreError::Unavailable(format!("PostgreSQL does not answer within {DEADLINE:?}"))
}

pub fn unconfirmed() -> StoreError {
    StoreError::Unavailable(
        "PostgreSQL did not confirm a commit: check its disk and its synchronous standby".into(),
    )
}
