//! `duehook backup` and `duehook copy`, which work on an embedded installation's files.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::say;
use crate::node::data_dir::MASTER_KEY_FILE;
use crate::node::settings::StorageSettings;
use crate::store::{self, Store};

#[derive(Args)]
pub struct Backup {
    /// The file to write, which must not exist
    file: PathBuf,
    #[command(flatten)]
    storage: StorageSettings,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        ensure!(
            self.storage.database_url.is_none(),
            "`duehook backup` copies the embedded store, but DUEHOOK_DATABASE_URL is set: back \
             PostgreSQL up with its own tools, such as pg_dump"
        );
        store::backup(&self.storage.data_dir.path, &self.file)?;
        say(format_args!(
            "Wrote {}. It opens only with the master key, so keep {} safe too.",
            self.file.display(),
            master_key_place(&self.storage),
        ));
        Ok(())
    }
}

#[derive(Args)]
pub struct CopyTo {
    /// The database to fill, such as postgres://user:password@host/duehook
    #[arg(long, env = "DUEHOOK_COPY_TO", value_name = "URL", hide_env_values = true)]
    to: String,
    #[command(flatten)]
    storage: StorageSettings,
}

impl CopyTo {
    pub async fn run(self) -> Result<()> {
        // The source is the data folder, even where the cluster's variables are set already.
        let storage = StorageSettings { database_url: None, ..self.storage };
        let folder = &storage.data_dir.path;
        ensure!(
            storage.data_dir.has_database(),
            "there is no database in {}: check --data-dir",
            folder.display()
        );
        // A cluster would send what the folder holds back.
        if let Some(notice) = storage.data_dir.restore_notice() {
            bail!(notice);
        }
        let key = storage.sealing()?;
        let source = Store::sqlite(folder, key.clone()).await?;
        let target = Store::postgres(&storage.postgres(&self.to), key).await;
        let target = target.context("cannot open the database in --to")?;
        let copied = source.copy_into(&target).await;
        // While the source is open, no node can start on it.
        let marked = copied.is_ok().then(|| storage.data_dir.mark_copied());
        tokio::join!(source.close(), target.close());
        marked.transpose().context("the store was copied, so do not serve its folder again")?;
        let previous = match storage.master_key_previous {
            Some(_) => ", and with DUEHOOK_MASTER_KEY_PREVIOUS until `duehook reseal` has ended",
            None => "",
        };
        say(format_args!(
            "Copied {} jobs, with their tenants, keys, secrets and history.\n\
             Start the nodes with DUEHOOK_DATABASE_URL and the same master key ({}){previous}.\n\
             No node will serve {} again.",
            copied?,
            master_key_place(&storage),
            folder.display(),
        ));
        Ok(())
    }
}

fn master_key_place(storage: &StorageSettings) -> String {
    match storage.master_key {
        Some(_) => "DUEHOOK_MASTER_KEY".to_owned(),
        None => storage.data_dir.path.join(MASTER_KEY_FILE).display().to_string(),
    }
}
