//! The parameters of a PostgreSQL URL: libpq's, and those that other clients and hosts add.
//!
//! Each is honoured, or has no bearing on duehook, or is refused by name.

use tokio_postgres::config::SslMode;

use crate::store::postgres::certificate::Check;
use crate::tls::ServiceTls;

/// The driver reads these as libpq does.
const FOR_DRIVER: &[&str] = &[
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "sslnegotiation",
    "tcp_user_timeout",
    "user",
];

/// These tune another client's pool, caches or timeouts, or a feature that is not in use.
const WITHOUT_BEARING: &[&str] = &[
    // libpq
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
    // Prisma, Supabase and node-postgres
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    // JDBC
    "loginTimeout",
    "prepareThreshold",
    "reWriteBatchedInserts",
    "socketTimeout",
    "tcpKeepAlive",
    // Rails, Heroku and pgx
    "pool",
    "pool_max_conns",
    "pool_min_conns",
    "prepared_statements",
    "reconnect",
];

pub struct Parameters {
    /// In the driver's spelling. A later one replaces an earlier.
    pub for_driver: Vec<(String, String)>,
    /// `host`, `hostaddr` and `port`.
    pub places: Vec<(String, String)>,
    pub files: ServiceTls,
    pub sends_name: bool,
    pub ssl_mode: Option<String>,
}

impl Parameters {
    pub fn new(files: ServiceTls) -> Self {
        let defaults = [("application_name", "duehook"), ("keepalives_idle", "30")];
        let for_driver = defaults.map(|(name, value)| (name.into(), value.into())).into();
        Self { for_driver, places: Vec::new(), files, sends_name: true, ssl_mode: None }
    }

    /// A refusal never quotes the value, which may be a secret.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let mut pass_on =
            |name: &str, value: &str| self.for_driver.push((name.into(), value.into()));
        match (name, value) {
            _ if FOR_DRIVER.contains(&name) => pass_on(name, value),
            ("ApplicationName", _) => pass_on("application_name", value),
            ("connectTimeout", _) => pass_on("connect_timeout", value),
            ("keepalives_count", _) => pass_on("keepalives_retries", value),
            ("loadBalanceHosts", "true") => pass_on("load_balance_hosts", "random"),
            ("fallback_application_name", _) => self.for_driver[0].1 = value.into(),
            ("host" | "hostaddr" | "port", _) => {
                self.places.extend(value.split(',').map(|one| (name.into(), one.into())));
            }

            ("sslmode", _) => self.ssl_mode = Some(value.into()),
            ("ssl", "true" | "1") | ("sslrootcert", "system") | ("sslaccept", "strict") => {
                self.ssl_mode = Some("verify-full".into());
            }
            ("ssl", "false" | "0") => self.ssl_mode = Some("disable".into()),
            ("sslaccept", "accept_invalid_certs") => {
                self.ssl_mode.get_or_insert_with(|| "prefer".into());
            }
            ("sslrootcert", _) => self.files.ca_file = Some(value.into()),
            ("sslcert", _) => self.files.certificate = Some(value.into()),
            ("sslkey", _) => self.files.key = Some(value.into()),
            ("sslsni", "0" | "1") => self.sends_name = value == "1",

            // These ask for what duehook does anyway. Prisma puts `schema=public` in every URL.
            ("target_session_attrs", "any" | "read-write" | "primary")
            | ("targetServerType", "any" | "primary" | "master")
            | ("loadBalanceHosts", "false")
            | ("gssencmode" | "gssEncMode", "disable" | "allow" | "prefer")
            | ("ssl_min_protocol_version", "TLSv1" | "TLSv1.1" | "TLSv1.2")
            | ("ssl_max_protocol_version", "TLSv1.3")
            | ("sslcertmode", "allow")
            | ("schema" | "currentSchema", "public") => {}
            ("client_encoding" | "encoding", _) if means_utf8(value) => {}
            _ if WITHOUT_BEARING.contains(&name) => {}

            _ => return Err(refusal(name)),
        }
        Ok(())
    }

    pub fn ssl_mode(&self, default: &str) -> Result<(SslMode, Check), &'static str> {
        Ok(match self.ssl_mode.as_deref().unwrap_or(default) {
            "disable" => (SslMode::Disable, Check::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Check::Nothing),
            "require" if self.files.ca_file.is_none() => (SslMode::Require, Check::Nothing),
            "no-verify" => (SslMode::Require, Check::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Check::Issuer),
            "verify-full" => (SslMode::Require, Check::IssuerAndName),
            _ => return Err("sslmode is disable, prefer, require, verify-ca or verify-full"),
        })
    }
}

fn means_utf8(encoding: &str) -> bool {
    ["utf8", "utf-8", "unicode", "auto"].contains(&encoding.to_ascii_lowercase().as_str())
}

fn refusal(name: &str) -> String {
    let reason = match name {
        "target_session_attrs" | "targetServerType" => "duehook needs the primary",
        "schema" | "currentSchema" | "search_path" => "set DUEHOOK_DATABASE_SCHEMA instead",
        "client_encoding" | "encoding" => "duehook speaks only UTF8",
        "gssencmode" | "gssEncMode" => "duehook has no GSSAPI, so encrypt with sslmode",
        "sslpassword" => "decrypt the key first, with `openssl pkey`",
        "sslcrl" | "sslcrldir" => "duehook reads no revocation lists",
        "passfile" | "service" => "put the host, the user and the password in the URL",
        "ssl_min_protocol_version" | "ssl_max_protocol_version" => {
            "duehook offers TLS 1.2 and 1.3, so set the limit on the server"
        }
        _ if name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') => {
            "duehook does not know it, or not with this value"
        }
        // This may be the tail of a password.
        _ => return "its query is malformed: percent-encode the password".into(),
    };
    format!("`{name}` cannot be honoured: {reason}")
}
