//! Has the application sign a request's DPoP proof.

use mcp_proto::client::HttpRequest;

use super::plug_ins::{ProofSigner, missing_handler};
use crate::sync::catch_async_panic;
use crate::{Error, ErrorKind};

pub(crate) async fn sign_proof(signer: Option<&ProofSigner>, request: &mut HttpRequest) -> Result<(), Error> {
    let Some(message) = request.proof_to_sign() else { return Ok(()) };
    let sign = signer.ok_or_else(|| missing_handler("on_dpop_proof"))?;
    let signature = catch_async_panic(async { sign(message.into()).await }).await;
    let signature = signature.unwrap_or_else(|| Err("it panicked".into())).map_err(|cause| {
        Error::new(ErrorKind::Unauthorized, "the DPoP proof was not signed").with_source(cause)
    })?;
    request.add_proof_signature(&signature);
    Ok(())
}
