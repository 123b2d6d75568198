//! One server that the URL names, and a bare connection to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, CancelToken, Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::error;
use crate::store::error::{Result, StoreError};

pub struct Host {
    /// For messages, such as `db.example:5432`.
    pub name: String,
    config: Config,
    tls: MakeRustlsConnect,
    is_checked_unasked: bool,
    /// The server's processes that did not react to a cancel. The next connection empties it.
    orphans: Mutex<Vec<i32>>,
    is_full: AtomicBool,
}

/// What carries a [`Client`]'s messages. Dropping it closes the socket, even a frozen one.
pub struct Link {
    carrier: AbortOnDropHandle<()>,
    cancel: (CancelToken, MakeRustlsConnect),
    gave_up_on_standby: Arc<AtomicBool>,
    notified: Arc<Notify>,
}

impl Host {
    pub fn new(
        name: String,
        config: Config,
        tls: MakeRustlsConnect,
        is_checked_unasked: bool,
    ) -> Self {
        Self {
            name,
            config,
            tls,
            is_checked_unasked,
            orphans: Mutex::default(),
            is_full: AtomicBool::default(),
        }
    }

    /// Whether the latest dial met a limit on connections: the server's, a database's or a user's.
    pub fn is_full(&self) -> bool {
        self.is_full.load(SeqCst)
    }

    pub async fn dial(&self) -> Result<(Client, Link)> {
        let connected = self.config.connect(self.tls.clone()).await;
        let code = connected.as_ref().err().and_then(tokio_postgres::Error::code);
        self.is_full.store(code == Some(&SqlState::TOO_MANY_CONNECTIONS), SeqCst);
        let (client, mut socket) =
            connected.map_err(|refusal| error::not_connected(&refusal, self.is_checked_unasked))?;
        let gave_up_on_standby = Arc::new(AtomicBool::new(false));
        let notified = Arc::new(Notify::new());
        let (gave_up, notify) = (gave_up_on_standby.clone(), notified.clone());
        let carrier = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(_) = message {
                    notify.notify_one();
                }
                // A commit whose wait for a standby is cancelled succeeds, after this warning. It
                // has no code of its own, and its text may be translated.
                if let AsyncMessage::Notice(warning) = message
                    && warning.routine() == Some("SyncRepWaitForLSN")
                {
                    gave_up.store(true, SeqCst);
                }
            }
            notify.notify_one();
        });
        let cancel = (client.cancel_token(), self.tls.clone());
        Ok((
            client,
            Link { carrier: AbortOnDropHandle::new(carrier), cancel, gave_up_on_standby, notified },
        ))
    }

    pub fn note_orphan(&self, process: i32) {
        self.orphans.lock().push(process);
    }

    /// A wait for a standby has no timeout, and outlives its socket. A cancel may not reach it, as
    /// when a load balancer sends that elsewhere.
    pub async fn end_orphans(&self, client: &Client) -> Result<()> {
        const END: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE pid = ANY($1) AND usename = session_user AND wait_event = 'SyncRep'";
        let orphans = std::mem::take(&mut *self.orphans.lock());
        if !orphans.is_empty() {
            client.execute(END, &[&orphans]).await?;
        }
        Ok(())
    }
}

impl Link {
    pub fn is_closed(&self) -> bool {
        self.carrier.is_finished()
    }

    /// Waits for a `NOTIFY` since the last wait, or for the end of the connection.
    pub async fn notified(&self) {
        self.notified.notified().await;
    }

    pub fn close(&self) {
        self.carrier.abort();
    }

    /// Whether a commit has ever returned without its synchronous standby's word.
    pub fn gave_up_on_standby(&self) -> bool {
        self.gave_up_on_standby.load(SeqCst)
    }

    /// Asks the server to interrupt the running statement. Only the statement's end shows success.
    pub async fn cancel(&self) {
        let (token, tls) = &self.cancel;
        let _ = token.cancel_query(tls.clone()).await;
    }
}

/// The first value that `sql` selects. It prepares nothing, so it works behind any pooler.
pub async fn ask(client: &Client, sql: &str) -> Result<String> {
    let value = client.simple_query(sql).await?.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()??.to_owned()),
        _ => None,
    });
    value.ok_or_else(|| StoreError::Internal("a query gave no row".into()))
}
