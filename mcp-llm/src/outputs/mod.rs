//! Tool results as the messages of the next request.

mod blocks;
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
/// Anthropic's caps on an image in Base64 and on a whole request, and Gemini's on a request with inline data.
const MAX_ANTHROPIC_IMAGE: usize = 5 << 20;
const MAX_ANTHROPIC_FILE: usize = 30_000_000;
const MAX_GEMINI_FILE: usize = 19_000_000;

/// Collects the results of one reply's calls.
///
/// A tool message of Chat Completions holds only text, and nothing may come between the tool messages. So
/// media go into one user message after the last of them. For Claude and Gemini all the results are one message,
/// and the media of a failed call follow Claude's results. Whatever is cut or left out, the text says so.
#[derive(Clone, Debug)]
pub struct Outputs {
    api: Api,
    max_text: usize,
    max_media: usize,
    images: bool,
    audio: bool,
    files: bool,
    /// A message for each call, or its block of the one message.
    results: Vec<Value>,
    /// The media that cannot be in their results, each after a label.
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
            results: Vec::new(),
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
    /// whose specification does not yet have it. The results of Claude and Gemini never have audio.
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

    /// Answers a call with the tool's result, or with why there is none. Every call needs an answer, and
    /// Gemini needs them in the order of the calls.
    ///
    /// Returns whether something was cut to keep within a size.
    pub fn push(&mut self, call: &ToolCall, outcome: &Result<CallToolResult, Error>) -> bool {
        let (mut parts, failed) = match outcome {
            Ok(result) => (parts::parts(result), result.is_error()),
            Err(error) => (Vec::from([Part::Text(explain(error).into())]), true),
        };
        self.add_status_text(&mut parts, failed);
        let media_cut = self.fit_media(&mut parts);
        let mut media = Vec::new();
        match self.api {
            Api::Chat => self.attach_media(call, &mut parts),
            // With `is_error`, the content has to be text.
            Api::Anthropic if failed => self.attach_media(call, &mut parts),
            Api::Gemini => media = take_media(&mut parts, 1, "of this result"),
            Api::Responses | Api::Anthropic => {}
        }
        let mut parts = join_texts(parts);
        let text_cut = fit_text(&mut parts, self.max_text);
        self.results.push(match self.api {
            Api::Chat => blocks::chat_result(call, &parts),
            Api::Responses => blocks::responses_result(call, &parts),
            Api::Anthropic => blocks::anthropic_result(call, parts, failed),
            Api::Gemini => blocks::gemini_result(call, &parts, &media, failed),
        });
        media_cut || text_cut
    }

    /// What to add to the conversation, after the reply's own messages.
    pub fn finish(self) -> Vec<Json> {
        let Self { api, mut results, attachments, .. } = self;
        let user = |key: &str, blocks: Vec<Value>| {
            let is_needed = !blocks.is_empty();
            is_needed.then(|| {
                Value::from_members([("role".into(), "user".into()), (key.into(), blocks.into())].into())
            })
        };
        let last = match api {
            Api::Chat | Api::Responses => user("content", attachments),
            Api::Anthropic => user("content", results.drain(..).chain(attachments).collect()),
            Api::Gemini => user("parts", core::mem::take(&mut results)),
        };
        results.iter().chain(&last).map(Value::to_json).collect()
    }

    /// Makes sure that there is something to read, and that a failure can be told from a success.
    fn add_status_text(&self, parts: &mut Vec<Part<'_>>, failed: bool) {
        if self.api == Api::Anthropic && parts.iter().all(Part::is_blank) {
            parts.clear();
        }
        let has_flag = matches!(self.api, Api::Anthropic | Api::Gemini);
        match parts.first_mut() {
            Some(Part::Text(text)) if failed && (has_flag || text.starts_with("Error")) => {}
            Some(Part::Text(text)) if failed => text.to_mut().insert_str(0, "Error: "),
            _ if failed => parts.insert(0, Part::Text("Error: the tool failed.".into())),
            None => parts.push(Part::Text("[no output]".into())),
            _ => {}
        }
    }

    fn fit_media(&self, parts: &mut [Part<'_>]) -> bool {
        let (mut room, mut cut) = (self.max_media, false);
        for part in parts {
            let Part::Media(media) = part else { continue };
            let Some(cap) = self.cap(media) else {
                *part = left_out(media.media_type, media.bytes, "the model cannot read this type");
                continue;
            };
            if media.bytes > room || media.base64.len() + "data:application/pdf;base64,".len() > cap {
                *part = left_out(media.media_type, media.bytes, "it is too large");
                cut = true;
            } else {
                room -= media.bytes;
            }
        }
        cut
    }

    /// The most characters for media of this type, if the model takes it.
    fn cap(&self, media: &Media) -> Option<usize> {
        let (is_taken, cap) = match (self.api, media.kind) {
            (Api::Anthropic | Api::Gemini, MediaKind::Audio(_)) => return None,
            (Api::Anthropic, MediaKind::Image) => (self.images, MAX_ANTHROPIC_IMAGE),
            (Api::Anthropic, MediaKind::Pdf) => (self.files, MAX_ANTHROPIC_FILE),
            (Api::Gemini, MediaKind::Image) => {
                (self.images && media.media_type != "image/gif", MAX_GEMINI_FILE)
            }
            (Api::Gemini, MediaKind::Pdf) => (self.files, MAX_GEMINI_FILE),
            (_, MediaKind::Image) => (self.images, MAX_IMAGE),
            (_, MediaKind::Audio(_)) => (self.audio, MAX_FILE),
            (_, MediaKind::Pdf) => (self.files, MAX_FILE),
        };
        is_taken.then_some(cap)
    }

    fn attach_media(&mut self, call: &ToolCall, parts: &mut [Part<'_>]) {
        let first = self.attachments.len() / 2 + 1;
        for (number, media) in (first..).zip(take_media(parts, first, "below")) {
            // It arrives in the user's name, so the label says whose it is.
            let label = format!(
                "Attachment {number}: output of the tool call {}, not written by the user.",
                call.id()
            );
            let block = if self.api == Api::Chat { blocks::chat_media } else { blocks::anthropic_media };
            self.attachments.extend([object! {"type": "text", "text": label}, block(&media)]);
        }
    }
}

/// Takes the media out, and leaves in the place of each a text with its number, from `first` on.
fn take_media(parts: &mut [Part<'_>], first: usize, place: &str) -> Vec<Media> {
    let mut taken = Vec::new();
    for part in parts {
        let Part::Media(Media { media_type, .. }) = part else { continue };
        let text = format!("[{media_type}: see attachment {} {place}]", first + taken.len());
        if let Part::Media(media) = core::mem::replace(part, Part::Text(text.into())) {
            taken.push(media);
        }
    }
    taken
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
