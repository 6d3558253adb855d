//! Sends each subcommand to its module in `commands`.

use crate::arguments::{Action, Arguments};
use crate::commands::{
    Outcome, bridge, call, check, demo, info, login, prompts, request, resources, servers, skills, tools,
    watch,
};
use crate::options::Options;
use crate::output;
use crate::session::Server;
use crate::values::Values;

pub fn run(action: Action, options: &Options) -> Outcome {
    let json = options.json;
    let find = |server: String| Server::find(&server, options);
    match action {
        Action::Demo { serve: None } => demo::tour(options),
        Action::Demo { serve: Some(address) } => demo::serve(&address),
        Action::Info { server } => find(server)?.run(|client| info::show(client, json)),
        Action::Ping { server, count } => find(server)?.run(|client| info::ping(client, count, json)),
        Action::Tools { server, tool, formats } => tools::run(&find(server)?, tool.as_deref(), formats),
        Action::Call { server, tool, arguments, session, save } => {
            let server = find(server)?;
            server.require_tool(&tool)?;
            let (values, folder) = (Values::read(&arguments)?, save.folder()?);
            server.run_interactive(&session, |client| call::run(client, &tool, values, folder, json))
        }
        Action::Resources { server, uri: None, .. } => {
            find(server)?.run(|client| resources::list(client, json))
        }
        Action::Resources { server, uri: Some(uri), session, save } => {
            let (server, folder) = (find(server)?, save.folder()?);
            server.run_interactive(&session, |client| resources::read(client, &uri, folder, json))
        }
        Action::Prompts { server, name: None, .. } => find(server)?.run(|client| prompts::list(client, json)),
        Action::Prompts { server, name: Some(name), arguments, session, save } => {
            let (server, values, folder) = (find(server)?, Values::read(&arguments)?, save.folder()?);
            server.run_interactive(&session, |client| prompts::get(client, &name, values, folder, json))
        }
        Action::Skills { server, skill: None, .. } => find(server)?.run(|client| skills::list(client, json)),
        Action::Skills { server, skill: Some(skill), file: None, .. } => {
            find(server)?.run(|client| skills::show(client, &skill, json))
        }
        Action::Skills { server, skill: Some(skill), file: Some(file), save } => {
            let (server, folder) = (find(server)?, save.folder()?);
            server.run(|client| skills::read(client, &skill, &file, folder, json))
        }
        Action::Request { server, method, params, session } => {
            request::run(&find(server)?, method, Values::read(&params)?, &session)
        }
        Action::Watch { server, flags } => watch::run(&find(server)?, &flags),
        Action::Check { server } => check::run(&find(server)?),
        Action::Login { server, flags } => {
            let Server { target, entry, .. } = find(server)?;
            login::log_in(target, entry.as_ref(), &flags, options)
        }
        Action::Logout { server } => {
            let Server { target, entry, .. } = find(server)?;
            login::log_out(target, entry.as_ref(), options)
        }
        Action::Bridge(flags) => bridge::run(&flags, options),
        Action::Servers => servers::run(options),
        Action::Completions { shell } => output::text(&Arguments::completions(shell)),
    }
}
