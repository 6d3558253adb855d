//! What each subcommand asks and prints.

use std::collections::BTreeSet;
use std::io;

use mcp_transport_blocking::model::{Content, Progress, ResourceContents, Tool};
use mcp_transport_blocking::{Client, ErrorCode, Json, Object, Request};

use crate::arguments::{Action, Arguments, Options};
use crate::failure::Failure;
use crate::output::{self, note};
use crate::{config, connect, formats, login, servers};

type Outcome = Result<(), Failure>;

pub fn run(action: Action, server: Option<&str>, options: &Options) -> Outcome {
    let json = options.json;
    let entry = server.map_or(Ok(None), |server| config::find(server, options))?;
    let allows = |tool: &str| entry.as_ref().is_none_or(|entry| entry.allows_tool(tool));
    let on = |server: &str, command: &dyn Fn(&Client) -> Outcome| {
        let client = connect::client(server, entry.as_ref(), options)?;
        let outcome = command(&client);
        client.close();
        outcome
    };
    match action {
        Action::Demo { serve: None } => crate::demo::tour(options),
        Action::Demo { serve: Some(address) } => crate::demo::serve(&address),
        Action::Info { server } => on(&server, &|client| info(client, json)),
        Action::Tools { server, formats } => on(&server, &|client| tools(client, &allows, json, formats)),
        Action::Login { server, flags } => {
            login::log_in(connect::target(&server, entry.as_ref(), options)?, entry.as_ref(), &flags, options)
        }
        Action::Logout { server } => {
            login::log_out(connect::target(&server, entry.as_ref(), options)?, entry.as_ref(), options)
        }
        Action::Servers => servers::run(options),
        Action::Completions { shell } => output::text(&Arguments::completions(shell)),
        Action::Call { tool, .. } if !allows(&tool) => {
            Err(Failure::Usage(format!("the server's entry in the config excludes the tool {tool}")))
        }
        Action::Call { server, tool, arguments } => {
            let arguments = read_arguments(arguments)?;
            on(&server, &|client| call(client, &tool, &arguments, json))
        }
        Action::Resources { server, uri: None } => on(&server, &|client| resources(client, json)),
        Action::Resources { server, uri: Some(uri) } => on(&server, &|client| read(client, &uri, json)),
        Action::Prompts { server, name: None, .. } => on(&server, &|client| prompts(client, json)),
        Action::Prompts { server, name: Some(name), arguments } => {
            let arguments = read_arguments(arguments)?;
            on(&server, &|client| prompt(client, &name, &arguments, json))
        }
    }
}

fn read_arguments(text: Option<String>) -> Result<Object, Failure> {
    let wrong = |why: &dyn std::fmt::Display| {
        Failure::Usage(format!(
            r#"{why}; write the arguments as a JSON object in single quotes, such as '{{"name": "value"}}'"#
        ))
    };
    let text = match text {
        None => return Ok(Object::new()),
        Some(dash) if dash == "-" => io::read_to_string(io::stdin()).map_err(|error| wrong(&error))?,
        Some(text) => text,
    };
    Json::parse(text).and_then(Object::try_from).map_err(|error| wrong(&error))
}

pub fn info(client: &Client, json: bool) -> Outcome {
    let server = client.send(Request::connect())?;
    if json {
        return output::json(server.as_object().clone());
    }
    let offers = Json::from(server.capabilities().clone()).to_object().unwrap_or_default();
    let offers: Vec<&str> = offers.iter().map(|(name, _)| name).collect();
    let program = server.implementation();
    output::table([
        ["name", program.name()],
        ["version", program.version()],
        ["protocol", server.protocol_version().as_str()],
        ["capabilities", &offers.join(", ")],
    ])?;
    server.instructions().map_or(Ok(()), |instructions| output::text(&format!("\n{instructions}")))
}

pub fn tools(client: &Client, allows: &dyn Fn(&str) -> bool, json: bool, flags: formats::Flags) -> Outcome {
    let mut tools = client.list_tools()?;
    tools.retain(|tool| allows(tool.name()));
    if flags.api().is_some() {
        return formats::print(tools, flags);
    }
    if json {
        return output::json(Json::encode(&tools)?);
    }
    let rows = tools
        .iter()
        .map(|tool| [tool.name().into(), parameters(tool), tool.description().unwrap_or_default().into()]);
    output::list(["NAME", "ARGUMENTS", "DESCRIPTION"], rows, "tools")
}

