//! The regular expressions that make an API refuse a whole request.

pub(super) fn is_refused(pattern: &str) -> bool {
    has_lookaround(pattern) || has_unicode_class(pattern)
}

/// Whether it has a backreference, a word boundary or a large count, which a small grammar cannot express.
pub(crate) fn is_complex(pattern: &str) -> bool {
    /// Anthropic refuses "large" counts, and names no number.
    const MAX_COUNT: f64 = 64.0;
    let is_large = |count: &str| count.trim().parse::<f64>().is_ok_and(|count| count > MAX_COUNT);
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        let is_complex = match c {
            '\\' => matches!(rest.next(), Some('1'..='9' | 'k' | 'b' | 'B')),
            '(' => rest.as_str().starts_with("?P="),
            '{' => {
                rest.as_str().split(['{', '}']).next().is_some_and(|counts| counts.split(',').any(is_large))
            }
            _ => false,
        };
        if is_complex {
            return true;
        }
    }
    false
}

/// Such as `\p{L}`, `\P{Lu}` or `\pL`.
fn has_unicode_class(pattern: &str) -> bool {
    let mut bytes = pattern.bytes();
    while let Some(byte) = bytes.next() {
        if byte == b'\\' && matches!(bytes.next(), Some(b'p' | b'P')) {
            return true;
        }
    }
    false
}

fn has_lookaround(pattern: &str) -> bool {
    let (mut escaped, mut in_class, mut found_in_class) = (false, false, false);
    for (index, byte) in pattern.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'[' => in_class = true,
            b']' => (in_class, found_in_class) = (false, false),
            b'(' if ["(?=", "(?!", "(?<=", "(?<!"]
                .iter()
                .any(|start| pattern[index..].starts_with(start)) =>
            {
                if !in_class {
                    return true;
                }
                found_in_class = true;
            }
            _ => {}
        }
    }
    // A bracket that never closes opened no class.
    found_in_class
}
