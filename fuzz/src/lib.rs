//! What the fuzz targets share.

pub mod served;
pub mod store;

use std::hash::{DefaultHasher, Hasher};

use mcp_proto::Bytes;
use mcp_proto::codec::jsonrpc::{Decoder, Message, Packet};

/// Cuts `data` into short pieces, at places that depend on all of it.
pub fn cut(data: &[u8]) -> Vec<Bytes> {
    let mut hasher = DefaultHasher::new();
    hasher.write(data);
    let (mut rest, mut dice, mut pieces) = (Bytes::copy_from_slice(data), hasher.finish(), Vec::new());
    while !rest.is_empty() {
        dice = dice.rotate_left(5);
        pieces.push(rest.split_to(rest.len().min(1 + (dice % 16) as usize)));
    }
    pieces
}

/// Reads a script with one step a line: a letter, and its operand, in which `~` stands for a line feed.
pub fn steps(script: &[u8]) -> impl Iterator<Item = (u8, Vec<u8>)> {
    script.split(|&byte| byte == b'\n').take(64).filter_map(|line| {
        let (&letter, operand) = line.split_first()?;
        Some((letter, operand.iter().map(|&byte| if byte == b'~' { b'\n' } else { byte }).collect()))
    })
}

/// The number that an operand starts with, or zero.
pub fn number(operand: &[u8]) -> usize {
    let digits = operand.iter().take(5).take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + usize::from(digit - b'0'))
}

/// Checks that what we send is strictly valid and fits on one line, and gives its messages.
pub fn assert_valid(text: &[u8]) -> Vec<Message> {
    let shown = || String::from_utf8_lossy(text);
    assert!(!text.contains(&b'\n') && !text.contains(&b'\r'), "we sent a line break: {}", shown());
    match Decoder::new()
        .with_depth(usize::MAX)
        .with_batch(usize::MAX)
        .strict()
        .decode(Bytes::copy_from_slice(text))
    {
        Ok(Packet::Single(message)) => vec![message],
        Ok(Packet::Batch(messages)) => messages.into_iter().map(Result::unwrap).collect(),
        Err(malformed) => panic!("we sent {}: {}", shown(), malformed.error()),
    }
}
