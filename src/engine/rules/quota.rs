//! How much a tenant may have.

use crate::model::refusal::Refusal;

/// Up to this quota a tenant's creates take turns, which makes it exact. Above it, the groups that
/// commit at the same moment may overshoot it.
const EXACT_UP_TO: u64 = 100_000;

pub const API_KEYS: Allotment = Allotment { what: "API keys", limit: 100 };
pub const DESTINATIONS: Allotment = Allotment { what: "destinations", limit: 10_000 };
pub const FLOWS: Allotment = Allotment { what: "flows", limit: 10_000 };
pub const SCHEDULES: Allotment = Allotment { what: "schedules", limit: 10_000 };

pub struct Allotment {
    what: &'static str,
    limit: u64,
}

impl Allotment {
    /// The count after one more, if there is room for it.
    pub fn one_more(&self, count: u64) -> Result<u64, Refusal> {
        let Self { what, limit } = *self;
        if count < limit { Ok(count + 1) } else { Err(Refusal::TooMany { what, limit }) }
    }
}

pub fn is_exact(max_pending_jobs: u64) -> bool {
    max_pending_jobs <= EXACT_UP_TO
}

/// The pending jobs after `added` more. A write that adds none, as a heartbeat, works at the quota.
pub fn add_jobs(pending: u64, added: u64, max_pending_jobs: u64) -> Result<u64, Refusal> {
    if added > 0 && pending + added > max_pending_jobs {
        return Err(Refusal::TooManyPendingJobs(max_pending_jobs));
    }
    Ok(pending + added)
}
