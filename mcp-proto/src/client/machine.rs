use alloc::string::String;
use core::fmt;
use core::time::Duration;

use bytes::Bytes;

#[cfg(feature = "http")]
use super::HttpRequest;
#[cfg(feature = "auth")]
use super::auth::{AuthAction, AuthAnswer, AuthStep};
use super::engine::{Engine, Listening, TransportKind};
#[cfg(feature = "http")]
use super::http::{Endpoint, ExchangeEnd, ExchangeId, Http, HttpAction};
use super::stream::Stream;
use super::{CallId, Command, Config, Event, InputCall, InputId, Link, ProcessAction, Request};
use crate::base::secrets::Secrets;
use crate::model::ServerInfo;
use crate::{Error, ErrorKind, Instant, Json, RpcError};

/// A client with no IO, clock or thread. Commands and `handle_*` go in, and `poll_*` comes out.
///
/// After putting anything in, poll until nothing is left, and wake up at
/// [`poll_timeout`](Self::poll_timeout). Besides that, each transport has its own few methods:
///
/// | Made by | Out | In |
/// |---|---|---|
/// | [`over_stream`](Self::over_stream), bytes | `poll_transmit` | `handle_input`, `handle_disconnect` |
/// | [`over_stream`](Self::over_stream), whole messages | `poll_message` | `handle_message`, `handle_disconnect` |
/// | [`over_process`](Self::over_process) | those, and `poll_process` | those, and `handle_stderr` |
/// | [`over_dialer`](Self::over_dialer) | those of a stream, and `poll_process` | those of a stream |
/// | `over_http` | `poll_http` | `handle_head`, `handle_body`, `handle_end` |
/// | `over_http`, with OAuth | those, and `poll_auth` | those, and `handle_auth` |
///
/// Methods may be called in any order. Stale ids and the methods of another transport are ignored, and
/// time that runs backwards stands still. The client connects when the first call needs it, and again
/// when the connection is lost.
///
/// ```
/// use mcp_proto::client::{Client, Config, Event, Request};
/// use mcp_proto::model::ListToolsResult;
/// use mcp_proto::Instant;
///
/// let (mut client, now) = (Client::over_stream(Config::new()), Instant::ZERO);
/// let call = client.call(now, Request::list_tools())?;
/// for reply in [
///     r#"{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}"#,
///     r#"{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"add"}]}}"#,
/// ] {
///     let _to_write = client.poll_transmit().unwrap();
///     client.handle_input(now, format!("{reply}\n"));
/// }
/// let Some(Event::Finished(id, result)) = client.poll_event() else { panic!() };
/// assert_eq!(id, call);
/// assert_eq!(ListToolsResult::from(result?).tools()[0].name(), "add");
/// # Ok::<(), mcp_proto::Error>(())
/// ```
pub struct Client {
    engine: Engine,
    binding: Binding,
}

enum Binding {
    Stream(Stream),
    #[cfg(feature = "http")]
    Http(Http),
}

/// Runs the same code on whichever binding there is.
macro_rules! either {
    ($binding:expr, $name:ident => $body:expr) => {
        match $binding {
            Binding::Stream($name) => $body,
            #[cfg(feature = "http")]
            Binding::Http($name) => $body,
        }
    };
}

impl Client {
    /// A client on a stream that is open already, and is gone for good when it ends.
    pub fn over_stream(config: Config) -> Self {
        let engine = Engine::new(config, TransportKind::Stream, Secrets::default());
        Self { binding: Binding::Stream(Stream::new(&engine)), engine }
    }

    /// A client that has its driver start, stop and restart the server's process.
    pub fn over_process(config: Config, command: &Command) -> Self {
        let engine = Engine::new(config, TransportKind::Process, command.secrets());
        Self { binding: Binding::Stream(Stream::new(&engine)), engine }
    }

    /// A client that has its driver connect, and connect again when the stream is lost.
    ///
    /// It asks for that through [`poll_process`](Self::poll_process): `Start` means to dial, `CloseInput` to
    /// close the writing half, and `Terminate` or `Kill` to hang up.
    pub fn over_dialer(config: Config) -> Self {
        let engine = Engine::new(config, TransportKind::Dialed, Secrets::default());
        Self { binding: Binding::Stream(Stream::new(&engine)), engine }
    }

