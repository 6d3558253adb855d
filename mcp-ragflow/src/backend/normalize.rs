//! Turns the JSON that Python writes into the JSON that goes into results.
//!
//! Working on the text, not on parsed values, keeps the order of members and every digit of a number.

/// Unescapes what is not ASCII, which spares models tokens; drops line breaks, so that a row fits on a line;
/// and makes `null` of the `NaN` and `Infinity` that Python writes. What was not JSON stays invalid.
pub fn normalize(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        text = match first {
            b'"' => copy_string(rest, &mut out),
            b'\n' | b'\r' => {
                out.push(b' ');
                rest.trim_ascii_start()
            }
            b'N' | b'I' | b'-' if not_a_number(text) > 0 => {
                out.extend(b"null");
                &text[not_a_number(text)..]
            }
            _ => {
                out.push(*first);
                rest
            }
        };
    }
    out
}

/// The length of such a word at the start of `text`, or 0.
fn not_a_number(text: &[u8]) -> usize {
    ["NaN", "Infinity", "-Infinity"]
        .into_iter()
        .find(|word| text.starts_with(word.as_bytes()))
        .map_or(0, str::len)
}

/// Starts after the opening quote, and gives what follows the closing one.
fn copy_string<'a>(mut text: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    out.push(b'"');
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        out.extend(&text[..at]);
        text = &text[at..];
        if let [b'"', rest @ ..] = text {
            out.push(b'"');
            return rest;
        }
        let length = match escaped_unit(text).filter(|&unit| unit > 0x7f) {
            Some(unit) => {
                let units = [unit].into_iter().chain(escaped_unit(&text[6..]));
                let letter = char::decode_utf16(units).next().and_then(Result::ok);
                let letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
                out.extend(letter.encode_utf8(&mut [0; 4]).as_bytes());
                6 * letter.len_utf16()
            }
            None => {
                out.extend(text.iter().take(2));
                text.len().min(2)
            }
        };
        text = &text[length..];
    }
    out.extend(text);
    &[]
}

fn escaped_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    #[test]
    fn changes_only_what_it_should() {
        for (text, normalized) in [
            (r#""caf\u00e9 \u77E5 \ud83d\ude80""#, r#""café 知 🚀""#),
            (r#""\ud83d\u00e9 \ude80""#, "\"\u{fffd}é \u{fffd}\""),
            (r#""\\u00e9 \" \u0022 \n NaN""#, r#""\\u00e9 \" \u0022 \n NaN""#),
            (
                "[NaN,-Infinity,\r\n    Infinity,-0.12345678901234567890]",
                "[null,null, null,-0.12345678901234567890]",
            ),
        ] {
            assert_eq!(String::from_utf8(super::normalize(text.as_bytes())).unwrap(), normalized);
        }
    }

    #[test]
    fn text_that_is_cut_anywhere_stays_invalid() {
        let text = br#"["\ud83d\ude80\\\u00e9",-Infinity]"#;
        for end in 0..text.len() {
            assert!(serde_json::from_slice::<serde_json::Value>(&super::normalize(&text[..end])).is_err());
        }
    }
}
