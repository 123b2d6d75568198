//! The harness. Most tests need only a [`Scene`]; those that choose settings or break things build
//! an [`Installation`] and start its [`Node`]s themselves.

mod client;
mod clock;
mod disk;
mod fields;
mod installation;
mod node;
mod own_service;
mod receiver;
mod relay;
mod scene;
mod services;
mod tenant;
mod tls;

pub use client::{Call, Client, Response};
pub use clock::{PATIENCE, eventually, eventually_within, from_now, now, sleep_till, soon, within};
pub use fields::Fields;
pub use installation::{ADMIN_TOKEN, Installation, Mode, PUBLIC_URL};
pub use node::Node;
pub use own_service::OwnService;
pub use receiver::{Answer, Receiver, Request};
pub use relay::Relay;
pub use scene::Scene;
pub use serde_json::{Value, json};
pub use services::Services;
pub use tenant::Tenant;
pub use tls::{Authority, Identity};

/// Runs each `async fn name(mode: Mode)` as the tests `name::embedded` and `name::cluster`.
/// After `beside_postgres:`, the embedded ones need PostgreSQL too.
macro_rules! in_both_modes {
    ($($name:ident),+ $(,)?) => {
        $(in_both_modes!(@one $name);)+
    };
    (beside_postgres: $($name:ident),+ $(,)?) => {
        $(in_both_modes!(@one $name #[ignore = "needs PostgreSQL: run scripts/test"]);)+
    };
    (@one $name:ident $(#[$embedded:meta])?) => {
        mod $name {
            #[tokio::test]
            $(#[$embedded])?
            async fn embedded() {
                super::$name($crate::support::Mode::Embedded).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL, RabbitMQ and Redis: run scripts/test"]
            async fn cluster() {
                super::$name($crate::support::Mode::Cluster).await;
            }
        }
    };
}
pub(crate) use in_both_modes;

/// Runs asynchronous clean-up from a `Drop`, where the test's own runtime cannot be entered.
fn clean_up(work: impl Future<Output = ()> + Send) {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(soon("the clean-up to end", work));
    };
    let cleaned = std::thread::scope(|scope| scope.spawn(run).join());
    // A second panic would abort the run, and leave other tests' nodes behind.
    assert!(cleaned.is_ok() || std::thread::panicking(), "the clean-up failed");
}