    /// A client on HTTP. It fails if a setting of the endpoint is wrong.
    ///
    /// The endpoint's proxy, resolver and roots are the driver's to honour or refuse: see `Endpoint::network`.
    #[cfg(feature = "http")]
    pub fn over_http(config: Config, endpoint: &Endpoint) -> Result<Self, Error> {
        let http = Http::new(endpoint)?;
        #[cfg(feature = "auth")]
        let config = match &endpoint.oauth {
            Some(oauth) => oauth.declare(config),
            None => config,
        };
        let mut engine = Engine::new(config, http.first_transport(), endpoint.secrets.clone());
        engine.watch_address(endpoint.url()?, endpoint.is_on_unix_socket());
        Ok(Self { engine, binding: Binding::Http(http) })
    }

    /// Starts a call, which ends with one [`Event::Finished`]. If it is refused here, it has no event.
    pub fn call<T>(&mut self, now: Instant, request: Request<T>) -> Result<CallId, Error> {
        #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
        return self.start_watched_call(now, request);
        #[cfg(not(all(feature = "tracing", target_has_atomic = "ptr")))]
        self.start_call(now, request)
    }

    fn start_call<T>(&mut self, now: Instant, request: Request<T>) -> Result<CallId, Error> {
        let action = request.action?;
        #[cfg(feature = "auth")]
        if matches!(action, super::action::Action::LogOut) {
            return self.log_out(now, request.options);
        }
        #[cfg(feature = "http")]
        if let Some(headers) = &request.options.headers {
            let Binding::Http(http) = &self.binding else { return Err(no_headers()) };
            http.accept_headers(&mut self.engine, headers)?;
        }
        self.step(now, |engine, _| engine.call(action, request.options))
    }

    /// Ends a call now, and tells the server if the request was sent.
    pub fn cancel(&mut self, now: Instant, call: CallId) {
        self.step(now, |engine, _| engine.abort(call, ErrorKind::Cancelled, "was cancelled"));
    }

    /// Answers an [`Event::InputRequested`].
    pub fn answer(&mut self, now: Instant, input: InputId, answer: Result<Json, RpcError>) {
        self.step(now, |engine, _| engine.answer(input, answer));
    }

    /// The call that an open [`Event::InputRequested`] belongs to, or `None` if that cannot be known.
    pub fn input_call(&self, input: InputId) -> Option<InputCall> {
        self.engine.input_call(input)
    }

    /// Fails all calls and ends the session or the process, within `timeout` or else the configured time.
    /// Keep driving the client until [`is_closed`](Self::is_closed).
    ///
    /// A later call can shorten that time, and never extends it.
    pub fn close(&mut self, now: Instant, timeout: Option<Duration>) {
        self.step(now, |engine, binding| {
            engine.end(Error::new(ErrorKind::Closed, "the client is closed"));
            either!(binding, binding => binding.close(engine, timeout));
        });
    }

    /// Whether the client has ended. Poll it one last time before dropping it.
    pub fn is_closed(&self) -> bool {
        either!(&self.binding, binding => binding.is_closed())
    }

    /// Whether no call, request for input or unsent message is left.
    pub fn is_idle(&self) -> bool {
        self.engine.is_idle()
    }

    /// What the server said of itself in the last handshake that succeeded.
    pub fn server(&self) -> Option<&ServerInfo> {
        self.engine.server()
    }

    /// The state of the connection, to compare with an earlier one.
    pub fn link(&self) -> Link {
        self.engine.link(match &self.binding {
            Binding::Stream(_) => Listening::No,
            #[cfg(feature = "http")]
            Binding::Http(http) => http.get_stream(),
        })
    }

    /// Why a handshake last failed, or the stream that carried every call last ended.
    #[cfg(feature = "config")]
    pub(super) fn last_loss(&self) -> Option<Error> {
        self.engine.last_loss()
    }

    /// The next thing that the application may want to know.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.engine.poll_event()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next needed.
    pub fn poll_timeout(&self) -> Option<Instant> {
        either!(&self.binding, binding => binding.poll_timeout())
            .into_iter()
            .chain(self.engine.poll_timeout())
            .min()
    }

