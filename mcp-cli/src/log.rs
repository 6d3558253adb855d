//! Shows the library's warnings on stderr, and with `-v` its wire exchange.

use std::fmt::Debug;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::output::note;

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
            && (self.is_verbose || *metadata.level() <= Level::WARN)
    }

    fn event(&self, event: &Event<'_>) {
        let prefix = match event.metadata().target() {
            "mcp::stderr" => "server: ",
            _ if *event.metadata().level() <= Level::WARN => "warning: ",
            _ => "",
        };
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => note(&format!("{prefix}{value:?}")),
            name => note(&format!("  {name}: {value:?}")),
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
