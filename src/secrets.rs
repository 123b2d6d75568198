//! Encryption at rest, and the making of keys.

use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use x509_cert::der::{AnyRef, Decode};

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("a master key is 32 bytes in base64: make one with `openssl rand -base64 32`")]
    MalformedKey,
    #[error("stored data does not open with this master key")]
    Unsealable,
    #[error("the cryptographic library refused an operation")]
    Library,
}

/// Encrypts what the store keeps. The cipher is AES-256-GCM-SIV, because one key seals billions of
/// jobs, and plain GCM is only safe for 2^32 random nonces.
#[derive(Clone)]
pub struct MasterKey {
    current: Arc<Cipher>,
    /// It opens what the current one does not, and seals nothing.
    previous: Option<Arc<Cipher>>,
}

struct Cipher {
    key: LessSafeKey,
    /// Tells it from other keys, and gives nothing of it away.
    name: String,
}

impl FromStr for MasterKey {
    type Err = SecretError;

    fn from_str(base64: &str) -> Result<Self, SecretError> {
        let bytes = STANDARD.decode(base64.trim()).map_err(|_| SecretError::MalformedKey)?;
        let key =
            UnboundKey::new(&AES_256_GCM_SIV, &bytes).map_err(|_| SecretError::MalformedKey)?;
        let name = format!("key {}", STANDARD.encode(&sha256(&sha256(&bytes))[..9]));
        Ok(Self { current: Arc::new(Cipher { key: LessSafeKey::new(key), name }), previous: None })
    }
}

impl MasterKey {
    pub fn after(self, previous: Option<Self>) -> Self {
        let previous = previous.map(|key| key.current).filter(|old| old.name != self.current.name);
        Self { previous, ..self }
    }

    /// Those of the current and of the previous key.
    pub fn names(&self) -> [Option<String>; 2] {
        [Some(&self.current), self.previous.as_ref()].map(|cipher| Some(cipher?.name.clone()))
    }

    /// Returns nonce, ciphertext and tag. The result opens only for the same `owner`, so a sealed
    /// value that is copied into another tenant's row is useless there.
    pub fn seal(&self, owner: i64, mut plain: Vec<u8>) -> Result<Vec<u8>, SecretError> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let owner = Aad::from(owner.to_be_bytes());
        (self.current.key)
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), owner, &mut plain)
            .map_err(|_| SecretError::Library)?;
        Ok([&nonce[..], &plain].concat())
    }

    pub fn open(&self, owner: i64, sealed: &[u8]) -> Result<Vec<u8>, SecretError> {
        let mut ciphers = std::iter::once(&self.current).chain(&self.previous);
        ciphers.find_map(|cipher| cipher.open(owner, sealed)).ok_or(SecretError::Unsealable)
    }

    /// Whether it is the current key that opens this.
    pub fn has_sealed(&self, owner: i64, sealed: &[u8]) -> bool {
        self.current.open(owner, sealed).is_some()
    }
}

impl Cipher {
    fn open(&self, owner: i64, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, cipher) = sealed.split_first_chunk()?;
        let (nonce, mut buffer) = (Nonce::assume_unique_for_key(*nonce), cipher.to_vec());
        let plain = self.key.open_in_place(nonce, Aad::from(owner.to_be_bytes()), &mut buffer);
        let length = plain.ok()?.len();
        buffer.truncate(length);
        Some(buffer)
    }
}

/// The text form of a new master key.
pub fn new_master_key() -> String {
    STANDARD.encode(rand::random::<[u8; 32]>())
}

/// 256 random bits after a prefix: `dh_` for an API key.
pub fn new_token(prefix: &str) -> String {
    format!("{prefix}{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// As [`new_token`], but always the same for one secret `seed`, of which it gives nothing away.
pub fn token_from(prefix: &str, seed: &[u8]) -> String {
    format!("{prefix}{}", URL_SAFE_NO_PAD.encode(sha256(seed)))
}

/// Tokens are random and long, so a fast hash protects them as well as a slow one would.
pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}

pub fn new_signing_secret() -> Vec<u8> {
    rand::random::<[u8; 32]>().to_vec()
}

/// The form that Standard Webhooks libraries take.
pub fn show_signing_secret(secret: &[u8]) -> String {
    format!("whsec_{}", STANDARD.encode(secret))
}

/// A P-256 private key as PKCS #8.
pub fn new_jwt_key() -> Result<Vec<u8>, SecretError> {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
    let document = pair.map_err(|_| SecretError::Library)?.to_pkcs8v1();
    Ok(document.map_err(|_| SecretError::Library)?.as_ref().to_vec())
}

/// A 2048-bit RSA private key as PKCS #1. Making one takes about a tenth of a second.
pub fn new_rsa_key() -> Result<Vec<u8>, SecretError> {
    let pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).map_err(|_| SecretError::Library)?;
    let pkcs8: Pkcs8V1Der<'_> = pair.as_der().map_err(|_| SecretError::Library)?;
    // PKCS #8 is a version, an algorithm and the key itself.
    let parts = Vec::<AnyRef<'_>>::from_der(pkcs8.as_ref()).map_err(|_| SecretError::Library)?;
    Ok(parts.get(2).ok_or(SecretError::Library)?.value().to_vec())
}

/// The bytes of a secret that a caller gave in the form of [`show_signing_secret`].
pub fn read_signing_secret(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.strip_prefix("whsec_")?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_with_its_key_and_owner() {
        let [key, other] = [(); 2].map(|()| new_master_key().parse::<MasterKey>().unwrap());
        let sealed = key.seal(1, b"hunter2".to_vec()).unwrap();
        assert!(!sealed.windows(7).any(|window| window == b"hunter2"));
        assert_eq!(key.open(1, &sealed).unwrap(), b"hunter2");
        assert!(key.open(2, &sealed).is_err());
        assert!(other.open(1, &sealed).is_err());
        assert!(key.open(1, &sealed[..5]).is_err());
    }

    #[test]
    fn a_master_key_is_exactly_32_bytes() {
        for text in ["", "not base64", &STANDARD.encode([0; 16]), &STANDARD.encode([0; 33])] {
            assert!(text.parse::<MasterKey>().is_err(), "{text}");
        }
    }
}
