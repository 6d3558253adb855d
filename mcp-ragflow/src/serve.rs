//! Puts the tools on stdio or HTTP, until a signal stops them.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use mcp_transport_tokio::json;
use mcp_transport_tokio::server::{
    Counters, HttpResponse, Principal, RateLimit, Replies, RequestHead, Server, ServerOptions, Timeout,
};

use crate::backend::{Backend, Key, propagate_trace, with_causes};
use crate::settings::{Http, Settings};
use crate::{tools, watch};

/// How long calls in flight get after a signal. Docker kills after ten seconds.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);

pub async fn serve(settings: Settings) -> Result<(), Box<dyn Error>> {
    let Settings { base_url, proxy, backend_timeout, call_timeout, rate_limit, key, http, .. } = settings;
    let stop = stop_signal()?;
    let is_self_host = key.is_some();
    if let Some(proxy) = &proxy {
        tracing::info!("reaching RAGFlow through the proxy at {}", proxy.url());
    }
    let mut router = tools::router(Backend::new(base_url.clone(), proxy, backend_timeout)?, key)
        .with_middleware(propagate_trace);
    if let Some(calls) = rate_limit {
        router = router.with_middleware(RateLimit::new(calls, Duration::from_secs(60)));
    }
    if let Some(limit) = call_timeout {
        router = router.with_middleware(Timeout::new(limit));
    }
    let server = Server::new("ragflow-mcp-server", env!("CARGO_PKG_VERSION"), router);

    let Some(mut http) = http else {
        tracing::info!("serving RAGFlow at {base_url} on stdio");
        return tokio::select! {
            ended = server.serve_stdio() => Ok(ended.map_err(|error| with_causes(&error))?),
            () = stop => Ok(()),
        };
    };
    let mut options = options(&http, is_self_host);
    if let Some(store) = http.store.take() {
        tracing::info!("sharing /sse sessions with the replicas on {store:?}");
        options = options.with_shared_store(store);
    }
    let bound = server.with_options(options).bind((http.host.as_str(), http.port)).await;
    let listener = bound
        .map_err(|error| format!("cannot serve at {}:{}: {}", http.host, http.port, with_causes(&error)))?;
    if let Some(warning) = exposure_warning(listener.local_addr(), is_self_host) {
        tracing::warn!("{warning}");
    }
    let mode = if is_self_host { "self-host" } else { "host" };
    tracing::info!("serving RAGFlow at {base_url} in {mode} mode on {}", listener.url());

    stop.await;
    tracing::info!("stopping");
    if let Err(error) = listener.shutdown(SHUTDOWN_GRACE).await {
        tracing::warn!("{error}");
    }
    Ok(())
}

fn exposure_warning(address: SocketAddr, is_self_host: bool) -> Option<String> {
    (is_self_host && !address.ip().to_canonical().is_loopback()).then(|| {
        format!(
            "self-host mode on {address}: anyone who can connect uses the configured key. \
             Use --mode=host, or keep the port private"
        )
    })
}

fn options(http: &Http, is_self_host: bool) -> ServerOptions {
    let mut options = ServerOptions::new()
        .with_sessions(false)
        .with_replies(if http.has_json_replies { Replies::Json } else { Replies::Sse })
        .with_public_prefix(&http.public_prefix)
        .with_route("/healthz", |_| HttpResponse::json(200, json!({ "status": "ok" })));
    options = http.allowed_hosts.iter().fold(options, ServerOptions::with_allowed_host);
    options = http.allowed_origins.iter().fold(options, ServerOptions::with_allowed_origin);
    if http.has_metrics {
        let counters = Counters::new();
        options = options
            .with_counters(counters.clone())
            .with_route("/metrics", move |_| watch::metrics(counters.counts()));
    }
    if !http.has_sse {
        options = options.without_legacy_sse();
    }
    if !http.has_streamable {
        options = options.without_streamable_http();
    }
    if is_self_host { options } else { options.with_authentication(authenticate) }
}

/// Only RAGFlow checks whether a key is valid. As the caller's id, it also ties an event stream to whoever opened it.
fn authenticate(head: &RequestHead) -> Result<Principal, HttpResponse> {
    let others = ["api_key", "x-api-key", "api-key"].into_iter().filter_map(|name| head.headers().get(name));
    let key = head.bearer_token().into_iter().chain(others).find_map(Key::new).ok_or_else(|| {
        HttpResponse::json(401, json!({ "error": "Missing or invalid authorization header" }))
            .with_header("www-authenticate", "Bearer")
    })?;
    Ok(Principal::new(key.reveal()).with_data(key))
}

/// Listens from now on, so that no signal is missed while the server starts.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

#[cfg(test)]
mod tests {
    #[test]
    fn warns_of_self_host_mode_beyond_loopback() {
        let exposure_warning =
            |address: &str, is_self_host| super::exposure_warning(address.parse().unwrap(), is_self_host);
        for public in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(
                exposure_warning(public, true)
                    .unwrap()
                    .contains("anyone who can connect uses the configured key")
            );
            assert_eq!(exposure_warning(public, false), None);
        }
        for local in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert_eq!(exposure_warning(local, true), None);
        }
    }
}
