//! A worker's operations on the store: claiming due jobs, and settling what came of them.

mod acks;
mod alerts;
mod claim;
mod flow_claim;
mod key_claim;
mod recovery;
mod report;
mod settle;

pub use self::acks::{Heard, Word};
pub use self::claim::{Claim, LaneClaim};
pub use self::flow_claim::Bookmarks;
pub use self::recovery::keep_recovering;
pub use self::report::{Audience, Report};
