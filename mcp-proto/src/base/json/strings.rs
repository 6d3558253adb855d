//! JSON strings: finding their ends, reading them and writing them (RFC 8259, 7).
//!
//! Nearly all bytes of a large message are in strings, so each of the three takes many bytes at a step.

use alloc::borrow::Cow;
use alloc::vec::Vec;

const WORD: usize = size_of::<usize>();
/// The bytes that the compiler tests together with vector instructions.
const BLOCK: usize = 64;
/// The length from which a string is assumed to fill the rest of its document.
const LONG: usize = 64 * 1024;

/// Gives what follows the closing quote, if the string is valid. `rest` is what follows the opening one.
#[inline]
pub(crate) fn skip(rest: &[u8]) -> Option<&[u8]> {
    match after_short_run(rest) {
        [b'"', after @ ..] => Some(after),
        rest => skip_long_or_escaped(rest),
    }
}

#[inline(never)]
fn skip_long_or_escaped(mut rest: &[u8]) -> Option<&[u8]> {
    let mut length_for_blocks = rest.len();
    loop {
        rest = match rest {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
            [byte, after @ ..] if is_plain(*byte) => after,
            escape => code_unit(escape).and(escape.get(6..))?,
        };
        // A block that has failed would fail again.
        if rest.len() < length_for_blocks {
            rest = after_prose_blocks(after_plain_blocks(rest));
            length_for_blocks = rest.len().saturating_sub(2 * BLOCK);
        }
        if !rest.starts_with(b"\\") {
            rest = after_short_run(rest);
        }
    }
}

/// Like [`skip`], but also gives the bytes that the string stands for.
#[inline]
pub(super) fn read(rest: &[u8]) -> Option<(Cow<'_, [u8]>, &[u8])> {
    match split_plain(rest) {
        (plain, [b'"', after @ ..]) => Some((plain.into(), after)),
        (plain, escape) => read_escaped(plain, escape).map(|(text, after)| (text.into(), after)),
    }
}

fn read_escaped<'a>(start: &[u8], mut rest: &'a [u8]) -> Option<(Vec<u8>, &'a [u8])> {
    let mut text = Vec::with_capacity(start.len() + rest.len().min(4 * BLOCK));
    text.extend_from_slice(start);
    loop {
        if let [b'"', after @ ..] = rest {
            // A buffer that is cut by a little may cost the next one of its size fresh pages.
            if text.capacity() - text.len() > text.len() / 4 {
                text.shrink_to_fit();
            }
            return Some((text, after));
        }
        // Growing in steps would copy a long text and fragment the heap.
        if text.len() > LONG {
            text.reserve(rest.len());
        }
        let (plain, special) = split_plain(unescape(rest, &mut text)?);
        text.extend_from_slice(plain);
        rest = special;
    }
}

/// Appends `text` with its quotes, and with the escapes that serde_json would give it.
pub(super) fn write(text: &str, out: &mut Vec<u8>) {
    // With room for some escapes, a large text is not copied again as the buffer grows.
    out.reserve(text.len() + text.len() / 16 + 2);
    out.push(b'"');
    let mut rest = text.as_bytes();
    loop {
        let (plain, special) = split_plain(rest);
        out.extend_from_slice(plain);
        let [byte, after @ ..] = special else { return out.push(b'"') };
        escape(*byte, out);
        rest = after;
    }
}

/// Splits `text` before the first quote, backslash or control character. For most strings, a call would cost as
/// much as the search.
#[inline(always)]
fn split_plain(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(find_in_words(text).unwrap_or_else(|searched| searched + length_of_run(&text[searched..])))
}

#[inline(always)]
fn after_short_run(text: &[u8]) -> &[u8] {
    &text[find_in_words(text).unwrap_or_else(|searched| searched)..]
}

