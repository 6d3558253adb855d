//! Sends a person to the login page, and gets the address that their browser ends at.

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, thread};

use mcp_transport_blocking::auth::{Cause, LoginRequest, LoopbackRedirect};

use super::Stdin;
use crate::output::note;

const MAX_ADDRESS_BYTES: u64 = 64 << 10;

/// Whether a person sits at a terminal on a machine that shows them no browser, as over SSH or in a container.
pub fn is_unavailable() -> bool {
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_desktop = if cfg!(any(windows, target_os = "macos")) {
        !is_set("SSH_CONNECTION")
    } else {
        ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set)
    };
    io::stdin().is_terminal() && !is_set("BROWSER") && !has_desktop
}

/// The address comes to the listener or is pasted, whichever happens first.
pub fn log_in(
    login: LoginRequest,
    listener: Option<LoopbackRedirect>,
    opens_browser: bool,
    stdin: Stdin,
) -> Result<String, Cause> {
    if listener.is_none() && stdin == Stdin::UsedByProtocol {
        return Err("the redirect URI leads elsewhere, so log in with `mcpctl login SERVER`".into());
    }
    // This is asked before the page is shown, when nothing on stdin can be an answer yet.
    let may_read = stdin == Stdin::Free && is_stdin_free();
    note(&format!("log in at {}", login.url()));
    if opens_browser {
        open(login.url());
    }
    let (sender, addresses) = mpsc::channel();
    if listener.is_none() || may_read {
        note("if the browser ends at a page that does not load, paste that page's address here");
        let (sender, login) = (sender.clone(), login.clone());
        thread::Builder::new().spawn(move || read_pasted(&login).map(|address| sender.send(address)))?;
    }
    match listener {
        Some(listener) => {
            thread::Builder::new()
                .spawn(move || listener.wait(&login).ok().map(|address| sender.send(address)))?;
        }
        None => drop(sender),
    }
    addresses.recv().map_err(|_| "the input ended before the browser's address was pasted".into())
}

/// The first line that answers this login.
fn read_pasted(login: &LoginRequest) -> Option<String> {
    loop {
        let mut line = Vec::new();
        io::stdin()
            .lock()
            .take(MAX_ADDRESS_BYTES)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line);
        let address = line.trim().trim_matches(['"', '\'', '<', '>']);
        if login.is_answered_by(address) {
            return Some(address.into());
        }
        if !address.is_empty() {
            note("that is not this login's address; paste all of it, with its `code` and `state`");
        }
    }
}

/// Input that is there already is meant for a script's later commands.
#[cfg(unix)]
fn is_stdin_free() -> bool {
    !crate::signals::is_in_background() && rustix::io::ioctl_fionread(io::stdin()) == Ok(0)
}

#[cfg(not(unix))]
fn is_stdin_free() -> bool {
    io::stdin().is_terminal()
}

/// The server chose the URL, so it passes through no shell.
fn open(url: &str) {
    let (program, first) = match env::var_os("BROWSER").filter(|program| !program.is_empty()) {
        Some(program) => (program, None),
        None if cfg!(windows) => ("rundll32".into(), Some("url.dll,FileProtocolHandler")),
        None if cfg!(target_os = "macos") => ("open".into(), None),
        None => ("xdg-open".into(), None),
    };
    let mut browser = Command::new(program);
    browser.args(first).arg(url).env_remove(super::SECRET_VARIABLE);
    if browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_err() {
        note("no browser could be started; open that page yourself");
    }
}
