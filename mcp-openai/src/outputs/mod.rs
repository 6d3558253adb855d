//! Tool results as the messages of the next request.

mod parts;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use mcp_proto::model::CallToolResult;
use mcp_proto::{Delivery, Error, Json};

use self::parts::{Media, MediaKind, Part, left_out};
use crate::value::{Value, object};
use crate::{Api, ToolCall};

/// The caps of Responses in characters: for a text, an image's URL and a file's data.
const MAX_TEXT: usize = 10 << 20;
const MAX_IMAGE: usize = 20 << 20;
const MAX_FILE: usize = 70 << 20;

/// Collects the results of one reply's calls.
///
/// A tool message of Chat Completions holds only text, and nothing may come between the tool messages. So
/// media go into one user message after the last of them. Whatever is cut or left out, the text says so.
#[derive(Clone, Debug)]
pub struct Outputs {
    api: Api,
    max_text: usize,
    max_media: usize,
    images: bool,
    audio: bool,
    files: bool,
    messages: Vec<Json>,
    /// The content of that user message.
    attachments: Vec<Value>,
}

impl Outputs {
    /// Starts on a turn's results.
    pub fn new(api: Api) -> Self {
        Self {
            api,
            max_text: MAX_TEXT,
            max_media: usize::MAX,
            images: true,
            audio: api == Api::Chat,
            files: true,
            messages: Vec::new(),
            attachments: Vec::new(),
        }
    }

    /// The most characters of text in one result, the notice of a cut included. It is kept between 100 and
    /// the API's own cap of 10 Mi.
    #[must_use]
    pub fn with_max_text(mut self, characters: usize) -> Self {
        self.max_text = characters.clamp(100, MAX_TEXT);
        self
    }

    /// The most bytes of images, audio and files in one result. What does not fit is left out whole.
    #[must_use]
    pub fn with_max_media(mut self, bytes: usize) -> Self {
        self.max_media = bytes;
        self
    }

    /// Whether the model takes images; on by default.
    #[must_use]
    pub fn with_images(mut self, taken: bool) -> Self {
        self.images = taken;
        self
    }

    /// Whether the model takes WAV and MP3 audio. By default on for Chat Completions, and off for Responses,
    /// whose specification does not yet have it.
    #[must_use]
    pub fn with_audio(mut self, taken: bool) -> Self {
        self.audio = taken;
        self
    }

    /// Whether the model takes PDF files; on by default.
    #[must_use]
    pub fn with_files(mut self, taken: bool) -> Self {
        self.files = taken;
        self
    }

    /// Answers a call with the tool's result, or with why there is none. Every call needs an answer.
    ///
    /// Returns whether something was cut to keep within a size.
    pub fn push(&mut self, call: &ToolCall, outcome: &Result<CallToolResult, Error>) -> bool {
        let (mut parts, failed) = match outcome {
            Ok(result) => (parts::parts(result), result.is_error()),
            Err(error) => (Vec::from([Part::Text(explain(error).into())]), true),
        };
        // Neither API has a flag for a failure.
        match parts.first_mut() {
            Some(Part::Text(text)) if failed && text.starts_with("Error") => {}
            Some(Part::Text(text)) if failed => text.to_mut().insert_str(0, "Error: "),
            _ if failed => parts.insert(0, Part::Text("Error: the tool failed.".into())),
            None => parts.push(Part::Text("[no output]".into())),
            _ => {}
        }
        let media_cut = self.fit_media(&mut parts);
        if self.api == Api::Chat {
            self.attach_media(call, &mut parts);
        }
        let mut parts = join_texts(parts);
        let text_cut = fit_text(&mut parts, self.max_text);

        let content = match parts.as_slice() {
            [Part::Text(text)] => Value::from(&**text),
            parts => parts.iter().map(responses_part).collect::<Vec<_>>().into(),
        };
        let message = match self.api {
            Api::Chat => object! {"role": "tool", "tool_call_id": call.id(), "content": content},
            Api::Responses => {
                object! {"type": "function_call_output", "call_id": call.id(), "output": content}
            }
        };
        self.messages.push(message.to_json());
        media_cut || text_cut
    }

