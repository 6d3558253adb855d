//! The checks of a launcher.

use std::time::Instant;

use super::{Checks, Duty, Outcome, Report, TIMEOUT, config, require, wait};
use crate::{Client, Command, ErrorKind, Launcher, Request, Runtime};

/// Answers the client's first message, with its own first argument and `$GIVEN` as its instructions.
const GREET: &str = r#"read -r _; printf '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{},"instructions":"%s|%s"}}\n' "$1" "$GIVEN""#;
/// A shell between the launcher and the program would change it.
const ARGUMENT: &str = "a  b; $HOME *";

/// Checks a [`Launcher`] that can start `sh`. Killing takes it about 4 s, as the client first asks.
pub fn check_launcher(runtime: impl Runtime + Clone, launcher: impl Launcher + Clone) -> Result<(), Report> {
    let mut checks = Checks::default();
    let mut start = |duty, script: &str, check: fn(Client) -> Outcome| {
        let command = Command::new("sh").args(["-c", script, "sh", ARGUMENT]).env("GIVEN", "set");
        let client =
            Client::builder().config(config()).launcher(launcher.clone()).build(runtime.clone(), command);
        checks.start(duty, move || check(client?));
    };
    start(Duty::PassOnUnchanged, &format!("{GREET}; read -r _"), passes_on_unchanged);
    start(Duty::ReportTheEnd, "echo last words >&2; exit 3", reports_the_end);
    start(Duty::Kill, &format!("trap '' TERM; {GREET}; exec sleep 30"), kills);
    checks.finish()
}

fn passes_on_unchanged(client: Client) -> Outcome {
    let server = wait(client.send(Request::connect()))?;
    let seen = server.instructions().unwrap_or_default();
    require(seen == format!("{ARGUMENT}|set"), format!("the argument and the variable arrived as {seen:?}"))
}

fn reports_the_end(client: Client) -> Outcome {
    let error =
        wait(client.send(Request::connect())).err().ok_or("a process that exits at once was connected to")?;
    require(error.kind() == ErrorKind::Disconnected, format!("an exit became: {error}"))?;
    require(
        error.to_string().contains("last words"),
        "the process's stderr was not passed on before its exit",
    )
}

fn kills(client: Client) -> Outcome {
    wait(client.send(Request::connect()))?;
    // Closing ends early only if the exit is reported.
    let (start, limit) = (Instant::now(), TIMEOUT + TIMEOUT / 2);
    wait(client.close_within(limit));
    require(
        start.elapsed() < limit,
        "a process that ignores SIGTERM did not end, or its end was not reported",
    )
}
