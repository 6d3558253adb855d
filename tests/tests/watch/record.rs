//! A subscriber that keeps what it is told. Servers run on threads of their own, so it is the process's, and tests
//! take turns.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::drivers::PATIENCE;

pub const CLIENT: &str = "mcp::client";
pub const SERVER: &str = "mcp::server";
pub const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

type CallBack = Arc<dyn Fn() + Send + Sync>;

static TURN: Mutex<()> = Mutex::new(());
static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
static GREW: Condvar = Condvar::new();
static CALL_BACK: Mutex<Option<CallBack>> = Mutex::new(None);

/// An event, or a span that has closed. Its `target`, `level` and `parent` are among its fields.
#[derive(Clone, Debug, Default)]
pub struct Entry(BTreeMap<&'static str, String>);

/// One test's turn.
pub struct Record(#[expect(dead_code)] MutexGuard<'static, ()>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Record {
    pub fn start() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let targets = [CLIENT, SERVER, "watch"].map(|target| (target, Level::INFO));
            tracing_subscriber::registry()
                .with(Keeper)
                .with(tracing_opentelemetry::layer().with_tracer(crate::traces::tracer()))
                .with(Targets::new().with_targets(targets))
                .init();
        });
        let turn = lock(&TURN);
        lock(&CALL_BACK).take();
        lock(&ENTRIES).clear();
        Self(turn)
    }

    /// Has the subscriber run this whenever it is called.
    pub fn call_back(&self, call_back: impl Fn() + Send + Sync + 'static) {
        *lock(&CALL_BACK) = Some(Arc::new(call_back));
    }

    /// Waits for a span to close, and takes it.
    #[track_caller]
    pub fn span(&self, target: &str, name: &str) -> Entry {
        self.take(name, |entry| entry.get("target") == Some(target) && entry.get("otel.name") == Some(name))
    }

    /// Waits for an event whose reason has these words, and takes it.
    #[track_caller]
    pub fn event(&self, target: &str, message: &str, words: &str) -> Entry {
        self.take(&format!("{message}: {words}"), |entry| {
            (entry.get("target"), entry.get("message")) == (Some(target), Some(message))
                && entry.get("reason").unwrap_or_default().contains(words)
        })
    }

    /// All that has not been taken.
    pub fn rest(&self) -> String {
        format!("{:?}", lock(&ENTRIES))
    }

    #[track_caller]
    fn take(&self, what: &str, is_it: impl Fn(&Entry) -> bool) -> Entry {
        let waited = GREW.wait_timeout_while(lock(&ENTRIES), PATIENCE, |entries| !entries.iter().any(&is_it));
        let mut entries = waited.unwrap_or_else(PoisonError::into_inner).0;
        let Some(at) = entries.iter().position(is_it) else { panic!("no {what:?} in {entries:#?}") };
        entries.remove(at)
    }
}

impl Entry {
    pub fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    #[track_caller]
    pub fn has(&self, fields: &[(&str, &str)]) -> &Self {
        for (field, value) in fields {
            assert_eq!(self.get(field), Some(*value), "{field} of {self:#?}");
        }
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &[&str]) -> &Self {
        for word in words {
            assert!(!format!("{self:?}").contains(word), "{word} is in {self:#?}");
        }
        self
    }

    fn new(metadata: &Metadata<'_>, parent: Option<String>) -> Self {
        let own = [("target", metadata.target().into()), ("level", metadata.level().to_string())];
        Self(own.into_iter().chain(parent.map(|name| ("parent", name))).collect())
    }

    fn keep(self) {
        lock(&ENTRIES).push(self);
        GREW.notify_all();
    }
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct Keeper;

fn call_back() {
    let call_back = lock(&CALL_BACK).clone();
    call_back.inspect(|call_back| call_back());
}

fn name_of<'a, S: LookupSpan<'a>>(span: tracing_subscriber::registry::SpanRef<'a, S>) -> String {
    let extensions = span.extensions();
    extensions.get::<Entry>().and_then(|entry| entry.get("otel.name")).unwrap_or(span.name()).into()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Keeper {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        call_back();
        let span = cx.span(id).unwrap();
        let mut entry = Entry::new(span.metadata(), span.parent().map(name_of));
        attributes.record(&mut entry);
        span.extensions_mut().insert(entry);
    }

    fn on_record(&self, id: &Id, values: &tracing::span::Record<'_>, cx: Context<'_, S>) {
        call_back();
        values.record(cx.span(id).unwrap().extensions_mut().get_mut::<Entry>().unwrap());
    }

    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        call_back();
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        call_back();
        let mut entry = Entry::new(event.metadata(), cx.event_span(event).map(name_of));
        event.record(&mut entry);
        entry.keep();
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        call_back();
        cx.span(&id).unwrap().extensions_mut().remove::<Entry>().unwrap().keep();
    }
}
