//! `duehook audit`.

use anyhow::Result;
use clap::Args;

use crate::client::api::Request;
use crate::client::session::{Extent, Session};

pub const ENTRY: [&str; 6] = ["at", "action", "target", "key_id", "address", "request_id"];

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    extent: Extent,
}

impl Audit {
    pub async fn run(self, session: &Session) -> Result<()> {
        session.list(Request::get(&[&"audit"]), &ENTRY, self.extent).await
    }
}
