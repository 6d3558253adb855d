//! `--save FOLDER`: images, sounds and other blobs as files.
//!
//! No part of a name comes from the server. Even inside the folder, a file such as `conftest.py` could get run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use clap::Args;
use mcp_transport_blocking::model::{Content, ResourceContents};

use crate::failure::Failure;
use crate::output::note;

const MAX_FILES: usize = 1000;

#[derive(Args, Default)]
#[group(skip)]
pub struct Flags {
    /// Save images, sounds and other blobs as new files in this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
}

pub struct Folder {
    path: PathBuf,
    saved: usize,
    last_number: u64,
    /// The first one. It is reported at the end, so that one bad blob loses no other.
    failure: Option<Failure>,
}

impl Flags {
    /// Makes the folder. That comes before the call, whose result could otherwise be lost.
    pub fn folder(self) -> Result<Option<Folder>, Failure> {
        let Some(path) = self.save else { return Ok(None) };
        fs::create_dir_all(&path)
            .map_err(|error| Failure::Usage(format!("cannot make the folder {}: {error}", path.display())))?;
        Ok(Some(Folder { path, saved: 0, last_number: 0, failure: None }))
    }
}

impl Folder {
    /// Whether a block has anything to save.
    pub fn can_save(block: &Content) -> bool {
        matches!(block, Content::Image(_) | Content::Audio(_) | Content::Resource(_))
    }

    pub fn save_block(&mut self, block: &Content) {
        match block {
            Content::Image(image) => self.save("image", image.mime_type(), decode(image.data())),
            Content::Audio(audio) => self.save("audio", audio.mime_type(), decode(audio.data())),
            Content::Resource(block) => self.save_resource(block.resource()),
            _ => {}
        }
    }

    pub fn save_resource(&mut self, contents: &ResourceContents) {
        match (contents.blob(), contents.text()) {
            (Some(blob), _) => self.save("resource", contents.mime_type().unwrap_or_default(), decode(blob)),
            (_, Some(text)) => {
                self.save("resource", contents.mime_type().unwrap_or("text/plain"), Ok(text.into()))
            }
            (None, None) => {}
        }
    }

    /// Fails if anything could not be saved.
    pub fn finish(self) -> Result<(), Failure> {
        self.failure.map_or(Ok(()), Err)
    }

    fn save(&mut self, stem: &str, mime_type: &str, bytes: Result<Vec<u8>, Failure>) {
        let outcome = bytes.and_then(|bytes| self.write(stem, mime_type, &bytes));
        self.failure = self.failure.take().or(outcome.err());
    }

    fn write(&mut self, stem: &str, mime_type: &str, bytes: &[u8]) -> Result<(), Failure> {
        if self.saved == MAX_FILES {
            return Err(Failure::Other(format!("the result is past the limit of {MAX_FILES} saved files")));
        }
        self.saved += 1;
        loop {
            self.last_number += 1;
            let path = self.path.join(format!("{stem}-{}.{}", self.last_number, extension(mime_type)));
            let failed = |error| Failure::Other(format!("cannot write {}: {error}", path.display()));
            // This neither replaces a file nor follows a link.
            let mut file = match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                file => file.map_err(failed)?,
            };
            file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(&path))).map_err(failed)?;
            note(&format!("saved {}", path.display()));
            return Ok(());
        }
    }
}

/// Some encoders break lines, leave the padding out, or use the alphabet for URLs.
fn decode(base64: &str) -> Result<Vec<u8>, Failure> {
    let letters = base64.trim_end().trim_end_matches('=').bytes().filter_map(|letter| match letter {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        letter => Some(letter).filter(|letter| !letter.is_ascii_whitespace()),
    });
    STANDARD_NO_PAD
        .decode(letters.collect::<Vec<_>>())
        .map_err(|error| Failure::Other(format!("cannot save a blob that is not Base64: {error}")))
}

fn extension(mime_type: &str) -> &'static str {
    match &*mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
        "image/png" => "png",
        "image/jpeg" | "image/jpg" => "jpg",
        "image/gif" => "gif",
        "image/webp" => "webp",
        "image/svg+xml" => "svg",
        "audio/wav" | "audio/x-wav" => "wav",
        "audio/mpeg" | "audio/mp3" => "mp3",
        "audio/ogg" => "ogg",
        "audio/flac" => "flac",
        "video/mp4" => "mp4",
        "application/pdf" => "pdf",
        "application/json" => "json",
        "application/zip" => "zip",
        "application/gzip" => "gz",
        "text/csv" => "csv",
        text if text.starts_with("text/") => "txt",
        _ => "bin",
    }
}
