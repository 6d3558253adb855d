//! The client of the tokio driver, as the official conformance suite runs it.

use mcp_tests::conformance::{Scenario, accept_defaults, open_browser};
use mcp_transport_tokio::Client;
use mcp_transport_tokio::auth::{Cause, LoopbackRedirect};
use mcp_transport_tokio::model::SamplingResult;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Cause> {
    let (scenario, redirect) = (Scenario::from_environment()?, LoopbackRedirect::bind(0)?);
    let (endpoint, signer, holder) = (scenario.endpoint(redirect.uri()), scenario.clone(), scenario.clone());
    let client = Client::builder()
        .on_elicitation(async |form, context| accept_defaults(form, context))
        .on_roots(async |_| Ok(Vec::new()))
        .on_sampling(async |_, _| Ok(SamplingResult::new("none", ["text"])))
        .on_assertion(move |claims| signer.sign(claims))
        .on_identity(move |_| std::future::ready(holder.identity()))
        .on_login(move |login| {
            open_browser(login.url());
            let redirect = redirect.clone();
            async move { redirect.wait(&login).await }
        })
        .connect(endpoint)
        .await?;

    for call in scenario.calls(&client.list_tools().await?) {
        client.call_tool(&call.name, call.arguments).await?;
    }
    let server = client.server().ok_or("the client is not connected")?;
    if server.capabilities().has_extension("io.modelcontextprotocol/skills") {
        for skill in client.list_skills().await? {
            for path in scenario.skill_files(&skill) {
                client.read_skill_file(&skill, &path).await?;
            }
        }
    } else if server.capabilities().resources().is_some() {
        for resource in client.list_resources().await? {
            client.read_resource(resource.uri()).await?;
        }
    }
    if server.capabilities().prompts().is_some() {
        for prompt in client.list_prompts().await? {
            client.get_prompt(prompt.name(), ()).await?;
        }
    }
    client.close().await;
    Ok(())
}