/// Searches only the start, as blocks are faster on long runs. Fails with the number of bytes that it has searched.
#[inline(always)]
fn find_in_words(text: &[u8]) -> Result<usize, usize> {
    let words = text[..text.len().min(2 * BLOCK)].as_chunks::<WORD>().0;
    for (index, word) in words.iter().enumerate() {
        let marks = mark_special(usize::from_le_bytes(*word));
        if marks != 0 {
            return Ok(index * WORD + marks.trailing_zeros() as usize / 8);
        }
    }
    Err(words.len() * WORD)
}

#[inline(never)]
fn length_of_run(text: &[u8]) -> usize {
    let rest = if text.len() < WORD { text } else { after_short_run(after_plain_blocks(text)) };
    text.len() - rest.len() + rest.iter().take_while(|&&byte| is_plain(byte)).count()
}

fn after_plain_blocks(text: &[u8]) -> &[u8] {
    // With no early exit within a block, the compiler tests many bytes at once.
    let is_all_plain =
        |block: &&[u8; BLOCK]| block.iter().fold(true, |so_far, &byte| so_far & is_plain(byte));
    &text[text.as_chunks().0.iter().take_while(is_all_plain).count() * BLOCK..]
}

/// Passes the blocks that hold only plain bytes, and the escapes for quotes and white space.
///
/// `text` does not start within an escape, and none of these ends in a backslash. So every backslash starts one,
/// and each byte can be judged by the one before it alone.
fn after_prose_blocks(text: &[u8]) -> &[u8] {
    let is_valid = |(&byte, &next): (&u8, &u8)| {
        let (is_escape, is_quote) = (byte == b'\\', next == b'"');
        let is_space = (next == b'n') | (next == b'r') | (next == b't');
        (byte >= 0x20) & (is_escape & (is_quote | is_space) | !is_escape & !is_quote)
    };
    let [first, following @ ..] = text else { return text };
    let blocks = text.as_chunks::<BLOCK>().0.iter().zip(following.as_chunks::<BLOCK>().0);
    let is_prose = |(block, next): &(&[u8; BLOCK], &[u8; BLOCK])| {
        block.iter().zip(*next).fold(*first != b'"', |so_far, pair| so_far & is_valid(pair))
    };
    let length = blocks.take_while(is_prose).count() * BLOCK;
    &text[length + usize::from(text[..length].ends_with(b"\\"))..]
}

fn is_plain(byte: u8) -> bool {
    (byte >= 0x20) & (byte != b'"') & (byte != b'\\')
}

/// Sets the top bit of the lowest byte that is not plain, and none below it.
///
/// Subtracting a bound from an ASCII byte sets that bit if the byte is below the bound. Only then does it borrow
/// from the next.
fn mark_special(word: usize) -> usize {
    let repeated = |byte: u8| usize::from_le_bytes([byte; WORD]);
    let below = |bound: u8, word: usize| word.wrapping_sub(repeated(bound));
    // Flipping this bit swaps the quote with the space, and so puts it right after the control characters.
    let marks = below(0x21, word ^ repeated(2)) | below(1, word ^ repeated(b'\\'));
    marks & !word & repeated(0x80)
}

/// Appends what the escape at the start of `text` stands for, and gives the rest.
fn unescape<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let [b'\\', letter, rest @ ..] = text else { return None };
    out.push(match letter {
        b'"' | b'\\' | b'/' => *letter,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => {
            let unit = code_unit(text)?;
            let pair = || char::decode_utf16([unit, code_unit(text.get(6..)?)?]).next()?.ok();
            let character = char::from_u32(unit.into()).or_else(pair).unwrap_or(char::REPLACEMENT_CHARACTER);
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return text.get(6 * character.len_utf16()..);
        }
    });
    Some(rest)
}

#[inline]
fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

fn escape(byte: u8, out: &mut Vec<u8>) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x08 => b'b',
        0x0C => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => {
            let digit = |value: u8| b"0123456789abcdef"[usize::from(value & 15)];
            return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte)]);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}
