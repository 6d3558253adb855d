//! The thread that waits for the messages of other replicas.

use std::thread;
use std::time::{Duration, Instant};

use mcp_proto::server::Inbox;
use redis::{Connection, PubSub, RedisResult, Value};

use crate::connector::{Connector, IO_TIMEOUT};

/// The others take a replica for gone if it stays silent for some seconds after the store is back.
const RETRY_DELAY: Duration = Duration::from_millis(200);
/// How often the thread looks whether the server has stopped.
const STOP_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A connection that only reads would never notice that its peer is gone.
const PING_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) fn run(connector: &Connector, channels: &[String], inbox: &Inbox) {
    while !inbox.is_closed() {
        let mut connection = match subscribe(connector, channels) {
            Ok(connection) => connection,
            Err(error) => {
                connector.report_failure(&error);
                inbox.set_listening(false);
                thread::sleep(RETRY_DELAY);
                continue;
            }
        };
        connector.report_success();
        inbox.set_listening(true);
        let mut messages = connection.as_pubsub();
        if let Err(error) = deliver(&mut messages, inbox) {
            connector.report_failure(&error);
            inbox.set_listening(false);
            // Dropping it would wait for the server to confirm the end of the subscriptions.
            let _it_is_broken = messages.set_read_timeout(Some(Duration::from_millis(1)));
            thread::sleep(RETRY_DELAY);
        }
    }
}

/// `PubSub::subscribe` would take a refusal for a confirmation.
fn subscribe(connector: &Connector, channels: &[String]) -> RedisResult<Connection> {
    let mut connection = connector.connect()?;
    connection.send_packed_command(&redis::cmd("SUBSCRIBE").arg(channels).get_packed_command())?;
    for _ in channels {
        connection.recv_response()?.extract_error()?;
    }
    Ok(connection)
}

fn deliver(messages: &mut PubSub<'_>, inbox: &Inbox) -> RedisResult<()> {
    let mut last_received = Instant::now();
    messages.set_read_timeout(Some(STOP_CHECK_INTERVAL))?;
    while !inbox.is_closed() {
        match messages.get_message() {
            Ok(message) => inbox.deliver(message.get_payload_bytes().into()),
            Err(error) if !error.is_timeout() => return Err(error),
            Err(_) if last_received.elapsed() < PING_INTERVAL => continue,
            Err(_) => {
                messages.set_read_timeout(Some(IO_TIMEOUT))?;
                messages.ping::<Value>()?;
                messages.set_read_timeout(Some(STOP_CHECK_INTERVAL))?;
            }
        }
        last_received = Instant::now();
    }
    Ok(())
}
