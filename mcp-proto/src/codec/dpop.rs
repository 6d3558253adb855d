//! What both ends of DPoP (RFC 9449) share: its names, its hashes, and ES256 keys as JWKs.

use alloc::string::String;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::{Json, Object};

pub(crate) const PROOF_HEADER: &str = "dpop";
pub(crate) const NONCE_HEADER: &str = "dpop-nonce";
pub(crate) const PROOF_TYPE: &str = "dpop+jwt";
pub(crate) const USE_NONCE: &str = "use_dpop_nonce";
pub(crate) const INVALID_PROOF: &str = "invalid_dpop_proof";
/// Members of metadata (RFC 9449 section 5.1, and RFC 9728 section 2).
pub(crate) const ALGORITHMS: &str = "dpop_signing_alg_values_supported";
pub(crate) const IS_REQUIRED: &str = "dpop_bound_access_tokens_required";

/// SHA-256 in base64url.
pub(crate) fn hash(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(bytes))
}

/// The members that make up a public key, in the order of RFC 7638 section 3.2. `None` if it is incomplete or private.
pub(crate) fn public_key(jwk: &Object) -> Option<Object> {
    let names: &[&'static str] = match &*jwk.read::<String>("kty")? {
        _ if jwk.has("d") => return None,
        "EC" => &["crv", "kty", "x", "y"],
        "OKP" => &["crv", "kty", "x"],
        "RSA" => &["e", "kty", "n"],
        _ => return None,
    };
    names.iter().map(|&name| Some((name, jwk.read::<String>(name)?))).collect()
}

/// The thumbprint of what [`public_key`] gave.
pub(crate) fn thumbprint(public_key: &Object) -> String {
    hash(Json::from(public_key.clone()).as_bytes())
}

#[cfg(feature = "dpop")]
pub(crate) mod es256 {
    use p256::ecdsa::signature::Signer;
    use p256::ecdsa::{Signature, SigningKey};

    use super::*;

    pub(crate) const NAME: &str = "ES256";

    pub(crate) struct PrivateKey(SigningKey);

    impl PrivateKey {
        /// From 32 bytes in base64url, as in a JWK's `d`.
        pub(crate) fn new(secret: &str) -> Option<Self> {
            SigningKey::from_slice(&URL_SAFE_NO_PAD.decode(secret).ok()?).ok().map(Self)
        }

        pub(crate) fn public_key(&self) -> Object {
            // A byte that says "uncompressed", and then the coordinates.
            let point = self.0.verifying_key().to_sec1_point(false);
            let (x, y) = point.as_bytes()[1..].split_at(32);
            let key = Object::new().with("crv", "P-256").with("kty", "EC");
            key.with("x", URL_SAFE_NO_PAD.encode(x)).with("y", URL_SAFE_NO_PAD.encode(y))
        }

        /// It needs no randomness (RFC 6979).
        pub(crate) fn sign(&self, message: &[u8]) -> impl AsRef<[u8]> + use<> {
            let signature: Signature = self.0.sign(message);
            signature.to_bytes()
        }
    }

    /// `Some` if the signature is right.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn verify(public_key: &Object, message: &[u8], signature: &[u8]) -> Option<()> {
        use p256::ecdsa::VerifyingKey;
        use p256::ecdsa::signature::Verifier;

        public_key.read::<String>("crv").filter(|curve| curve == "P-256")?;
        let coordinate =
            |name| URL_SAFE_NO_PAD.decode(public_key.read::<String>(name)?).ok().filter(|it| it.len() == 32);
        let key =
            VerifyingKey::from_sec1_bytes(&[&[4], &*coordinate("x")?, &*coordinate("y")?].concat()).ok()?;
        key.verify(message, &Signature::from_slice(signature).ok()?).ok()
    }
}
