//! Gives requests their DPoP proofs, with the nonces that servers hand out (RFC 9449 sections 8 and 9).

use alloc::string::String;

use crate::Instant;
use crate::client::HttpRequest;
use crate::client::auth::Prover;
use crate::codec::Url;

const LONGEST_NONCE: usize = 2048;

#[derive(Default)]
pub(super) struct Proofs {
    count: u64,
    /// The server's and the authorization server's, which may share an origin.
    nonces: [Option<Nonce>; 2],
}

struct Nonce {
    origin: String,
    value: String,
}

impl Proofs {
    pub(super) fn add(
        &mut self,
        prover: &Prover,
        now: Instant,
        token: Option<&str>,
        request: &mut HttpRequest,
    ) {
        self.count += 1;
        let nonce = self.nonces[usize::from(request.is_for_oauth)].as_ref();
        let nonce = nonce.filter(|nonce| nonce.origin == request.url.origin());
        prover.prove(request, now, self.count, token, nonce.map(|nonce| &*nonce.value));
    }

    /// Keeps a nonce for later proofs, and says whether it is fit for that.
    pub(super) fn learn(&mut self, url: &Url, is_from_issuer: bool, nonce: &[u8]) -> bool {
        let is_fit = (1..=LONGEST_NONCE).contains(&nonce.len()) && nonce.iter().all(u8::is_ascii_graphic);
        if is_fit {
            let nonce = Nonce { origin: url.origin().into(), value: String::from_utf8_lossy(nonce).into() };
            self.nonces[usize::from(is_from_issuer)] = Some(nonce);
        }
        is_fit
    }
}
