//! Reads a proof, and checks what can be known from it alone (RFC 9449 section 4.3, steps 2 to 7).

use alloc::string::{String, ToString};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use iri_string::types::UriStr;

use crate::codec::Url;
use crate::codec::dpop::{self, PROOF_TYPE, es256};
use crate::{Json, Object};

/// The claims of a proof whose signature is right.
pub(crate) struct Proof {
    pub(super) thumbprint: String,
    pub(super) id: String,
    pub(super) method: String,
    pub(super) url: Url,
    /// Seconds since 1970.
    pub(super) issued_at: u64,
    pub(super) token_hash: String,
    pub(super) nonce: Option<String>,
}

impl Proof {
    pub(super) fn read(jwt: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "the DPoP proof is no signed JWT";
        let object = |part: &str| Json::parse(URL_SAFE_NO_PAD.decode(part).ok()?).ok()?.to_object();
        let (signed, signature) = jwt.rsplit_once('.').ok_or(MALFORMED)?;
        let parts = signed.split_once('.').and_then(|(header, claims)| object(header).zip(object(claims)));
        let ((header, claims), signature) =
            parts.zip(URL_SAFE_NO_PAD.decode(signature).ok()).ok_or(MALFORMED)?;

        if header.read::<String>("typ").as_deref() != Some(PROOF_TYPE) {
            return Err("the DPoP proof's typ must be dpop+jwt");
        }
        if header.read::<String>("alg").as_deref() != Some(es256::NAME) {
            return Err("the DPoP proof's alg must be ES256");
        }
        // RFC 7515 section 4.1.11.
        if header.has("crit") {
            return Err("the DPoP proof needs an extension that is not supported");
        }
        let key = header.read::<Object>("jwk").and_then(|jwk| dpop::public_key(&jwk));
        let key = key.ok_or("the DPoP proof's jwk must be a public key")?;
        let proof = Self::of(&key, &claims).ok_or("the DPoP proof needs a jti, htm, htu, iat and ath")?;
        es256::verify(&key, signed.as_bytes(), &signature).ok_or("the DPoP proof's signature is wrong")?;
        Ok(proof)
    }

    fn of(key: &Object, claims: &Object) -> Option<Self> {
        Some(Self {
            thumbprint: dpop::thumbprint(key),
            id: claims.read("jti").filter(|id: &String| !id.is_empty())?,
            method: claims.read("htm")?,
            url: normal_url(&claims.read::<String>("htu")?)?,
            issued_at: claims.read::<f64>("iat")? as u64,
            token_hash: claims.read("ath")?,
            nonce: claims.read("nonce"),
        })
    }
}

/// In the normal form of RFC 3986 sections 6.2.2 and 6.2.3.
pub(super) fn normal_url(text: &str) -> Option<Url> {
    UriStr::new(text.parse::<Url>().ok()?.as_str()).ok()?.normalize().to_string().parse().ok()
}
