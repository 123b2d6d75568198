//! Reads a PostgreSQL URL as libpq does, except that a server on another machine is verified by default.
//!
//! The driver's own parser takes all but the query, since the `url` crate refuses a list of hosts.

mod parameters;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::seq::SliceRandom;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode, SslNegotiation};

use self::parameters::Parameters;
use super::certificate::TlsOptions;
use super::error::describe;
use crate::store::error::{Result, StoreError};
use crate::tls::ServiceTls;

const DEFAULT_PORT: u16 = 5432;
/// Short enough to get on to a name's next address while the work still waits.
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Where and how to connect.
pub struct Target {
    /// Each host's name and settings, in order of preference.
    pub hosts: Vec<(String, Config)>,
    pub tls: TlsOptions,
    pub connect_timeout: Option<Duration>,
}

/// Files that the URL names replace those in `files`.
pub fn parse(url: &str, files: &ServiceTls) -> Result<Target> {
    let url = url.strip_prefix("jdbc:").unwrap_or(url);
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest =
        rest.ok_or_else(|| invalid("expected postgres://user:password@host:port/database"))?;
    // A password may hold a bare `?`.
    let host_start = rest.find(['@', '/']).filter(|&at| rest[at..].starts_with('@')).unwrap_or(0);
    let query_start = rest[host_start..].find('?').map_or(rest.len(), |at| host_start + at);
    let (base, query) = rest.split_at(query_start);

    let mut parameters = Parameters::new(files.clone());
    // To libpq a `+` is not a space.
    let query = query.trim_start_matches('?').replace('+', "%2B");
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        parameters.set(&name, &value).map_err(invalid)?;
    }
    let shared = driver_config(base, &parameters.for_driver)?;
    let mut hosts = hosts(&shared, &driver_config("", &parameters.places)?)?;
    let are_local = hosts.iter().all(|(_, config)| is_local(config));
    let default = if are_local { "prefer" } else { "verify-full" };
    let (mode, check) = parameters.ssl_mode(default).map_err(invalid)?;
    for (_, config) in &mut hosts {
        let is_socket = matches!(config.get_hosts(), [Host::Unix(_)]);
        config.ssl_mode(if is_socket { SslMode::Disable } else { mode });
    }
    if shared.get_load_balance_hosts() == LoadBalanceHosts::Random {
        hosts.shuffle(&mut rand::rng());
    }
    let tls = TlsOptions {
        files: parameters.files,
        check,
        is_checked_unasked: !are_local && parameters.ssl_mode.is_none(),
        sends_name: parameters.sends_name,
        is_direct: shared.get_ssl_negotiation() == SslNegotiation::Direct,
    };
    Ok(Target { hosts, tls, connect_timeout: shared.get_connect_timeout().copied() })
}

/// A loopback `hostaddr` beside another machine's name is a tunnel to that machine.
fn is_local(config: &Config) -> bool {
    let is_loopback = |address: &IpAddr| address.to_canonical().is_loopback();
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => {
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|it| is_loopback(&it))
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(is_loopback)
}

fn driver_config(base: &str, parameters: &[(String, String)]) -> Result<Config> {
    let pair = |(name, value): &(String, String)| {
        format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
    };
    let query = parameters.iter().map(pair).collect::<Vec<_>>().join("&");
    format!("postgres://{base}?{query}").parse().map_err(|error| invalid(describe(&error)))
}

/// The query's `host`, `hostaddr` and `port` replace those before it.
fn hosts(shared: &Config, query: &Config) -> Result<Vec<(String, Config)>> {
    let names = if query.get_hosts().is_empty() { shared } else { query }.get_hosts();
    let ports = if query.get_ports().is_empty() { shared } else { query }.get_ports();
    let addresses = query.get_hostaddrs();
    let count = names.len().max(addresses.len());
    if count == 0 {
        return Err(invalid("it names no host"));
    }
    if ![0, count].contains(&names.len())
        || ![0, count].contains(&addresses.len())
        || ![0, 1, count].contains(&ports.len())
    {
        return Err(invalid("its lists of `host`, `hostaddr` and `port` differ in length"));
    }
    let host = |place: usize| {
        let mut config = without_hosts(shared);
        let port = ports.get(place).or(ports.first()).copied().unwrap_or(DEFAULT_PORT);
        let name = match names.get(place) {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => addresses[place].to_string(),
        };
        if let Some(&address) = addresses.get(place) {
            config.hostaddr(address);
        }
        config.host(&name).port(port);
        (format!("{name}:{port}"), config)
    };
    Ok((0..count).map(host).collect())
}

/// The driver has no way to take a host out of a `Config`.
fn without_hosts(all: &Config) -> Config {
    let mut one = Config::new();
    one.application_name(all.get_application_name().unwrap_or_default())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .connect_timeout(all.get_connect_timeout().copied().unwrap_or(TCP_CONNECT_TIMEOUT))
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle());
    all.get_user().map(|user| one.user(user));
    all.get_password().map(|password| one.password(password));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_tcp_user_timeout().map(|&timeout| one.tcp_user_timeout(timeout));
    all.get_keepalives_interval().map(|interval| one.keepalives_interval(interval));
    all.get_keepalives_retries().map(|retries| one.keepalives_retries(retries));
    one
}

fn invalid(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unusable(format!("cannot use the database URL: {cause}"))
}
