//! One store and its settings, on which any number of nodes can be started.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;
use url::Url;

use super::{Node, Relay, Services, clean_up, services};

pub const ADMIN_TOKEN: &str = "admin-token-for-the-integration-tests";
pub const PUBLIC_URL: &str = "https://duehook.invalid";
const MASTER_KEY: &str = "bWFzdGVyLWtleS1mb3ItaW50ZWdyYXRpb24tdGVzdHM=";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// SQLite and the broker in the process.
    Embedded,
    /// PostgreSQL, RabbitMQ and Redis.
    Cluster,
}

/// Clones share the store, so `installation.with(..).start()` gives one node a setting of its own.
/// Folder, database and queues go when the last clone and the last node have gone.
#[derive(Clone)]
pub struct Installation {
    variables: BTreeMap<String, String>,
    wrapper: Vec<String>,
    home: Arc<Home>,
}

impl Installation {
    pub async fn new(mode: Mode) -> Self {
        match mode {
            Mode::Embedded => Self::on(Services::default()).await,
            Mode::Cluster => Self::on(Services::from_env()).await,
        }
    }

    /// Takes a database and an AMQP prefix of its own on `services`, which must outlive it.
    pub async fn on(services: Services) -> Self {
        let name = format!("duehook_test_{:016x}", rand::random::<u64>());
        let folder = tempfile::Builder::new().prefix(&name).tempdir().unwrap();
        let database = match &services.database {
            Some(server) => Some(services::create_database(server, &name).await),
            None => None,
        };
        let data_dir = folder.path().join("data").display().to_string();
        let variables = [
            ("DUEHOOK_LISTEN", Some("127.0.0.1:0")),
            ("DUEHOOK_ALLOW_NETS", Some("127.0.0.1/32,::1/128")),
            ("DUEHOOK_ADMIN_TOKEN", Some(ADMIN_TOKEN)),
            ("DUEHOOK_MASTER_KEY", Some(MASTER_KEY)),
            ("DUEHOOK_PUBLIC_URL", Some(PUBLIC_URL)),
            ("DUEHOOK_DATA_DIR", database.is_none().then_some(&*data_dir)),
            ("DUEHOOK_DATABASE_URL", database.as_deref()),
            ("DUEHOOK_AMQP_URL", services.amqp.as_deref()),
            ("DUEHOOK_AMQP_PREFIX", services.amqp.as_ref().map(|_| &*name)),
            ("DUEHOOK_REDIS_URL", services.redis.as_deref()),
        ];
        let variables = variables
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
            .collect();
        Self { variables, wrapper: Vec::new(), home: Arc::new(Home { name, folder, services }) }
    }

    #[must_use]
    pub fn with(&self, variable: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        let mut changed = self.clone();
        changed.variables.insert(variable.to_owned(), value.as_ref().display().to_string());
        changed
    }

    #[must_use]
    pub fn without(&self, variable: &str) -> Self {
        let mut changed = self.clone();
        changed.variables.remove(variable);
        changed
    }

    /// Runs the executable by way of another command, which must `exec` it.
    #[must_use]
    pub fn under(&self, wrapper: &[&str]) -> Self {
        Self { wrapper: wrapper.iter().map(ToString::to_string).collect(), ..self.clone() }
    }

    /// Puts a relay in front of the service whose URL is in `variable`.
    pub async fn relayed(&self, variable: &str) -> (Self, Relay) {
        let mut url = Url::parse(self.variable(variable)).unwrap();
        let service = url.socket_addrs(|| None).expect("the service's URL names its port");
        let relay = Relay::to(service[0]).await;
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(relay.address().port())).unwrap();
        (self.with(variable, url.as_str()), relay)
    }

    /// Runs `duehook serve`, and waits until it listens.
    pub async fn start(&self) -> Node {
        let mut node = self.spawn(&["serve"]);
        node.listening().await;
        node
    }

    /// Runs any command with these settings, and does not wait for it.
    pub fn spawn(&self, arguments: &[&str]) -> Node {
        Node::spawn(self.clone(), arguments)
    }

    /// The executable with these settings and no others, in the installation's folder.
    pub fn command(&self) -> Command {
        let chosen = std::env::var("DUEHOOK_TEST_BINARY");
        let executable = chosen.as_deref().unwrap_or(env!("CARGO_BIN_EXE_duehook"));
        let mut words = self.wrapper.iter().map(String::as_str).chain([executable]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        command.env_clear().envs(&self.variables).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    pub fn variable(&self, name: &str) -> &str {
        &self.variables[name]
    }

    /// A path in the installation's temporary folder. The data folder is `data`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.folder.path().join(name)
    }

    /// Writes a file into the temporary folder.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// A connection to the installation's PostgreSQL database, past any relay.
    pub async fn postgres(&self) -> tokio_postgres::Client {
        let mut url = Url::parse(self.home.services.database.as_ref().unwrap()).unwrap();
        url.set_path(&self.home.name);
        let client = services::postgres(url.as_str()).await;
        client.batch_execute("SET search_path = duehook, public").await.unwrap();
        client
    }

    /// Whether any value in any table of the store holds `text` in the clear.
    pub async fn stores(&self, text: &str) -> bool {
        if self.home.services.database.is_none() {
            return sqlite_holds(&self.path("data/duehook.db"), text);
        }
        let postgres = self.postgres().await;
        let hex = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema";
        for table in postgres.query(tables, &[]).await.unwrap() {
            let table: &str = table.get(0);
            let rows = format!(
                "SELECT FROM {table} AS t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0"
            );
            if !postgres.query(&rows, &[&text, &hex]).await.unwrap().is_empty() {
                return true;
            }
        }
        false
    }

    /// A connection to RabbitMQ, past any relay.
    pub async fn amqp(&self) -> lapin::Connection {
        services::amqp(self.home.services.amqp.as_ref().unwrap()).await
    }

    /// Deletes the installation's queues and exchanges.
    pub async fn wipe_broker(&self) {
        services::delete_topology(self.home.services.amqp.as_ref().unwrap(), &self.home.name).await;
    }
}

struct Home {
    /// Of the database, and the prefix of the queues.
    name: String,
    folder: TempDir,
    services: Services,
}

impl Drop for Home {
    fn drop(&mut self) {
        clean_up(async {
            if let Some(server) = &self.services.database {
                services::drop_database(server, &self.name).await;
            }
            if let Some(broker) = &self.services.amqp {
                services::delete_topology(broker, &self.name).await;
            }
        });
    }
}

fn sqlite_holds(file: &std::path::Path, text: &str) -> bool {
    let store = rusqlite::Connection::open(file).unwrap();
    let columns = "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c";
    let mut columns = store.prepare(columns).unwrap();
    let columns = columns.query_map([], |row| <(String, String)>::try_from(row)).unwrap();
    columns.map(Result::unwrap).any(|(table, column)| {
        let rows = format!(r#"SELECT 1 FROM {table} WHERE instr(CAST("{column}" AS BLOB), ?)"#);
        store.prepare(&rows).unwrap().exists([text.as_bytes()]).unwrap()
    })
}