    /// Lets time pass. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.step(now, |_, _| {});
    }

    /// The text with every credential that the client knows replaced by `***`, for a driver's own logs.
    pub fn mask(&self, text: &[u8]) -> String {
        self.engine.secrets.mask_bytes(text)
    }

    /// While this is on, the log of the wire waits for [`poll_wire_log`](Self::poll_wire_log) instead of
    /// going to `tracing`. It is for a driver that holds a lock, or has no `tracing`.
    pub fn collect_wire_log(&mut self, is_on: bool) {
        if is_on != self.engine.wire_log.is_some() {
            self.engine.wire_log = is_on.then(Default::default);
        }
    }

    /// The next line of what was sent and received, with credentials masked.
    pub fn poll_wire_log(&mut self) -> Option<String> {
        self.engine.wire_log.as_mut()?.pop_front()
    }

    /// Moves the clock, deals with what fell due, and only then does `work`.
    fn step<T>(&mut self, now: Instant, work: impl FnOnce(&mut Engine, &mut Binding) -> T) -> T {
        self.engine.now = self.engine.now.max(now);
        if self.poll_timeout().is_some_and(|at| at <= self.engine.now) {
            self.engine.handle_timeout();
            either!(&mut self.binding, binding => {
                binding.sync(&mut self.engine);
                binding.handle_timeout(&mut self.engine);
                binding.sync(&mut self.engine);
            });
        }
        let result = work(&mut self.engine, &mut self.binding);
        either!(&mut self.binding, binding => binding.sync(&mut self.engine));
        result
    }
}

/// For [watching](crate::watch) it.
#[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
impl Client {
    /// What it has done so far, and what it has open.
    pub fn counts(&self) -> crate::watch::Counts {
        match &self.binding {
            Binding::Stream(_) => self.engine.counts(0),
            #[cfg(feature = "http")]
            Binding::Http(http) => self.engine.counts(http.open_streams()),
        }
    }

    /// Keeps its spans and events from running the subscriber inside its methods, for a driver that holds a lock.
    ///
    /// From now on, and with no lock held, show each request to the tracer before [`call`](Self::call) gets it,
    /// and emit what [`poll_report`](Self::poll_report) gives. The wire is logged only while it is
    /// [collected](Self::collect_wire_log).
    pub fn defer_tracing(&mut self) -> super::Tracer {
        self.engine.watch.reports.get_or_insert_default();
        self.engine.tracer()
    }

    /// The next event, or end of a span, that was [deferred](Self::defer_tracing).
    pub fn poll_report(&mut self) -> Option<super::Report> {
        self.engine.watch.reports.as_mut()?.pop_front()
    }

    fn start_watched_call<T>(&mut self, now: Instant, mut request: Request<T>) -> Result<CallId, Error> {
        if self.engine.watch.reports.is_none() && crate::watch::is_wanted(tracing::Level::INFO) {
            self.engine.tracer().begin(&mut request);
        }
        let span = self.engine.watch_call(&request.options);
        self.start_call(now, request).inspect_err(|error| self.engine.watch_unsent(span, error))
    }
}

/// For streams and processes.
#[cfg_attr(not(feature = "http"), expect(irrefutable_let_patterns))]
impl Client {
    /// The next lines to write. Ask only when you can write: until then, a call can end unsent.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        let Binding::Stream(stream) = &mut self.binding else { return None };
        stream.poll_transmit(&mut self.engine).map(Bytes::from)
    }

    /// Like [`poll_transmit`](Self::poll_transmit), but one message at a time and with no line end.
    pub fn poll_message(&mut self) -> Option<Bytes> {
        let Binding::Stream(stream) = &mut self.binding else { return None };
        stream.poll_message(&mut self.engine).map(Bytes::from)
    }

    /// Whether it is worth waking a writer to call one of those two.
    pub fn wants_write(&self) -> bool {
        matches!(&self.binding, Binding::Stream(stream) if stream.has_transmit(&self.engine))
    }

    /// The next thing to do to the server's process.
    pub fn poll_process(&mut self) -> Option<ProcessAction> {
        let Binding::Stream(stream) = &mut self.binding else { return None };
        stream.poll_process()
    }

    /// Takes bytes that were read, cut anywhere. None at all do not mean the end.
    pub fn handle_input(&mut self, now: Instant, input: impl Into<Bytes>) {
        self.on_stream(now, |engine, stream| stream.handle_input(engine, input.into()));
    }

    /// Takes one whole message.
    pub fn handle_message(&mut self, now: Instant, message: impl Into<Bytes>) {
        self.on_stream(now, |engine, stream| stream.handle_message(engine, message.into()));
    }

    /// Takes the process's stderr, whose tail explains a crash.
    pub fn handle_stderr(&mut self, now: Instant, output: &[u8]) {
        self.on_stream(now, |engine, _| engine.stderr_tail.note(output));
    }

    /// The stream or the process has ended. `cause` is usually of the kind [`ErrorKind::Disconnected`].
    pub fn handle_disconnect(&mut self, now: Instant, cause: Error) {
        self.on_stream(now, |engine, stream| stream.handle_disconnect(engine, cause));
    }

    fn on_stream(&mut self, now: Instant, work: impl FnOnce(&mut Engine, &mut Stream)) {
        self.step(now, |engine, binding| {
            if let Binding::Stream(stream) = binding {
                work(engine, stream);
            }
        });
    }
}

