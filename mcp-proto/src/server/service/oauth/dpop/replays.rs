//! Remembers proofs, so that none is taken twice (RFC 9449 section 11.1).

use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

use sha2::{Digest, Sha256};

/// Callers are spread over this many groups, so that one who fills the memory with proofs dated ahead shuts out few others.
const GROUPS: usize = 4096;

/// It has a fixed size and never takes a proof twice: once it has forgotten one, it refuses all of that caller's group
/// that are no newer. So under load the time for which a proof is good gets shorter.
#[derive(Default)]
pub(super) struct SeenProofs {
    ids: BTreeSet<u128>,
    /// In the order of their arrival.
    queue: VecDeque<Seen>,
    /// For each group, the date that a proof must be later than.
    forgotten_until: Vec<u64>,
}

pub(super) struct Seen {
    id: u128,
    group: usize,
    issued_at: u64,
}

impl Seen {
    pub(super) fn new(caller: &str, thumbprint: &str, id: &str, issued_at: u64) -> Self {
        let number =
            |hash: Sha256| hash.finalize().iter().take(16).fold(0, |all, &byte| all << 8 | u128::from(byte));
        let group = (number(Sha256::new_with_prefix(caller)) % GROUPS as u128) as usize;
        Self { id: number(Sha256::new_with_prefix(thumbprint).chain_update(id)), group, issued_at }
    }
}

impl SeenProofs {
    /// Whether the proof is certain to be new. Those from before `oldest` are no longer taken, and need no room.
    pub(super) fn admit(&mut self, proof: Seen, oldest: u64, limit: usize) -> bool {
        self.forgotten_until.resize(GROUPS, 0);
        if proof.issued_at <= self.forgotten_until[proof.group] || !self.ids.insert(proof.id) {
            return false;
        }
        self.queue.push_back(proof);
        while self.queue.front().is_some_and(|first| first.issued_at < oldest || self.ids.len() > limit)
            && let Some(Seen { id, group, issued_at }) = self.queue.pop_front()
        {
            self.ids.remove(&id);
            self.forgotten_until[group] = self.forgotten_until[group].max(issued_at);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    proptest::proptest! {
        #[test]
        fn no_proof_is_admitted_twice_and_the_memory_is_bounded(
            proofs in proptest::collection::vec((0..3u8, 0..4u8, 1..12u64, 0..8u64), 0..200),
            limit in 1..10usize,
        ) {
            let (mut seen, mut admitted) = (SeenProofs::default(), BTreeSet::new());
            for (caller, serial, date, oldest) in proofs {
                let id = alloc::format!("{caller} {serial} {date}");
                if seen.admit(Seen::new(&caller.to_string(), "key", &id, date), oldest, limit) {
                    assert!(admitted.insert(id));
                }
                assert!(seen.queue.len() <= limit && seen.ids.len() == seen.queue.len());
            }
        }
    }
}
