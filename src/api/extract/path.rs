//! The variable parts of a route's path.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;

use crate::api::problem::{Code, Problem};
use crate::model::id::{JobId, KeyId, MalformedId, TenantId};
use crate::model::invalid::At;
use crate::model::name::{Key, Name};
use axum::extract::rejection::PathRejection;

/// The segment, percent-decoded and checked.
pub struct Segment<T>(pub T);

impl<T: FromSegment, S: Send + Sync> FromRequestParts<S> for Segment<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(text) = Path::from_request_parts(parts, state).await.map_err(unreadable)?;
        T::from_segment(text).map(Self)
    }
}

pub struct Segments<A, B>(pub A, pub B);

impl<A: FromSegment, B: FromSegment, S: Send + Sync> FromRequestParts<S> for Segments<A, B> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path((first, second)) =
            Path::from_request_parts(parts, state).await.map_err(unreadable)?;
        Ok(Self(A::from_segment(first)?, B::from_segment(second)?))
    }
}

fn unreadable(_: PathRejection) -> Problem {
    Problem::new(Code::Unreadable, "the path must be percent-encoded UTF-8")
}

pub trait FromSegment: Sized {
    fn from_segment(text: String) -> Result<Self, Problem>;
}

impl FromSegment for String {
    fn from_segment(text: String) -> Result<Self, Problem> {
        Ok(text)
    }
}

impl FromSegment for Key {
    fn from_segment(text: String) -> Result<Self, Problem> {
        Ok(Self::try_from(text).at("/key")?)
    }
}

impl FromSegment for Name {
    fn from_segment(text: String) -> Result<Self, Problem> {
        Ok(Self::try_from(text).at("/name")?)
    }
}

impl FromSegment for JobId {
    fn from_segment(text: String) -> Result<Self, Problem> {
        text.parse().map_err(no_such_id)
    }
}

impl FromSegment for KeyId {
    fn from_segment(text: String) -> Result<Self, Problem> {
        text.parse().map_err(no_such_id)
    }
}

impl FromSegment for TenantId {
    fn from_segment(text: String) -> Result<Self, Problem> {
        text.parse().map_err(no_such_id)
    }
}

/// Ids are opaque, so to a caller a malformed one is just one that does not exist.
fn no_such_id(error: MalformedId) -> Problem {
    Problem::new(Code::NotFound, format_args!("there is no such id: {error}"))
}
