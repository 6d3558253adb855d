//! `mcpctl info` and `ping`.

use std::time::Instant;

use mcp_transport_blocking::{Client, Json, Object, Request};

use super::Outcome;
use crate::failure::Failure;
use crate::output;

pub fn show(client: &Client, json: bool) -> Outcome {
    let server = client.send(Request::connect())?;
    if json {
        return output::json(server.as_object().clone());
    }
    let offers = Json::from(server.capabilities().clone()).to_object().unwrap_or_default();
    let offers: Vec<&str> = offers.iter().map(|(name, _)| name).collect();
    let program = server.implementation();
    output::table([
        ["name", program.name()],
        ["version", program.version()],
        ["protocol", server.protocol_version().as_str()],
        ["capabilities", &offers.join(", ")],
    ])?;
    server.instructions().map_or(Ok(()), |instructions| output::text(&format!("\n{instructions}")))
}

pub fn ping(client: &Client, count: u16, json: bool) -> Outcome {
    let report = |what: &str, milliseconds: f64| -> Result<Json, Failure> {
        if !json {
            output::text(&format!("{what:7}  {milliseconds:.3} ms"))?;
        }
        Ok(milliseconds.into())
    };
    let connect = report("connect", milliseconds(client, Request::connect())?)?;
    let pings = (0..count).map(|_| report("ping", milliseconds(client, Request::ping())?));
    let pings = pings.collect::<Result<Vec<_>, _>>()?;
    if json { output::json(Object::new().with("connect_ms", connect).with("ping_ms", pings)) } else { Ok(()) }
}

fn milliseconds<T: From<Object>>(client: &Client, request: Request<T>) -> Result<f64, Failure> {
    let start = Instant::now();
    client.send(request)?;
    Ok(start.elapsed().as_micros() as f64 / 1000.0)
}
