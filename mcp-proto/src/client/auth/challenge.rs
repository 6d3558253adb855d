//! The `Bearer` and `DPoP` challenges of a `WWW-Authenticate` header (RFC 6750, RFC 9449 and RFC 9728).

use alloc::string::String;
use alloc::vec::Vec;

use crate::codec::dpop::{INVALID_PROOF, USE_NONCE};

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::client) struct Challenge {
    pub(super) metadata_url: Option<String>,
    pub(in crate::client) scopes: Vec<String>,
    pub(in crate::client) lacks_scope: bool,
    pub(in crate::client) lacks_nonce: bool,
    /// Whether the proof was refused, and not the token.
    pub(in crate::client) faults_proof: bool,
    pub(super) is_dpop_only: bool,
    pub(super) is_bearer_only: bool,
}

impl Challenge {
    /// Reads a list of challenges, and prefers the one for the kind of token that was sent. `None` means that it offers
    /// other schemes only.
    pub(in crate::client) fn parse(header: &str, is_bound: bool) -> Option<Self> {
        let (bearer, dpop) = (Self::of_scheme(header, "bearer"), Self::of_scheme(header, "dpop"));
        match (bearer, dpop) {
            (Some(bearer), Some(dpop)) => {
                let (own, other) = if is_bound { (dpop, bearer) } else { (bearer, dpop) };
                Some(Self { metadata_url: own.metadata_url.or(other.metadata_url), ..own })
            }
            (None, Some(dpop)) => Some(Self { is_dpop_only: true, ..dpop }),
            (bearer, None) => Some(Self { is_bearer_only: true, ..bearer? }),
        }
    }

    /// The first challenge of that scheme, or an empty one if the header names no scheme.
    fn of_scheme(header: &str, scheme: &str) -> Option<Self> {
        let (mut challenge, mut rest) = (Self::default(), header);
        let (mut has_schemes, mut has_wanted, mut is_wanted) = (false, false, false);
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',', '=']);
            let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            if word.is_empty() {
                return (has_wanted || !has_schemes).then_some(challenge);
            }
            let Some(after) = after.trim_start().strip_prefix('=') else {
                is_wanted = !has_wanted && word.eq_ignore_ascii_case(scheme);
                (has_schemes, has_wanted, rest) = (true, has_wanted || is_wanted, after);
                continue;
            };
            let value;
            (value, rest) = read_value(after.trim_start());
            match &*word.to_ascii_lowercase() {
                _ if !is_wanted => {}
                "resource_metadata" => challenge.metadata_url = Some(value),
                "scope" => challenge.scopes = value.split_whitespace().map(String::from).collect(),
                "error" => {
                    challenge.lacks_scope = value == "insufficient_scope";
                    challenge.lacks_nonce = value == USE_NONCE;
                    challenge.faults_proof = value == INVALID_PROOF;
                }
                _ => {}
            }
        }
    }
}

/// Splits a quoted or bare value from what follows it.
fn read_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', '\t', ',']).unwrap_or(text.len()));
        return (value.into(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        value.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_bearer_challenge_among_others() {
        let header = r#"Negotiate YWJj==, DPoP scope="no", bearer realm="a, \"b\" scope=x", Scope = "read write",
            error=insufficient_scope,resource_metadata=https://a.example/m?x=1, Basic scope="no""#;
        let challenge = Challenge::parse(&header.replace('\n', ""), false).unwrap();
        assert_eq!(challenge.scopes, ["read", "write"]);
        assert_eq!(challenge.metadata_url.as_deref(), Some("https://a.example/m?x=1"));
        assert!(challenge.lacks_scope);
    }

    #[test]
    fn only_other_schemes_rule_out_oauth() {
        assert_eq!(Challenge::parse(r#"Basic realm="Bearer""#, false), None);
        assert_eq!(Challenge::parse("", false), Some(Challenge::default()));
    }

    proptest::proptest! {
        #[test]
        fn a_scope_survives_whatever_follows(rest in r#"[a-z =,"\\\t\u{a0}é]{0,40}"#) {
            let challenge = Challenge::parse(&alloc::format!(r#"Bearer scope="a", Basic , {rest}"#), false);
            assert_eq!(challenge.unwrap().scopes, ["a"]);
        }
    }
}
