//! One measurement of one side, each in fresh processes.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::load::{self, Connection};
use crate::meter::{self, Cost, micros};
use crate::sides::{Role, Setup, Side};
use crate::wire::{self, META};
use crate::work::{Ask, Work};

pub const USUAL: Setup = Setup { ask: Ask::Word, threads: 1, is_plain: false, is_in_axum: false };
pub const CONNECTIONS: usize = 32;
/// mcp-proxy takes milliseconds for each.
const BRIDGE_CALLS: usize = 3200;
const WRK_TIME: Duration = Duration::from_millis(150);
const IDLE_STREAMS: usize = 2000;

/// `program` is `timed` or `counted`.
fn command(program: &str, side: Side, role: Role) -> Command {
    let mut command = Command::new(path_of(program, side));
    command.arg(serde_json::to_string(&(side, role)).unwrap());
    command
}

/// The folder of the programs that `benches/run --before` has built.
pub fn before() -> Option<PathBuf> {
    std::env::var_os("BEFORE").map(PathBuf::from)
}

fn path_of(program: &str, side: Side) -> PathBuf {
    let earlier = before().filter(|_| side == Side::Before);
    earlier.map_or_else(
        || std::env::current_exe().unwrap().with_file_name(program),
        |folder| folder.join(program),
    )
}

pub fn alone(program: &str, side: Side, role: Role) -> Cost {
    let output = command(program, side, role).stderr(Stdio::inherit()).output().unwrap();
    serde_json::from_slice(&output.stdout).expect("a side failed")
}

/// Every client calls the floor's server.
pub fn client(program: &str, side: Side, path: &str, work: Work, is_blocking: bool) -> Cost {
    let server = Server::on_tokio("timed", Side::Floor, Setup { ask: work.ask, ..USUAL });
    let url = format!("http://{}{path}", server.address);
    alone(
        program,
        side,
        if is_blocking { Role::BlockingClient { url, work } } else { Role::Client { url, work } },
    )
}

pub struct Server {
    process: Child,
    address: String,
    is_counting: bool,
}

impl Server {
    pub fn on_tokio(program: &str, side: Side, setup: Setup) -> Self {
        let mut server = Self::start(|address| command(program, side, Role::Server { address, setup }));
        server.is_counting = program == "counted";
        server
    }

    pub fn blocking(side: Side) -> Self {
        Self::start(|address| command("timed", side, Role::BlockingServer { address }))
    }

    pub fn example(side: Side) -> Self {
        Self::start(|address| {
            let mut command = Command::new(path_of("async_server", side));
            command.arg(address);
            command
        })
    }

    /// `mcpctl bridge` in front of our echo server on stdio.
    pub fn bridge() -> Self {
        Self::in_front_of_echo("MCPCTL", |address| format!("bridge --listen {address}"))
    }

    /// PyPI's mcp-proxy in front of the same, without its log line for each request.
    pub fn mcp_proxy() -> Self {
        Self::in_front_of_echo("MCP_PROXY", |address| {
            format!("--log-level ERROR --host {}", address.replace(':', " --port "))
        })
    }

    /// `variable` holds the program's path.
    fn in_front_of_echo(variable: &str, arguments: fn(&str) -> String) -> Self {
        let program = std::env::var_os(variable).unwrap_or_else(|| panic!("benches/run sets {variable}"));
        let echo = command("timed", Side::Ours, Role::StdioServer);
        Self::start(|address| {
            let mut bridge = Command::new(program);
            bridge
                .args(arguments(&address).split(' '))
                .arg("--")
                .arg(echo.get_program())
                .args(echo.get_args());
            bridge
        })
    }

