//! Jobs: their [`rows`], the one way of writing them, and the queries that find them.

mod attempt_log;
mod direction;
mod due;
mod find;
mod kin;
mod lines;
mod out_of_line;
mod reach;
mod request;
pub(super) mod rows;
mod search;
pub(super) mod standing;
mod take;
mod writes;

pub use self::direction::Direction;
pub use self::lines::{Depth, Entry, Role};
pub use self::request::Request;
pub use self::search::Search;
pub use self::take::Stretch;
pub use self::writes::{Dequeued, Writes};
