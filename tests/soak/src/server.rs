//! The server, in a process of its own so that it can be measured and killed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mcp_transport_blocking::Object;
use mcp_transport_blocking::model::{Notification, Tool};
use mcp_transport_blocking::server::{Failure, Limits, Notifier, Router, ServerOptions};

use crate::usage::Usage;

/// The limit on connections of a server whose calls are limited.
pub const FEW_CONNECTIONS: usize = 256;

pub struct Server {
    child: Child,
    pub address: String,
    driver: &'static str,
    capacity: usize,
    journal: PathBuf,
}

impl Server {
    /// With a `capacity` of zero, it has the default limits.
    pub fn start(driver: &'static str, capacity: usize) -> Self {
        let journal = std::env::temp_dir().join(format!("mcp-soak-{}", std::process::id()));
        File::create_new(&journal).unwrap();
        // On an address that hardly anything else uses, the port is still free after a restart.
        let (child, address) = spawn(driver, "127.0.0.88:0", capacity, &journal);
        Self { child, address, driver, capacity, journal }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.child.id())
    }

    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.child = spawn(self.driver, &self.address, self.capacity, &self.journal).0;
    }

    /// How often the calls with the marks below `end` ran, in any of the server's lives.
    pub fn runs(&self, end: usize) -> Vec<usize> {
        let mut runs = vec![0; end];
        fs::read_to_string(&self.journal)
            .unwrap()
            .lines()
            .for_each(|mark| runs[mark.parse::<usize>().unwrap()] += 1);
        runs
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        fs::remove_file(&self.journal).unwrap();
    }
}

fn spawn(driver: &str, address: &str, capacity: usize, journal: &Path) -> (Child, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["serve", driver, address, &capacity.to_string()]).arg(journal);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address =
        BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the server did not start");
    (child, address.unwrap())
}

fn router(journal: &str) -> Router {
    let mark =
        |arguments: &Object| arguments.get("mark").map(ToString::to_string).ok_or(Failure::new("no mark"));
    let noted = |work: Duration| {
        let journal = File::options().append(true).open(journal).unwrap();
        move |arguments: Object, _| {
            (&journal).write_all((mark(&arguments)? + "\n").as_bytes())?;
            std::thread::sleep(work);
            mark(&arguments)
        }
    };
    let notifier = Notifier::new();
    Router::new()
        .with_notifier(notifier.clone())
        .tool_with(Tool::new("echo"), move |arguments: Object, _| async move { mark(&arguments) })
        .tool_with(Tool::new("noted"), noted(Duration::from_millis(1)))
        .tool_with(Tool::new("slow"), noted(Duration::from_secs(2)))
        .tool_with(Tool::new("announce"), move |(), _| {
            notifier.notify(Notification::tools_changed());
            Ok("announced")
        })
}

/// Serves until stdin ends, so that it never outlives the soak.
pub fn serve(driver: &str, address: &str, capacity: usize, journal: &str) {
    let few = Limits::default()
        .with_calls(capacity)
        .with_connections(FEW_CONNECTIONS)
        .with_connection_threads(FEW_CONNECTIONS);
    let options = ServerOptions::new().with_limits(if capacity == 0 { Limits::default() } else { few });
    let announce = |address| {
        std::thread::spawn(|| {
            std::process::exit(io::copy(&mut io::stdin(), &mut io::sink()).is_err().into())
        });
        println!("{address}");
    };
    if driver == "blocking" {
        let server =
            mcp_transport_blocking::server::Server::new("soak", "1", router(journal)).with_options(options);
        if address == "stdio" {
            return server.serve_stdio().unwrap();
        }
        let listener = server.bind(address).unwrap();
        announce(listener.local_addr());
        return listener.wait().unwrap();
    }
    let server = mcp_transport_tokio::server::Server::new("soak", "1", router(journal)).with_options(options);
    crate::driver::runtime().block_on(async {
        if address == "stdio" {
            return server.serve_stdio().await.unwrap();
        }
        let listener = server.bind(address).await.unwrap();
        announce(listener.local_addr());
        listener.wait().await.unwrap();
    });
}
