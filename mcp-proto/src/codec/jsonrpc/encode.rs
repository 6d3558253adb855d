use alloc::vec::Vec;

use crate::Object;
use crate::base::ObjectWriter;

/// Writes a message in one buffer, with room for `payload` bytes besides the envelope.
pub(crate) fn message(payload: usize, members: impl FnOnce(&mut ObjectWriter<'_>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(payload + 128);
    ObjectWriter::write(&mut out, |message| {
        message.member("jsonrpc", "2.0");
        members(message);
    });
    // Unparsed values may be pretty-printed. In valid JSON a raw line break is only ever white space.
    let mut at = 0;
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &out[at..]) {
        at += offset;
        out[at] = b' ';
    }
    out
}

pub(crate) fn invocation(message: &mut ObjectWriter<'_>, method: &str, params: &Object) {
    message.member("method", method);
    message.member("params", &(!params.is_empty()).then_some(params));
}
