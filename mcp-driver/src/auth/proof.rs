//! Has the application sign a request's DPoP proof.

use std::sync::Arc;

use mcp_proto::client::HttpRequest;

use super::actions::missing;
use crate::sync::catch_async_panic;
use crate::{BoxFuture, Cause, Error, ErrorKind};

pub(crate) type ProofSigner = Arc<dyn Fn(Vec<u8>) -> BoxFuture<Result<Vec<u8>, Cause>> + Send + Sync>;

pub(crate) async fn sign_proof(signer: Option<&ProofSigner>, request: &mut HttpRequest) -> Result<(), Error> {
    let Some(message) = request.proof_to_sign() else { return Ok(()) };
    let sign = signer.ok_or_else(|| missing("on_dpop_proof"))?;
    let signature = catch_async_panic(async { sign(message.into()).await }).await;
    let signature = signature.unwrap_or_else(|| Err("it panicked".into())).map_err(|cause| {
        Error::new(ErrorKind::Unauthorized, "the DPoP proof was not signed").with_source(cause)
    })?;
    request.add_proof_signature(&signature);
    Ok(())
}
