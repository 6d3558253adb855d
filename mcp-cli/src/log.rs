//! Shows the library's warnings on stderr, and with `-v` its wire exchange.

use std::fmt::Debug;
use std::sync::OnceLock;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::output::note;

const WIRE: &str = "mcp::wire";

type Observer = Box<dyn Fn(Line<'_>) + Send + Sync>;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// A line of the client's log, with secrets masked.
pub enum Line<'a> {
    Sent(&'a str),
    Received(&'a str),
    Warning(&'a str),
}

/// Passes on the wire exchange, and takes the warnings off stderr. It must come before the first client.
pub fn observe(observer: impl Fn(Line<'_>) + Send + Sync + 'static) {
    let _one_command_a_process = OBSERVER.set(Box::new(observer));
}

pub fn start(is_verbose: bool) {
    let _set_only_here = tracing::subscriber::set_global_default(Stderr { is_verbose });
}

struct Stderr {
    is_verbose: bool,
}

impl Subscriber for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // `tracing::enabled!` asks with metadata that is neither a span's nor an event's.
        // Other crates than ours would log headers unmasked.
        !metadata.is_span()
            && metadata.target().starts_with("mcp")
            && (self.is_verbose
                || *metadata.level() <= Level::WARN
                || (metadata.target() == WIRE && OBSERVER.get().is_some()))
    }

    fn event(&self, event: &Event<'_>) {
        if let Some(observer) = OBSERVER.get() {
            pass_on(event, observer);
            if !self.is_verbose {
                return;
            }
        }
        let prefix = match event.metadata().target() {
            "mcp::stderr" => "server: ",
            _ if *event.metadata().level() <= Level::WARN => "warning: ",
            _ => "",
        };
        let mut line = String::from(prefix);
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => line.insert_str(prefix.len(), &format!("{value:?}")),
            name => line.push_str(&format!(" {name}={value:?}")),
        });
        note(&line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

fn pass_on(event: &Event<'_>, observer: &Observer) {
    let (is_wire, is_warning) = (event.metadata().target() == WIRE, *event.metadata().level() <= Level::WARN);
    event.record(&mut |field: &Field, value: &dyn Debug| {
        let text = format!("{value:?}");
        match text.split_at_checked(3) {
            _ if field.name() != "message" => {}
            Some(("-> ", sent)) if is_wire => observer(Line::Sent(sent)),
            Some(("<- ", received)) if is_wire => observer(Line::Received(received)),
            _ if is_warning => observer(Line::Warning(&text)),
            _ => {}
        }
    });
}
