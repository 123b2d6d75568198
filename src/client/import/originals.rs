//! Finds the rows of an export whose jobs are still in the tenant. A job that has no key is exported
//! with its id as one, so `if_new` would not find it.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use serde::Deserialize;

use super::batch::Batch;
use crate::client::api::{Api, MAX_PAGE, Page, Request};
use crate::model::id::JobId;

#[derive(Deserialize)]
struct Listed {
    id: JobId,
    key: Option<String>,
}

/// An export and a list both go by falling ids, so a batch takes about one page.
pub async fn take_out(api: &Api, batch: &mut Batch) -> Result<()> {
    let mut sought = BTreeSet::from_iter(batch.items.iter().filter_map(|item| item.exported_id));
    let mut found = HashSet::new();
    while let Some(newest) = sought.pop_last() {
        let cursor = JobId(newest.0.saturating_add(1)).to_string();
        let request = Request::get(&[&"jobs"]).page(Some(&cursor), MAX_PAGE)?;
        let page: Page<Listed> = api.send_patiently(&request).await?.json()?;
        let keyless = page.items.iter().filter(|job| job.key.is_none()).map(|job| job.id);
        found.extend(keyless.filter(|id| *id == newest || sought.contains(id)));
        let Some(reached) = page.next_cursor else { break };
        let reached: JobId = reached.parse()?;
        sought.retain(|id| *id < reached);
    }
    let rows = batch.items.len();
    batch.items.retain(|item| !item.exported_id.is_some_and(|id| found.contains(&id)));
    batch.originals = (rows - batch.items.len()) as u64;
    Ok(())
}