    fn start(command: impl FnOnce(String) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let process = command(address.clone()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (server, start) = (Self { process, address, is_counting: false }, Instant::now());
        while TcpStream::connect(&server.address).is_err() {
            assert!(start.elapsed() < Duration::from_secs(30), "a server did not start");
            std::thread::sleep(Duration::from_millis(5));
        }
        server
    }

    fn allocations(&mut self) -> f64 {
        if !self.is_counting {
            return 0.0;
        }
        writeln!(self.process.stdin.as_mut().unwrap()).unwrap();
        BufReader::new(self.process.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn under_load(self, work: Work) -> Cost {
        self.answering(work, async |address| Connection::stateless(address, work.ask).await)
    }

    pub fn on_sessions(self, work: Work) -> Cost {
        self.answering(work, Connection::in_session)
    }

    /// wrk sends one request again and again, as fast as it is answered.
    pub fn under_wrk(self) -> Cost {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/post.lua");
        let headers = wire::headers(Ask::Word).map(|(name, value)| format!("--header={name}: {value}"));
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--connections=32", "--duration=1s", "--script", script]).args(headers);
        wrk.arg(format!("http://{}/mcp", self.address)).args(["--", &wire::request(Ask::Word, 1, META)]);
        let before = meter::cpu(self.process.id());
        let wrk = wrk.stdout(Stdio::piped()).spawn().unwrap();
        // Its own shortest run is a second.
        std::thread::sleep(WRK_TIME);
        kill_process(Pid::from_child(&wrk), Signal::INT).unwrap();
        let report = String::from_utf8(wrk.wait_with_output().unwrap().stdout).unwrap();
        let cpu = meter::cpu(self.process.id()) - before;
        assert!(!report.contains("Non-2xx") && !report.contains("errors"), "{report}");
        let calls = report.split(" requests in ").next().and_then(|start| start.split_whitespace().last());
        Cost { cpu: micros(cpu) / calls.unwrap().parse::<f64>().unwrap(), ..Cost::default() }
    }

    /// On sessions, as mcp-proxy lacks revision 2026-07-28. The server behind the bridge is not counted.
    pub fn bridging(self) -> Cost {
        self.on_sessions(Work { ask: Ask::Word, calls: BRIDGE_CALLS, in_flight: CONNECTIONS })
    }

    fn answering(
        mut self,
        Work { calls, in_flight, .. }: Work,
        open: impl AsyncFn(&str) -> Connection,
    ) -> Cost {
        block_on(async {
            let mut connections = Vec::new();
            for _ in 0..in_flight {
                connections.push(open(&self.address).await);
            }
            load::call(&mut connections, calls / 4).await;
            let (allocations, cpu, start) =
                (self.allocations(), meter::cpu(self.process.id()), Instant::now());
            let latencies = load::call(&mut connections, calls).await;
            Cost {
                cpu: micros(meter::cpu(self.process.id()) - cpu) / calls as f64,
                allocations: (self.allocations() - allocations) / calls as f64,
                memory: meter::memory(self.process.id(), "VmHWM"),
                ..Cost::of(start.elapsed(), latencies)
            }
        })
    }

    pub fn with_idle_streams(self) -> Cost {
        block_on(async {
            let mut streams = vec![Connection::listening(&self.address).await];
            let before = meter::memory(self.process.id(), "VmRSS");
            for _ in 0..IDLE_STREAMS {
                streams.push(Connection::listening(&self.address).await);
            }
            Cost {
                memory: (meter::memory(self.process.id(), "VmRSS") - before) / IDLE_STREAMS as f64,
                ..Cost::default()
            }
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(300), work).await.unwrap() })
}

/// A clean release build of a side's minimal client: its crates, CPU seconds and stripped KiB.
pub fn minimal_client(side: Side) -> [f64; 3] {
    let package = ["minimal-ours", "minimal-rmcp", "minimal-floor"][side as usize];
    let folder = std::env::temp_dir().join(format!("{package}-{}", std::process::id()));
    let cargo = |arguments: &str| {
        let mut cargo = Command::new("cargo");
        cargo.args(arguments.split(' ')).args(["--locked", "--quiet", "--package", package]);
        let output = cargo
            .env("CARGO_TARGET_DIR", &folder)
            .env("CARGO_PROFILE_RELEASE_STRIP", "true")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let tree = cargo("tree --edges normal,build --prefix none --no-dedupe");
    let before = meter::cpu_of_children();
    cargo("build --release");
    let seconds = (meter::cpu_of_children() - before).as_secs_f64();
    let size = std::fs::metadata(folder.join("release").join(package)).unwrap().len();
    std::fs::remove_dir_all(folder).unwrap();
    [(tree.lines().collect::<BTreeSet<_>>().len() - 1) as f64, seconds, size as f64 / 1024.0]
}
