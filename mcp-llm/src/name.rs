//! Function names that are valid, and that depend on nothing but the server's and the tool's own names.

use alloc::format;
use alloc::string::String;

use crate::Options;

const SEPARATOR: &str = "__";
/// An underscore and eight hexadecimal digits.
const DIGEST_LENGTH: usize = 9;

/// `server__tool`, or `tool` if the server has no name. Where that is invalid or could be read in two ways, it
/// is made valid and ends in a digest of the originals. A `salt` above zero gives further such names.
pub(crate) fn function_name(server: &str, tool: &str, salt: usize, options: &Options) -> String {
    let join = |server: &str, tool: &str| match server {
        "" => tool.into(),
        _ => format!("{server}{SEPARATOR}{tool}"),
    };
    let needs_letter = options.names_start_with_letter || options.rules().names_start_with_letter;
    let starts_well =
        |name: &str| name.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic() || !needs_letter);
    let exact: String = join(server, tool);
    let ambiguous = server.contains(SEPARATOR) || server.ends_with('_');
    if salt == 0
        && !ambiguous
        && exact.len() <= options.max_name
        && exact.chars().all(is_valid)
        && starts_well(&exact)
    {
        return exact;
    }

    // The tool's name says more than the server's, so the server's is shortened first.
    let room = options.max_name - DIGEST_LENGTH;
    let server_room = room.saturating_sub(tool.chars().count() + SEPARATOR.len()).max(room / 4);
    let mut name: String = join(&sanitized(server, server_room), &sanitized(tool, room));
    if !starts_well(&name) {
        name.insert(0, '_');
    }
    name.truncate(room);
    format!("{name}_{:08x}", identity(server, tool, salt))
}

/// A digest of a server's and a tool's name.
pub(crate) fn identity(server: &str, tool: &str, salt: usize) -> u32 {
    digest(&format!("{}:{server}{tool}:{salt}", server.len()))
}

fn is_valid(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn sanitized(name: &str, length: usize) -> String {
    name.chars().take(length).map(|c| if is_valid(c) { c } else { '_' }).collect()
}

/// FNV-1a. Names are stored in conversations, so this must never change.
fn digest(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
