//! Lists or calls the tools of any server, through a reqwest client that the program sets up itself.
//!
//! `http.rs` is the part to copy. If all you want is HTTP/2, the driver's feature `reqwest` has a plug-in
//! ready. Run this in `examples/`:
//!
//! ```sh
//! cargo run -p reqwest-client -- tools http://127.0.0.1:9382/mcp
//! cargo run -p reqwest-client -- call http://127.0.0.1:9382/mcp echo '{"text":"hi"}'
//! ```

mod http;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use mcp_transport_tokio::{Client, Command, Config, Endpoint, Json, Target};

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Seconds that connecting and the call may each take
    #[arg(long, global = true, default_value_t = 60.0)]
    timeout: f64,
    /// A header, as 'Name: value'
    #[arg(short = 'H', long = "header", global = true)]
    headers: Vec<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List the tools of SERVER, a URL or a command line
    Tools { server: String },
    /// Call one of them
    Call {
        server: String,
        tool: String,
        #[arg(value_parser = str::parse::<Json>)]
        arguments: Option<Json>,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let (Action::Tools { server } | Action::Call { server, .. }) = &arguments.action;
    let timeout = Duration::try_from_secs_f64(arguments.timeout)?;
    let config = Config::new().with_timeout(timeout).with_connect_timeout(timeout);
    let builder = Client::builder().config(config).http_client(http::Reqwest::new(http_settings())?);
    let client = builder.connect(target(server, &arguments.headers)?).await?;
    let outcome = act(&client, &arguments).await;
    client.close().await;
    outcome
}

/// The program's own choices go here: proxies, client certificates, a pool's size.
fn http_settings() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "ring builds quickly; reqwest's feature `rustls` brings aws-lc instead")]
    let _installed_already = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().connect_timeout(Duration::from_secs(30))
}

fn target(server: &str, headers: &[String]) -> Result<Target, Box<dyn Error>> {
    if !server.starts_with("http://") && !server.starts_with("https://") {
        return Ok(Command::parse(server)?.into());
    }
    let mut endpoint = Endpoint::new(server);
    for header in headers {
        let (name, value) = header.split_once(':').ok_or("write a header as 'Name: value'")?;
        endpoint = endpoint.with_header(name, value);
    }
    Ok(endpoint.into())
}

async fn act(client: &Client, Arguments { action, json, .. }: &Arguments) -> Result<(), Box<dyn Error>> {
    match action {
        Action::Tools { .. } if *json => println!("{}", Json::encode(&client.list_tools().await?)?),
        Action::Tools { .. } => {
            for tool in client.list_tools().await? {
                println!("{}", tool.name());
            }
        }
        Action::Call { tool, arguments, .. } => {
            let result = client.call_tool(tool, arguments).await?;
            println!("{}", if *json { Json::encode(&result)?.to_string() } else { result.text().into() });
            if result.is_error() {
                return Err("the tool reported an error".into());
            }
        }
    }
    Ok(())
}
