//! Both clients behind one face.

use std::time::Duration;

use mcp_transport_blocking::model::CallToolResult;
use mcp_transport_blocking::{Config, Error, Object, Request, Target};
use tokio::runtime::{Builder, Runtime};

pub enum Driver {
    Blocking,
    Tokio(Runtime),
}

pub enum Client<'a> {
    Blocking(mcp_transport_blocking::Client),
    Tokio(mcp_transport_tokio::Client, &'a Runtime),
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

impl Driver {
    pub fn named(name: &str) -> Self {
        match name {
            "blocking" => Self::Blocking,
            "tokio" => Self::Tokio(runtime()),
            _ => panic!("there is no driver named {name}"),
        }
    }

    pub fn name(&self) -> &'static str {
        if let Self::Blocking = self { "blocking" } else { "tokio" }
    }

    pub fn connect(&self, target: impl Into<Target>, revision: &str) -> Client<'_> {
        let config = Config::new().with_protocol_version(revision.into());
        match self {
            Self::Blocking => Client::Blocking(
                mcp_transport_blocking::Client::builder().config(config).connect(target).unwrap(),
            ),
            Self::Tokio(runtime) => {
                let connecting = mcp_transport_tokio::Client::builder().config(config).connect(target);
                Client::Tokio(runtime.block_on(connecting).unwrap(), runtime)
            }
        }
    }

    /// Lets time pass, and the driver work in the background.
    pub fn pause(&self, time: Duration) {
        match self {
            Self::Blocking => std::thread::sleep(time),
            Self::Tokio(runtime) => runtime.block_on(async { tokio::time::sleep(time).await }),
        }
    }
}

impl Client<'_> {
    /// Calls the tool once for each mark, all at once, and checks that each reply is its call's own.
    pub fn call(&self, tool: &str, marks: std::ops::Range<usize>) -> Vec<Result<(), Error>> {
        let requests =
            marks.clone().map(|mark| Request::call_tool(tool, Object::new().with("mark", mark as u64)));
        let results: Vec<Result<CallToolResult, Error>> = match self {
            Self::Blocking(client) => {
                let calls: Vec<_> = requests.map(|request| client.start(request)).collect();
                calls.into_iter().map(|call| call?.wait()).collect()
            }
            Self::Tokio(client, runtime) => {
                let calls: Vec<_> =
                    runtime.block_on(async { requests.map(|request| client.start(request)).collect() });
                calls.into_iter().map(|call| runtime.block_on(call?)).collect()
            }
        };
        marks
            .zip(results)
            .map(|(mark, result)| result.map(|it| assert_eq!(it.text(), mark.to_string())))
            .collect()
    }

    pub fn assert_served(&self, marks: std::ops::Range<usize>) {
        self.call("echo", marks).into_iter().for_each(Result::unwrap);
    }
}
