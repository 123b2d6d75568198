use std::path::Path;

use super::*;
use crate::store::postgres::certificate::Check;

fn read(url: &str) -> Target {
    parse(url, &ServiceTls::default()).unwrap_or_else(|refusal| panic!("{url}: {refusal}"))
}

fn with_query(query: &str) -> Target {
    read(&format!("postgresql://u:p@db/x?{query}"))
}

#[test]
fn the_forms_of_hosted_databases_are_read_as_libpq_reads_them() {
    for (query, mode, check) in [
        ("sslmode=prefer", SslMode::Prefer, Check::Nothing),
        ("sslaccept=accept_invalid_certs", SslMode::Prefer, Check::Nothing),
        ("sslmode=disable&gssencmode=disable", SslMode::Disable, Check::Nothing),
        ("sslmode=require&channel_binding=require", SslMode::Require, Check::Nothing),
        ("sslmode=require&supa=base-pooler.x&pgbouncer=true", SslMode::Require, Check::Nothing),
        ("schema=public&connection_limit=5&pool_timeout=2", SslMode::Require, Check::IssuerAndName),
        ("sslmode=no-verify&client_encoding=UTF-8", SslMode::Require, Check::Nothing),
        ("sslmode=require&sslrootcert=%2Fca.pem", SslMode::Require, Check::Issuer),
        ("sslmode=verify-ca&target_session_attrs=primary", SslMode::Require, Check::Issuer),
        ("sslmode=verify-full&sslrootcert=system", SslMode::Require, Check::IssuerAndName),
        ("ssl=true&prepareThreshold=0", SslMode::Require, Check::IssuerAndName),
    ] {
        let target = with_query(query);
        assert_eq!((target.hosts[0].1.get_ssl_mode(), target.tls.check), (mode, check), "{query}");
    }
}

#[test]
fn with_no_sslmode_only_this_machine_goes_unverified() {
    for (place, mode, check) in [
        ("localhost/x", SslMode::Prefer, Check::Nothing),
        ("127.0.0.2,[::1]/x", SslMode::Prefer, Check::Nothing),
        ("/x?host=/run/postgresql", SslMode::Disable, Check::Nothing),
        ("db/x", SslMode::Require, Check::IssuerAndName),
        ("192.0.2.1/x?sslrootcert=ca.pem", SslMode::Require, Check::IssuerAndName),
        ("localhost,db/x", SslMode::Require, Check::IssuerAndName),
        ("localhost/x?hostaddr=192.0.2.1", SslMode::Require, Check::IssuerAndName),
    ] {
        let target = read(&format!("postgres://u@{place}"));
        assert_eq!((target.hosts[0].1.get_ssl_mode(), target.tls.check), (mode, check), "{place}");
    }
}

#[test]
fn each_host_gets_its_own_port_and_address() {
    for (url, expected) in [
        ("postgres://u@a,b:6432,[::1]:7/x", "a:5432 b:6432 ::1:7"),
        ("postgres:///x?host=a,b&port=1,2", "a:1 b:2"),
        ("postgres://a,b/x?port=6432", "a:6432 b:6432"),
        ("postgres://u@localhost/x?host=/run/postgresql", "/run/postgresql:5432"),
        ("postgres:///x?hostaddr=127.0.0.1", "127.0.0.1:5432"),
        ("jdbc:postgresql://a:1/x?user=me@example&password=p", "a:1"),
    ] {
        let names: Vec<_> = read(url).hosts.into_iter().map(|(name, _)| name).collect();
        assert_eq!(names.join(" "), expected);
    }
    let (_, second) = &read("postgres://a,b/x?hostaddr=127.0.0.1,127.0.0.2").hosts[1];
    assert_eq!(second.get_hosts(), [Host::Tcp("b".into())]);
    assert_eq!(second.get_hostaddrs(), [std::net::IpAddr::from([127, 0, 0, 2])]);
}

#[test]
fn every_setting_reaches_every_host() {
    let shared = "options=-c%20a%3Db+c&connect_timeout=9&keepalives=0&keepalives_idle=7\
        &keepalives_interval=3&tcp_user_timeout=800&channel_binding=require&sslmode=require\
        &sslnegotiation=direct&application_name=shop";
    let ours = format!("postgres://u:p?%40@a,b/x?{shared}&keepalives_count=2");
    let drivers = format!("postgres://u:p?%40@b/x?{shared}&keepalives_retries=2");
    assert!(read(&ours).hosts[1].1 == drivers.parse().unwrap());
}

#[test]
fn the_application_is_named_by_the_url_or_else_duehook() {
    for (query, name) in [
        ("", "duehook"),
        ("fallback_application_name=b", "b"),
        ("application_name=a&fallback_application_name=b", "a"),
        ("ApplicationName=a", "a"),
    ] {
        assert_eq!(with_query(query).hosts[0].1.get_application_name(), Some(name));
    }
}

#[test]
fn files_in_the_url_replace_those_of_the_settings() {
    let path = |name: &str| Some(Path::new(name).to_owned());
    let settings = ServiceTls { ca_file: path("ca"), certificate: path("c"), key: path("k") };
    let target = parse("postgres://db/x?sslcert=a+b&sslkey=%2Fk&sslsni=0", &settings).unwrap();
    assert_eq!(
        target.tls.files,
        ServiceTls { certificate: path("a+b"), key: path("/k"), ..settings }
    );
    assert!(!target.tls.sends_name);
}

#[test]
fn a_bad_url_is_refused_by_its_cause_and_without_its_password() {
    for (url, cause) in [
        ("mysql://u:hunter2@db", "expected postgres://"),
        ("postgres://u:hunter2@/x", "no host"),
        ("postgres://u:hunter2@a,b/x?port=1,2,3", "differ in length"),
        ("postgres://u:a/b?hunter2@db", "percent-encode"),
        ("postgres://u:hunter2@db?sslmode=x", "sslmode"),
        ("postgres://u:hunter2@db?connect_timeout=x", "`connect_timeout`"),
        ("postgres://u:hunter2@db?x=1", "`x`"),
        ("postgres://db?sslpassword=hunter2", "`sslpassword`"),
        ("postgres://db?target_session_attrs=standby", "needs the primary"),
        ("postgres://db?gssencmode=require", "`gssencmode`"),
        ("postgres://db?client_encoding=LATIN1", "UTF8"),
        ("postgres://db?schema=shop", "DUEHOOK_DATABASE_SCHEMA"),
    ] {
        let refusal = parse(url, &ServiceTls::default()).err().unwrap().to_string();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{url}: {refusal}");
    }
}