    /// What to add to the conversation, after the reply's own messages.
    pub fn finish(mut self) -> Vec<Json> {
        if !self.attachments.is_empty() {
            self.messages.push(object! {"role": "user", "content": self.attachments}.to_json());
        }
        self.messages
    }

    fn fit_media(&self, parts: &mut [Part<'_>]) -> bool {
        let (mut room, mut cut) = (self.max_media, false);
        for part in parts {
            let Part::Media(media) = part else { continue };
            let (taken, cap) = match media.kind {
                MediaKind::Image => (self.images, MAX_IMAGE),
                MediaKind::Audio(_) => (self.audio, MAX_FILE),
                MediaKind::Pdf => (self.files, MAX_FILE),
            };
            if !taken {
                *part = left_out(media.media_type, media.bytes, "the model cannot read this type");
            } else if media.bytes > room || media.base64.len() + "data:application/pdf;base64,".len() > cap {
                *part = left_out(media.media_type, media.bytes, "it is too large");
                cut = true;
            } else {
                room -= media.bytes;
            }
        }
        cut
    }

    fn attach_media(&mut self, call: &ToolCall, parts: &mut [Part<'_>]) {
        for part in parts {
            let Part::Media(media) = part else { continue };
            let number = self.attachments.len() / 2 + 1;
            // It arrives in the user's name, so the label says whose it is.
            let label = format!(
                "Attachment {number}: output of the tool call {}, not written by the user.",
                call.id()
            );
            self.attachments.extend([object! {"type": "text", "text": label}, chat_part(media)]);
            *part = Part::Text(format!("[{}: see attachment {number} below]", media.media_type).into());
        }
    }
}

fn explain(error: &Error) -> String {
    match error.delivery() {
        Delivery::MaybeRan if error.rpc().is_none() => {
            format!("{error}\nThe tool may have run all the same.")
        }
        _ => error.to_string(),
    }
}

/// Makes one text of those that follow each other.
fn join_texts(parts: Vec<Part<'_>>) -> Vec<Part<'_>> {
    let mut joined = Vec::new();
    for part in parts {
        match (joined.last_mut(), part) {
            (Some(Part::Text(text)), Part::Text(more)) => text.to_mut().extend(["\n", &more]),
            (_, part) => joined.push(part),
        }
    }
    joined
}

fn fit_text(parts: &mut Vec<Part<'_>>, limit: usize) -> bool {
    let length = |part: &Part<'_>| if let Part::Text(text) = part { text.chars().count() } else { 0 };
    let total: usize = parts.iter().map(length).sum();
    if total <= limit {
        return false;
    }
    let notice = |shown: usize| format!("\n[cut: only {shown} of {total} characters are shown]");
    let shown = limit - notice(limit).len();
    let mut room = Some(shown);
    parts.retain_mut(|part| {
        let Part::Text(text) = part else { return true };
        let Some(left) = room else { return false };
        room = left.checked_sub(text.chars().count());
        if room.is_none() {
            *text = (text.chars().take(left).collect::<String>() + &notice(shown)).into();
        }
        true
    });
    true
}

fn chat_part(media: &Media) -> Value {
    match media.kind {
        MediaKind::Image => object! {"type": "image_url", "image_url": object! {"url": media.data_url()}},
        MediaKind::Audio(format) => {
            object! {"type": "input_audio", "input_audio": object! {"data": media.base64.as_str(), "format": format}}
        }
        MediaKind::Pdf => {
            object! {"type": "file", "file": object! {"filename": "result.pdf", "file_data": media.data_url()}}
        }
    }
}

fn responses_part(part: &Part<'_>) -> Value {
    match part {
        Part::Text(text) => object! {"type": "input_text", "text": &**text},
        Part::Media(media) => match media.kind {
            MediaKind::Image => object! {"type": "input_image", "image_url": media.data_url()},
            MediaKind::Audio(_) => object! {"type": "input_audio", "audio_url": media.data_url()},
            MediaKind::Pdf => {
                object! {"type": "input_file", "filename": "result.pdf", "file_data": media.data_url()}
            }
        },
    }
}