/// For HTTP. The driver reports what it got, and never reads a status or a header itself.
#[cfg(feature = "http")]
impl Client {
    /// The next exchange to start or abort.
    pub fn poll_http(&mut self) -> Option<HttpAction> {
        let Binding::Http(http) = &mut self.binding else { return None };
        http.poll_action(&mut self.engine)
    }

    /// Takes a response's status and headers.
    pub fn handle_head<'a>(
        &mut self,
        now: Instant,
        exchange: ExchangeId,
        status: u16,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) {
        self.on_http(now, |engine, http| http.handle_head(engine, exchange, status, headers));
    }

    /// Takes a piece of a response's body, cut anywhere and without the framing of chunks.
    pub fn handle_body(&mut self, now: Instant, exchange: ExchangeId, piece: impl Into<Bytes>) {
        self.on_http(now, |engine, http| http.handle_body(engine, exchange, piece.into()));
    }

    /// Takes the end of an exchange.
    pub fn handle_end(&mut self, now: Instant, exchange: ExchangeId, end: ExchangeEnd) {
        self.on_http(now, |engine, http| http.handle_end(engine, exchange, end));
    }

    /// Sets a header on every later request to the server, in place of the endpoint's of that name.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let Binding::Http(http) = &mut self.binding else { return Err(no_headers()) };
        http.set_header(&mut self.engine, name, value)?;
        self.engine.on_header_changed();
        Ok(())
    }

    /// Leaves a header of the application's off every later request.
    pub fn remove_header(&mut self, name: &str) {
        if let Binding::Http(http) = &mut self.binding {
            http.remove_header(&mut self.engine, name);
            self.engine.on_header_changed();
        }
    }

    /// Sets a header on a request that is about to be sent, and masks its value from now on. It leaves alone
    /// a request of OAuth, and a header that the request's call set.
    pub fn fill_header(&mut self, request: &mut HttpRequest, name: &str, value: &str) -> Result<(), Error> {
        let Binding::Http(http) = &self.binding else { return Err(no_headers()) };
        http.fill_header(&mut self.engine, request, name, value)
    }

    /// Fails unless the application may set this header. It may not set the protocol's, nor `Authorization`
    /// beside OAuth.
    pub fn check_header_name(&self, name: &str) -> Result<(), Error> {
        let Binding::Http(http) = &self.binding else { return Err(no_headers()) };
        http.check_header_name(name)
    }

    fn on_http(&mut self, now: Instant, work: impl FnOnce(&mut Engine, &mut Http)) {
        self.step(now, |engine, binding| {
            if let Binding::Http(http) = binding {
                work(engine, http);
            }
        });
    }
}

#[cfg(feature = "http")]
fn no_headers() -> Error {
    Error::new(ErrorKind::Invalid, "only a client on HTTP has headers")
}

/// For an [`Endpoint`] with OAuth.
#[cfg(feature = "auth")]
impl Client {
    /// The next thing that authorization needs of the application.
    pub fn poll_auth(&mut self) -> Option<AuthAction> {
        let Binding::Http(http) = &mut self.binding else { return None };
        http.poll_auth()
    }

    /// Takes the answer to that, or the reason why there is none.
    pub fn handle_auth(&mut self, now: Instant, step: AuthStep, answer: Result<AuthAnswer, Error>) {
        self.on_http(now, |engine, http| http.handle_auth(engine, step, answer));
    }

    fn log_out(&mut self, now: Instant, options: super::request::Options) -> Result<CallId, Error> {
        let call = self.step(now, |engine, binding| match binding {
            Binding::Http(http) => http.log_out(engine, options),
            Binding::Stream(_) => None,
        });
        call.unwrap_or_else(|| Err(Error::new(ErrorKind::Invalid, "only a client with OAuth can log out")))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Client");
        fields
            .field("transport", &self.engine.transport)
            .field("version", &self.engine.version())
            .finish_non_exhaustive()
    }
}
