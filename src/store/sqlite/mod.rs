//! The SQLite driver: one writer thread, a few readers, and the disk's waits on threads of their own.

mod checkpoint;
mod failure;
mod log_sync;
mod session;
mod writer;

use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use self::failure::{closed, unusable};
use self::session::SqliteSession;
use self::writer::Writer;
use super::error::Result;
use super::sql::{Access, Driver, Work};

pub const DATABASE_FILE: &str = "duehook.db";
/// What the file's header holds as its `user_version` if it is a backup.
const BACKUP_MARK: i32 = 1;
const READ_ONLY: &str = "PRAGMA query_only = ON";
const CALLER_READERS: usize = 6;
const WORKER_READERS: usize = 2;

pub struct Sqlite {
    path: PathBuf,
    writer: Writer,
    idle_readers: Mutex<Vec<Arc<SqliteSession>>>,
    caller_reads: Semaphore,
    worker_reads: Semaphore,
    /// `None` for a visitor.
    folder_lock: Option<File>,
}

impl Sqlite {
    pub fn open(data_dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(data_dir).map_err(|error| unusable(data_dir, error))?;
        Self::start(data_dir, Some(lock_folder(data_dir)?))
    }

    /// Opens it whether or not a node has the folder. SQLite's own locks make the two take turns.
    pub fn visit(data_dir: &Path) -> Result<Self> {
        Self::start(data_dir, None)
    }

    fn start(data_dir: &Path, folder_lock: Option<File>) -> Result<Self> {
        let path = data_dir.join(DATABASE_FILE);
        private_file().open(&path).map_err(|error| unusable(&path, error))?;
        let writer = Writer::start(&path)?;
        sync(data_dir)?;
        Ok(Self {
            path,
            writer,
            idle_readers: Mutex::default(),
            caller_reads: Semaphore::new(CALLER_READERS),
            worker_reads: Semaphore::new(WORKER_READERS),
            folder_lock,
        })
    }

    async fn read(&self, turns: &Semaphore, work: Work) -> Result<()> {
        let _turn = turns.acquire().await.map_err(|_| closed())?;
        let idle = self.idle_readers.lock().pop();
        let reader = match idle {
            Some(reader) => reader,
            None => SqliteSession::open(&self.path, READ_ONLY)?,
        };
        let task = tokio::task::spawn_blocking(move || (reader.perform(work), reader));
        let (result, reader) = task.await.map_err(|_| closed())?;
        self.idle_readers.lock().push(reader);
        result
    }
}

#[async_trait]
impl Driver for Sqlite {
    async fn run(&self, access: Access, work: Work) -> Result<()> {
        self.writer.log.health()?;
        match access {
            Access::Read | Access::Search => {
                let result = self.read(&self.caller_reads, work).await;
                self.sync().await.and(result)
            }
            Access::WorkerRead => self.read(&self.worker_reads, work).await,
            _ => self.writer.write(access, work).await,
        }
    }

    async fn sync(&self) -> Result<()> {
        self.writer.log.catch_up().await
    }

    async fn close(&self) {
        self.caller_reads.close();
        self.worker_reads.close();
        self.idle_readers.lock().clear();
        self.writer.stop().await;
        let _ = self.folder_lock.as_ref().map(File::unlock);
    }
}

/// A connection that cannot write, beside a running server or not.
pub fn reader(data_dir: &Path) -> Result<Arc<SqliteSession>> {
    SqliteSession::open(&data_dir.join(DATABASE_FILE), READ_ONLY)
}

/// Writes a consistent copy of the database to a new file, beside a running server or not.
pub fn backup(data_dir: &Path, to: &Path) -> Result<()> {
    let from = data_dir.join(DATABASE_FILE);
    if to.exists() {
        return Err(unusable(to, "it exists already: give the name of a new file"));
    }
    let source = Connection::open_with_flags(&from, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .map_err(|_| unusable(&from, "there is no database here: check --data-dir"))?;
    // Under another name until it is whole, so that a failed backup never passes for a good one.
    let partial = to.with_added_extension("partial");
    private_file().truncate(true).open(&partial).map_err(|error| unusable(to, error))?;
    let written = source.execute("VACUUM INTO ?1", [partial.to_string_lossy()]);
    if let Err(error) = written.and_then(|_| set_mark(&partial, BACKUP_MARK)) {
        let _ = std::fs::remove_file(&partial);
        return Err(unusable(to, error));
    }
    sync(&partial)?;
    std::fs::rename(&partial, to).map_err(|error| unusable(to, error))?;
    sync(to.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))
}

/// Whether the database was written by [`backup`]. If it cannot be read, opening it will say why.
pub fn is_backup(data_dir: &Path) -> bool {
    let file =
        Connection::open_with_flags(data_dir.join(DATABASE_FILE), OpenFlags::SQLITE_OPEN_READ_ONLY);
    let mark =
        file.and_then(|file| file.pragma_query_value(None, "user_version", |row| row.get(0)));
    mark.is_ok_and(|mark: i32| mark == BACKUP_MARK)
}

/// Makes a backup an ordinary database again.
pub fn unmark_backup(data_dir: &Path) -> Result<()> {
    let path = data_dir.join(DATABASE_FILE);
    set_mark(&path, 0).map_err(|error| unusable(&path, error))
}

fn set_mark(file: &Path, mark: i32) -> rusqlite::Result<()> {
    Connection::open(file)?.pragma_update(None, "user_version", mark)
}

fn lock_folder(data_dir: &Path) -> Result<File> {
    let lock = private_file().open(data_dir.join("duehook.lock"));
    let lock = lock.map_err(|error| unusable(data_dir, error))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(unusable(
            data_dir,
            "it is in use by another duehook process: stop that one, or choose another --data-dir",
        )),
        Err(TryLockError::Error(error)) => Err(unusable(data_dir, error)),
    }
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(|error| unusable(path, error))
}
