//! `mcpctl skills`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_transport_blocking::model::{ResourceContents, Skill};
use mcp_transport_blocking::{Client, Json, Request};

use super::Outcome;
use crate::failure::Failure;
use crate::output::{self, note, shorten};
use crate::save::Folder;

pub fn list(client: &Client, json: bool) -> Outcome {
    let skills = client.list_skills()?;
    if json {
        return output::json(skills.into_iter().map(Json::from).collect::<Vec<_>>());
    }
    let rows = skills.iter().map(|skill| {
        let files = if skill.is_dynamic() { "dynamic".into() } else { skill.files().len().to_string() };
        [skill.name(), skill.uri().into(), files, skill.description()]
    });
    output::list(["NAME", "URI", "FILES", "DESCRIPTION"], rows, "skills")
}

/// Shows one skill's entry, and reads none of its files.
pub fn show(client: &Client, skill: &str, json: bool) -> Outcome {
    let skill = find(client, skill)?;
    if json {
        return output::json(skill);
    }
    let text = |value: &Json| value.to_str().map_or_else(|| value.to_string(), String::from);
    let fields: Vec<_> = skill.frontmatter().iter().map(|(name, value)| (name, text(value))).collect();
    output::table(fields.iter().map(|(name, value)| [*name, value]))?;
    if skill.is_dynamic() {
        note("the skill is dynamic, so it lists no files");
        return Ok(());
    }
    output::text("")?;
    let rows = skill.files().into_iter().map(|file| {
        let path = file.uri().get(skill.root().len() + 1..).unwrap_or_default();
        [path.into(), file.size().unwrap_or_default().to_string(), file.digest().into()]
    });
    output::list(["FILE", "BYTES", "DIGEST"], rows, "files")
}

/// Prints nothing of a file that fails its verification.
pub fn read(client: &Client, skill: &str, path: &str, folder: Option<Folder>, json: bool) -> Outcome {
    let skill = find(client, skill)?;
    let uri = skill.locate(path)?;
    let result = client.send(Request::read_resource(&uri))?;
    let bytes = skill.unpack(path, &result)?;
    if skill.is_dynamic() {
        note("the skill is dynamic, so its files have no digests to verify");
    }
    // Nothing else in the server's answer was verified.
    let mut verified = match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => ResourceContents::from_text(uri, text),
        _ => ResourceContents::from_blob(uri, STANDARD.encode(&bytes)),
    };
    if let Some(mime_type) = result.contents().first().and_then(ResourceContents::mime_type) {
        verified = verified.with_mime_type(mime_type);
    }
    if json {
        output::json(verified.clone())?;
    }
    match (folder, verified.text()) {
        (Some(mut folder), _) => {
            folder.save_resource(&verified);
            folder.finish()
        }
        _ if json => Ok(()),
        (None, Some(text)) => output::text(text),
        (None, None) => {
            let size = bytes.len();
            note(&format!(
                "not shown: {size} bytes; --json prints them in Base64, and --save FOLDER saves them"
            ));
            Ok(())
        }
    }
}

/// By its URI, or by a name that only one skill has (Skills extension, "Names").
fn find(client: &Client, wanted: &str) -> Result<Skill, Failure> {
    if wanted.contains('/') {
        return Ok(client.get_skill(wanted)?);
    }
    let mut named: Vec<_> = client.list_skills()?.into_iter().filter(|it| it.name() == wanted).collect();
    if named.len() > 1 {
        let uris = shorten(&named.iter().map(Skill::uri).collect::<Vec<_>>().join(", "), 1000);
        return Err(Failure::Usage(format!(
            "several skills are named {wanted}; give one of the URIs {uris}"
        )));
    }
    let unlisted =
        || Failure::Other(format!("the server lists no skill {wanted}; an unlisted one needs its URI"));
    named.pop().ok_or_else(unlisted)
}
