//! The request line of each call, in duehook's API or in Restate's.

use crate::clock::{SECOND, now_us};

pub enum Call {
    Create { due: i64 },
    Publish { url: String, due: i64 },
    Batch,
    Schedule { name: usize },
    Schedules,
    Destination { name: usize },
    Flow { name: usize },
    Put { key: usize },
    Cancel { key: usize },
}

impl Call {
    /// Those that are its own, each with its line's end.
    pub fn headers(&self) -> String {
        match self {
            Self::Publish { due, .. } => format!("upstash-not-before: {}\r\n", due / SECOND),
            _ => String::new(),
        }
    }

    pub fn in_duehook(self) -> String {
        match self {
            Self::Create { .. } => "POST /v1/jobs".to_owned(),
            Self::Publish { url, .. } => format!("POST /v2/publish/{url}"),
            Self::Batch => "POST /v1/jobs/batch".to_owned(),
            Self::Schedule { name } => format!("PUT /v1/schedules/{name}"),
            Self::Schedules => "POST /v1/schedules/batch".to_owned(),
            Self::Destination { name } => format!("PUT /v1/destinations/{name}"),
            Self::Flow { name } => format!("PUT /v1/flows/{name}"),
            Self::Put { key } => format!("PUT /v1/expiries/order-{key}"),
            Self::Cancel { key } => format!("DELETE /v1/expiries/order-{key}"),
        }
    }

    /// Restate has neither settings nor QStash's protocol, and answers those calls with a 404.
    pub fn in_restate(self) -> String {
        match self {
            Self::Create { due } => match u64::try_from(due - now_us()) {
                Ok(wait) => format!("POST /hooks/deliver/send?delay={}ms", wait.div_ceil(1000)),
                Err(_) => "POST /hooks/deliver/send".to_owned(),
            },
            Self::Batch => "POST /hooks/batch".to_owned(),
            Self::Put { key } => format!("POST /expiries/order-{key}/put"),
            Self::Cancel { key } => format!("POST /expiries/order-{key}/cancel"),
            other => other.in_duehook(),
        }
    }
}