fn parameters(tool: &Tool) -> String {
    let schema = tool.input_schema().to_object().unwrap_or_default();
    let required: BTreeSet<String> =
        schema.get("required").and_then(|names| names.decode().ok()).unwrap_or_default();
    let properties = schema.get("properties").and_then(Json::to_object).unwrap_or_default();
    signature(properties.iter().map(|(name, _)| (name, required.contains(name))))
}

/// Names with a `?` after those that may be left out.
fn signature<'a>(arguments: impl Iterator<Item = (&'a str, bool)>) -> String {
    let names = arguments.map(|(name, is_required)| format!("{name}{}", if is_required { "" } else { "?" }));
    names.collect::<Vec<_>>().join(", ")
}

pub fn call(client: &Client, tool: &str, arguments: &Object, json: bool) -> Outcome {
    let failed = |error| Failure::of_tool(tool, error);
    let mut call = client.start(Request::call_tool(tool, arguments).with_progress()).map_err(failed)?;
    while let Some(progress) = call.progress() {
        note(&describe_progress(&progress));
    }
    let result = call.wait().map_err(failed)?;
    if json {
        output::json(result.clone())?;
    } else {
        if !result.text().is_empty() {
            output::text(&result.text())?;
        }
        for block in result.content().iter().filter(|block| block.as_text().is_none()) {
            note(&format!("not shown: {}; --json prints it", describe_block(block)));
        }
    }
    if result.is_error() {
        let words = result.text().lines().next().map(|line| format!(": {}", output::shorten(line, 300)));
        return Err(Failure::Other(format!("the tool {tool} failed{}", words.unwrap_or_default())));
    }
    Ok(())
}

fn describe_progress(progress: &Progress) -> String {
    let total = progress.total().map(|total| format!("/{total}")).unwrap_or_default();
    format!("progress {}{total} {}", progress.progress(), progress.message().unwrap_or_default())
        .trim_end()
        .into()
}

fn describe_block(block: &Content) -> String {
    match block {
        Content::Text(block) => block.text().into(),
        Content::Image(media) | Content::Audio(media) => format!("[{}]", media.mime_type()),
        Content::ResourceLink(link) => format!("[link to {}]", link.uri()),
        Content::Resource(block) => format!("[resource {}]", block.resource().uri()),
        _ => "[a block of an unknown type]".into(),
    }
}

fn resources(client: &Client, json: bool) -> Outcome {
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
    let families = templates
        .iter()
        .map(|it| [Some(it.uri_template()), Some(it.name()), it.mime_type(), it.description()]);
    let rows = fixed.chain(families).map(|row| row.map(|cell| cell.unwrap_or_default().into()));
    output::list(["URI", "NAME", "TYPE", "DESCRIPTION"], rows, "resources")
}

fn read(client: &Client, uri: &str, json: bool) -> Outcome {
    let result = client.read_resource(uri)?;
    if json {
        return output::json(result);
    }
    result.contents().iter().try_for_each(|contents: &ResourceContents| match contents.text() {
        Some(text) => output::text(text),
        None => {
            note(&format!("not shown: the bytes of {}; --json prints them in Base64", contents.uri()));
            Ok(())
        }
    })
}

fn prompts(client: &Client, json: bool) -> Outcome {
    let prompts = client.list_prompts()?;
    if json {
        return output::json(Json::encode(&prompts)?);
    }
    let rows = prompts.iter().map(|prompt| {
        let arguments =
            prompt.arguments().iter().map(|argument| (argument.name(), argument.required() == Some(true)));
        [prompt.name().into(), signature(arguments), prompt.description().unwrap_or_default().into()]
    });
    output::list(["NAME", "ARGUMENTS", "DESCRIPTION"], rows, "prompts")
}

fn prompt(client: &Client, name: &str, arguments: &Object, json: bool) -> Outcome {
    let result = client.get_prompt(name, arguments)?;
    if json {
        return output::json(result);
    }
    let mut messages = result.messages().iter();
    messages.try_for_each(|message| {
        output::text(&format!("{}: {}", message.role(), describe_block(message.content())))
    })
}

#[cfg(test)]
mod tests {
    use mcp_transport_blocking::json;

    use super::*;

    /// A search of the list for each name would take minutes here.
    #[test]
    fn marks_the_optional_one_among_many_required_parameters() {
        let names: Vec<String> = (0..200_000).map(|number| format!("p{number}")).collect();
        let properties: Object = names.iter().map(|name| (name.clone(), true)).collect();
        let schema = Object::new().with("properties", properties).with("required", json!(names[1..]));
        let signature = parameters(&Tool::new("t").with_input_schema(schema));
        assert!(signature.starts_with("p0?, p1, ") && signature.matches('?').count() == 1);
    }
}
