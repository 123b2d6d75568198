//! The folder of an embedded installation, and the secrets that are generated into it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use clap::Args;

use super::admin_token::{self, WeakToken};
use crate::secrets::{self, MasterKey, SecretError};
use crate::store::{self, DATABASE_FILE, StoreError};

pub const MASTER_KEY_FILE: &str = "master.key";
pub const ADMIN_TOKEN_FILE: &str = "admin.token";
pub const URL_FILE: &str = "api.url";
/// Keeps the API key of `duehook dev`, so that a curl line from an earlier run still works.
pub const DEV_KEY_FILE: &str = "dev.key";
/// It is there once a node other than `duehook dev` has used the folder.
const SERVED_FILE: &str = "served";
/// It is there once `duehook copy` has moved the store to PostgreSQL.
const COPIED_FILE: &str = "copied";
/// It is there from the first start on a backup until the operator deletes it.
const RESTORED_FILE: &str = "restored";

type Result<T> = std::result::Result<T, DataDirError>;

#[derive(Debug, thiserror::Error)]
pub enum DataDirError {
    #[error(
        "{0} holds a database but not its master key: restore {0}/{MASTER_KEY_FILE}, or set \
         DUEHOOK_MASTER_KEY"
    )]
    LostMasterKey(PathBuf),
    #[error(
        "{0} was copied to PostgreSQL, and both would deliver its jobs: set DUEHOOK_DATABASE_URL \
         or, if that copy is not in use, delete {0}/{COPIED_FILE}"
    )]
    Copied(PathBuf),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0} is damaged")]
    Damaged(PathBuf, #[source] SecretError),
    #[error("{0} is weak")]
    Weak(PathBuf, #[source] WeakToken),
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("cannot write {0} (see --data-dir): {1}")]
    Write(PathBuf, io::Error),
}

#[derive(Args)]
pub struct DataDir {
    /// Holds the SQLite database and generated secrets
    #[arg(long = "data-dir", env = "DUEHOOK_DATA_DIR", value_name = "FOLDER")]
    #[arg(default_value = "./duehook-data")]
    pub path: PathBuf,
}

impl DataDir {
    pub fn has_database(&self) -> bool {
        self.path.join(DATABASE_FILE).exists()
    }

    /// Generates one for a new store.
    pub fn master_key(&self) -> Result<MasterKey> {
        match self.kept_master_key()? {
            Some(key) => Ok(key),
            None => self.parse_key(&self.keep_secret(MASTER_KEY_FILE, secrets::new_master_key())?),
        }
    }

    /// `None` only if there is no database either: no new key would open one.
    pub fn kept_master_key(&self) -> Result<Option<MasterKey>> {
        match self.read_secret(MASTER_KEY_FILE)? {
            Some(key) => self.parse_key(&key).map(Some),
            None if self.has_database() => Err(DataDirError::LostMasterKey(self.path.clone())),
            None => Ok(None),
        }
    }

    /// Generates one if there is none.
    pub fn admin_token(&self) -> Result<String> {
        match self.kept_admin_token()? {
            Some(token) => Ok(token),
            None => self.keep_secret(ADMIN_TOKEN_FILE, secrets::new_token("dh_admin_")),
        }
    }

    pub fn kept_admin_token(&self) -> Result<Option<String>> {
        let token = self.read_secret(ADMIN_TOKEN_FILE)?.map(|token| admin_token::parse(&token));
        let file = self.path.join(ADMIN_TOKEN_FILE);
        token.transpose().map_err(|weak| DataDirError::Weak(file, weak))
    }

    /// `None` if the file is missing or empty.
    pub fn read_secret(&self, name: &str) -> Result<Option<String>> {
        let file = self.path.join(name);
        match fs::read_to_string(&file) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|secret| !secret.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(DataDirError::Read(file, error)),
        }
    }

    /// Writes the secret durably, for its owner's eyes only, unless the file has one already.
    /// Returns the one that the file holds.
    pub fn keep_secret(&self, name: &str, secret: String) -> Result<String> {
        let write = || {
            let mut file = self.open_private(name)?;
            // Of two processes that start at once, the second takes the first one's secret.
            file.lock()?;
            let kept = io::read_to_string(&file)?;
            if !kept.trim().is_empty() {
                return Ok(kept.trim().to_owned());
            }
            file.write_all(format!("{secret}\n").as_bytes())?;
            file.sync_all()?;
            sync_folder(&self.path)?;
            // The folder may be new too. Its parent need not be readable.
            let _ = sync_folder(&self.path.join(".."));
            io::Result::Ok(secret)
        };
        write().map_err(|error| DataDirError::Write(self.path.join(name), error))
    }

    pub fn replace_secret(&self, name: &str, secret: String) -> Result<String> {
        let file = self.path.join(name);
        match fs::remove_file(&file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(DataDirError::Write(file, error))
            }
            _ => self.keep_secret(name, secret),
        }
    }

    /// Lets the command line find an embedded node, on whichever port it listens.
    pub fn record_url(&self, listening: &str) -> Result<()> {
        let url = listening.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
        self.replace_secret(URL_FILE, url).map(drop)
    }

    /// Whether its jobs may be real ones. A restored backup has no mark, but no dev key either.
    pub fn has_been_served(&self) -> bool {
        let has = |name| self.path.join(name).exists();
        self.has_database() && (has(SERVED_FILE) || !has(DEV_KEY_FILE))
    }

    pub fn mark_served(&self) -> Result<()> {
        self.mark(SERVED_FILE, "`duehook dev` keeps out of this folder.")
    }

    pub fn mark_copied(&self) -> Result<()> {
        self.mark(COPIED_FILE, "This store was copied to PostgreSQL, so no node serves it.")
    }

    pub fn check_not_copied(&self) -> Result<()> {
        if self.path.join(COPIED_FILE).exists() {
            return Err(DataDirError::Copied(self.path.clone()));
        }
        Ok(())
    }

    /// Moves the mark of a backup out of the database, to a file that the operator can delete.
    pub fn note_restore(&self) -> Result<()> {
        if store::is_backup(&self.path) {
            self.mark(RESTORED_FILE, "This store is a backup, so no node sends its jobs.")?;
            store::unmark_backup(&self.path)?;
        }
        Ok(())
    }

    /// What the operator must hear, if the store is a backup whose jobs are held.
    pub fn restore_notice(&self) -> Option<String> {
        let (folder, file) = (self.path.display(), self.path.join(RESTORED_FILE));
        (file.is_file() || store::is_backup(&self.path)).then(|| {
            format!(
                "NO JOB IS SENT from {folder}, because it is a restored backup, which knows of no \
                 later cancel: while a node serves it, cancel what must not fire, then delete {} \
                 and restart the node",
                file.display()
            )
        })
    }

    fn mark(&self, name: &str, meaning: &str) -> Result<()> {
        self.keep_secret(name, meaning.to_owned()).map(drop)
    }

    fn parse_key(&self, key: &str) -> Result<MasterKey> {
        key.parse().map_err(|error| DataDirError::Damaged(self.path.join(MASTER_KEY_FILE), error))
    }

    fn open_private(&self, name: &str) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        File::options().read(true).append(true).create(true).mode(0o600).open(self.path.join(name))
    }
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
