//! The client of the blocking driver, as the official conformance suite runs it.

use mcp_tests::conformance::{Scenario, accept_defaults, open_browser};
use mcp_transport_blocking::Client;
use mcp_transport_blocking::auth::{Cause, LoopbackRedirect};
use mcp_transport_blocking::model::SamplingResult;

fn main() -> Result<(), Cause> {
    let (scenario, redirect) = (Scenario::from_environment()?, LoopbackRedirect::bind(0)?);
    let (endpoint, signer, holder) = (scenario.endpoint(redirect.uri()), scenario.clone(), scenario.clone());
    let client = Client::builder()
        .on_elicitation(accept_defaults)
        .on_roots(|_| Ok(Vec::new()))
        .on_sampling(|_, _| Ok(SamplingResult::new("none", ["text"])))
        .on_assertion(move |claims| signer.sign(claims))
        .on_identity(move |_| holder.identity())
        .on_login(move |login| {
            open_browser(login.url());
            redirect.wait(&login)
        })
        .connect(endpoint)?;

    for call in scenario.calls(&client.list_tools()?) {
        client.call_tool(&call.name, call.arguments)?;
    }
    let server = client.server().ok_or("the client is not connected")?;
    if server.capabilities().has_extension("io.modelcontextprotocol/skills") {
        for skill in client.list_skills()? {
            for path in scenario.skill_files(&skill) {
                client.read_skill_file(&skill, &path)?;
            }
        }
    } else if server.capabilities().resources().is_some() {
        for resource in client.list_resources()? {
            client.read_resource(resource.uri())?;
        }
    }
    if server.capabilities().prompts().is_some() {
        for prompt in client.list_prompts()? {
            client.get_prompt(prompt.name(), ())?;
        }
    }
    client.close();
    Ok(())
}
