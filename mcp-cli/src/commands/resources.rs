//! `mcpctl resources`.

use mcp_transport_blocking::{Client, ErrorCode, Json, Request};

use super::Outcome;
use crate::output::{self, note};
use crate::save::Folder;
use crate::session::INPUT_TIMEOUT;

pub fn list(client: &Client, json: bool) -> Outcome {
    let resources = client.list_resources()?;
    let templates = match client.list_resource_templates() {
        Err(error) if error.rpc().is_some_and(|rpc| rpc.code() == ErrorCode::METHOD_NOT_FOUND) => Vec::new(),
        templates => templates?,
    };
    if json {
        let all = resources.into_iter().map(Json::from).chain(templates.into_iter().map(Json::from));
        return output::json(all.collect::<Vec<_>>());
    }
    let fixed =
        resources.iter().map(|it| [Some(it.uri()), Some(it.name()), it.mime_type(), it.description()]);
    let templates = templates
        .iter()
        .map(|it| [Some(it.uri_template()), Some(it.name()), it.mime_type(), it.description()]);
    let rows = fixed.chain(templates).map(|row| row.map(|cell| cell.unwrap_or_default().into()));
    output::list(["URI", "NAME", "TYPE", "DESCRIPTION"], rows, "resources")
}

pub fn read(client: &Client, uri: &str, mut folder: Option<Folder>, json: bool) -> Outcome {
    let result = client.send(Request::read_resource(uri).with_input_timeout(INPUT_TIMEOUT))?;
    if json {
        output::json(result.clone())?;
    }
    for contents in result.contents() {
        match (contents.text(), &mut folder) {
            (None, Some(folder)) => folder.save_resource(contents),
            _ if json => {}
            (Some(text), _) => output::text(text)?,
            (None, None) => note(&format!(
                "not shown: the bytes of {}; --json prints them in Base64, and --save FOLDER saves them",
                contents.uri()
            )),
        }
    }
    folder.map_or(Ok(()), Folder::finish)
}
