//! The client's end: a dialer that copies between a `Channel` and a WebSocket.

use futures_util::{SinkExt, StreamExt};
use mcp_driver::{Cause, Channel, Client, ClientBuilder, Error, ErrorKind, errors};
use mcp_transport_tokio::plug_ins::TokioRuntime;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};

/// Makes a client that dials `url` for its first call, and again whenever the connection is lost.
pub fn build(builder: ClientBuilder, url: &str, token: &str) -> Result<Client, Cause> {
    let mut request = url.into_client_request()?;
    request.headers_mut().insert("authorization", format!("Bearer {token}").try_into()?);
    Ok(builder.build_dialer(TokioRuntime::current(), move |channel| dial(request.clone(), channel))?)
}

/// Runs one connection, from its handshake to its end.
async fn dial(request: Request, channel: Channel) -> Result<(), Error> {
    // Each message is one frame, so the limit for messages is enough.
    let config = WebSocketConfig::default().max_frame_size(WebSocketConfig::default().max_message_size);
    let connected = tokio_tungstenite::connect_async_with_config(request, Some(config), true).await;
    let (mut sender, mut receiver) = connected.map_err(refusal)?.0.split();
    let write = async {
        while let Some(message) = channel.next_message().await {
            sender.send(Message::Text(message.try_into()?)).await?;
        }
        sender.close().await
    };
    let read = async {
        while let Some(frame) = receiver.next().await {
            if let Message::Text(message) = frame? {
                channel.handle_message(message);
            }
        }
        Ok::<_, tungstenite::Error>(())
    };
    // Side by side, as a server may stop reading until we have read its output.
    tokio::select! {
        Err(cause) = write => Err(errors::broken(cause)),
        outcome = read => outcome.map_err(errors::broken),
    }
}

fn refusal(cause: tungstenite::Error) -> Error {
    let kind = match &cause {
        tungstenite::Error::Http(response) if response.status() == 401 => ErrorKind::Unauthorized,
        _ => ErrorKind::Connect,
    };
    Error::new(kind, "cannot open the WebSocket").with_source(cause)
}
