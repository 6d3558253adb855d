use super::budget::Reservation;
use super::peer::ClientAddress;
use crate::codec::Headers;
use crate::server::Principal;

/// What the transport knows about a message's sender.
#[derive(Debug, Default)]
pub(crate) struct Caller {
    pub(super) principal: Option<Principal>,
    pub(super) headers: Headers,
    pub(super) address: ClientAddress,
    /// The message's share of the body budget, held for as long as anything works on it.
    pub(super) reservation: Reservation,
}

impl Caller {
    pub(super) fn id(&self) -> Option<&str> {
        self.principal.as_ref().map(Principal::id)
    }
}
