use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, KeyPair, NameConstraints,
};

use super::*;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;

type Made = CertifiedIssuer<'static, KeyPair>;

/// Has `name` as its common name only. With no `issuer` it is self-signed.
fn make(name: &str, issuer: Option<&Made>, adjust: impl FnOnce(&mut CertificateParams)) -> Made {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = rcgen::date_time_ymd(2100, 1, 1);
    adjust(&mut params);
    let key = KeyPair::generate().unwrap();
    match issuer {
        Some(issuer) => Made::signed_by(params, key, issuer).unwrap(),
        None => Made::self_signed(params, key).unwrap(),
    }
}

fn authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn plain(_: &mut CertificateParams) {}

/// With a `host` this is `verify-full`, and else `verify-ca`. It is the year 2033.
fn accepts(root: &Made, sent: &[&Made], host: Option<&str>) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, root.pem()).unwrap();
    let files = ServiceTls { ca_file: Some(file.path().into()), ..ServiceTls::default() };
    let check = if host.is_some() { Check::IssuerAndName } else { Check::Issuer };
    let sent: Vec<_> = sent.iter().map(|made| made.der().clone()).collect();
    let host = host.unwrap_or("unchecked.example").try_into().unwrap();
    let now = UnixTime::since_unix_epoch(Duration::from_secs(2_000_000_000));
    let verifier = verifier(check, &files).unwrap();
    verifier.verify_server_cert(&sent[0], &sent[1..], &host, &[], now).is_ok()
}

#[test]
fn a_self_signed_certificate_is_trusted_only_if_named_and_in_date() {
    let [own, impostor] = [(); 2].map(|()| make("db.example", None, authority));
    assert!(accepts(&own, &[&own], None));
    assert!(accepts(&own, &[&own], Some("DB.example")));
    assert!(!accepts(&own, &[&own], Some("other.example")));
    assert!(!accepts(&own, &[&impostor], None));
    assert!(!accepts(&own, &[&impostor, &own], None));

    let expired = make("db.example", None, |params| {
        authority(params);
        params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    });
    assert!(!accepts(&expired, &[&expired], None));
}

#[test]
fn the_common_name_counts_only_without_alternative_names() {
    let root = make("root", None, authority);
    let wildcard = make("*.example", Some(&root), plain);
    assert!(accepts(&root, &[&wildcard], Some("db.example")));
    assert!(!accepts(&root, &[&wildcard], Some("a.db.example")));

    let listed = make("db.example", None, |params| {
        authority(params);
        params.subject_alt_names = vec![rcgen::SanType::DnsName("b.example".try_into().unwrap())];
    });
    assert!(accepts(&listed, &[&listed], Some("b.example")));
    assert!(!accepts(&listed, &[&listed], Some("db.example")));
}

#[test]
fn a_chain_leads_to_the_named_root_only_through_unlimited_authorities() {
    let accepted = |of_root: fn(&mut CertificateParams), of_middle: fn(&mut CertificateParams)| {
        let root = make("root", None, of_root);
        let middle = make("middle", Some(&root), of_middle);
        let server = make("db.example", Some(&middle), plain);
        accepts(&root, &[&server, &middle], Some("db.example"))
    };
    assert!(accepted(authority, authority));
    assert!(!accepted(authority, plain));
    assert!(!accepted(|root| root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)), authority));
    assert!(!accepted(authority, |middle| {
        authority(middle);
        let permitted_subtrees = vec![GeneralSubtree::DnsName("other.example".into())];
        middle.name_constraints =
            Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    }));
}

#[test]
fn neither_a_namesake_of_the_root_nor_a_client_can_pose_as_the_server() {
    let [root, namesake] = [(); 2].map(|()| make("root", None, authority));
    let forged = make("db.example", Some(&namesake), plain);
    assert!(!accepts(&root, &[&forged, &namesake], None));

    let client = make("db.example", Some(&root), |params| {
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    });
    assert!(!accepts(&root, &[&client], None));
}
