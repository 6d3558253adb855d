//! The server's end: each WebSocket is one stream of a shared `Service`.

use std::future::poll_fn;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use mcp_driver::{Cause, Instant};
use mcp_proto::server::Principal;
use mcp_proto::server::service::{Job, Peer, Service, StreamStep};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

/// Says whose a bearer token is.
type Authenticate = dyn Fn(&str) -> Option<Principal> + Send + Sync;

/// Serves each client whose token `authenticate` knows. It never returns.
pub async fn serve(
    listener: TcpListener,
    service: Service,
    authenticate: impl Fn(&str) -> Option<Principal> + Send + Sync + 'static,
) {
    let timer = service.timer();
    tokio::spawn(async move {
        while let Some(next) = timer.handle_timeout(now()) {
            while let Some(job) = timer.take_job() {
                tokio::spawn(run(job));
            }
            let _either_way = timeout(next - now(), poll_fn(|task| timer.poll_early(task))).await;
        }
    });
    let authenticate: Arc<Authenticate> = Arc::new(authenticate);
    loop {
        match listener.accept().await {
            Ok((socket, _)) => _ = tokio::spawn(serve_client(socket, service.clone(), authenticate.clone())),
            // The process may be out of sockets for the moment.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve_client(socket: TcpStream, service: Service, check: Arc<Authenticate>) -> Result<(), Cause> {
    let io_timeout = service.limits().io_timeout();
    let (socket, principal) = timeout(io_timeout, accept(socket, &service, &*check)).await??;
    let (mut sender, mut receiver) = socket.split();
    let (mut input, mut output) = service.stream(now(), Peer::local().with_principal(principal))?;
    let read = async {
        loop {
            match poll_fn(|task| input.poll(now(), task)).await {
                StreamStep::Read => match receiver.next().await {
                    Some(Ok(Message::Text(message))) => input.handle_message(message),
                    Some(Ok(_)) => {}
                    // No answer can reach the client any more.
                    Some(Err(_)) | None => return,
                },
                StreamStep::Run(job) => _ = tokio::spawn(run(job)),
                StreamStep::Done => std::future::pending().await,
            }
        }
    };
    let write = async {
        while let Some(message) = poll_fn(|task| output.poll_message(task)).await {
            timeout(io_timeout, sender.send(Message::Text(message.try_into()?))).await??;
        }
        Ok(timeout(io_timeout, sender.close()).await??)
    };
    // Returning drops the output, which cancels the calls in flight.
    tokio::select! {
        () = read => Ok(()),
        outcome = write => outcome,
    }
}

/// Answers the handshake. A web page cannot set `Authorization` here, so no other site's page gets in.
async fn accept(
    socket: TcpStream,
    service: &Service,
    authenticate: &Authenticate,
) -> Result<(WebSocketStream<TcpStream>, Principal), Cause> {
    let mut principal = None;
    #[allow(clippy::result_large_err, reason = "tungstenite sets this type")]
    let check = |request: &Request, response: Response| {
        let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
        principal = header.and_then(|value| value.strip_prefix("Bearer ")).and_then(authenticate);
        if principal.is_some() {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::default();
        *refusal.status_mut() = StatusCode::UNAUTHORIZED;
        Err(refusal)
    };
    let limit = Some(service.limits().message_size());
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    socket.set_nodelay(true)?;
    let socket = tokio_tungstenite::accept_hdr_async_with_config(socket, check, Some(config)).await?;
    Ok((socket, principal.ok_or("the token is unknown")?))
}

/// Runs a handler, and each job that follows it.
async fn run(job: Job) {
    let mut next = Some(job);
    while let Some(job) = next {
        next = if job.may_block() {
            let runtime = tokio::runtime::Handle::current();
            tokio::task::spawn_blocking(move || runtime.block_on(job)).await.ok().flatten()
        } else {
            job.await
        };
    }
}

fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::ZERO + START.elapsed()
}
