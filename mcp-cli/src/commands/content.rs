//! Progress, content blocks and argument lists, as several commands print them.

use mcp_transport_blocking::model::{Content, Progress};
use mcp_transport_blocking::{Client, Error, Object, Request};

use crate::output::note;
use crate::session::INPUT_TIMEOUT;

/// Sends a request, and shows its progress.
pub fn send_with_progress<T: From<Object>>(client: &Client, request: Request<T>) -> Result<T, Error> {
    let mut call = client.start(request.with_progress().with_input_timeout(INPUT_TIMEOUT))?;
    while let Some(progress) = call.progress() {
        note(describe_progress(&progress).trim_end());
    }
    call.wait()
}

fn describe_progress(progress: &Progress) -> String {
    let total = progress.total().map(|total| format!("/{total}")).unwrap_or_default();
    format!("progress {}{total} {}", progress.progress(), progress.message().unwrap_or_default())
}

pub fn describe_block(block: &Content) -> String {
    match block {
        Content::Text(block) => block.text().into(),
        Content::Image(media) | Content::Audio(media) => format!("[{}]", media.mime_type()),
        Content::ResourceLink(link) => format!("[link to {}]", link.uri()),
        Content::Resource(block) => format!("[resource {}]", block.resource().uri()),
        _ => "[a block of an unknown type]".into(),
    }
}

/// Names with a `?` after those that may be left out.
pub fn signature<'a>(arguments: impl Iterator<Item = (&'a str, bool)>) -> String {
    let names = arguments.map(|(name, is_required)| format!("{name}{}", if is_required { "" } else { "?" }));
    names.collect::<Vec<_>>().join(", ")
}
