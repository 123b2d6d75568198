//! Jobs: their [`rows`], the one way of writing them, and the queries that find them.

mod due;
mod find;
mod kin;
mod outlook;
mod request;
pub(super) mod rows;
mod search;
pub(super) mod shelves;
mod take;
mod writes;

pub use self::outlook::Outlook;
pub use self::request::Request;
pub use self::rows::Waiting;
pub use self::search::Search;
pub use self::take::LaneHead;
pub use self::writes::Writes;
