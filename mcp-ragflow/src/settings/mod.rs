//! What the operator asked for. As in the original, the environment overrides `.env`, which overrides flags.

mod dotenv;
mod flags;
mod names;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use mcp_redis::Redis;

use self::flags::Flags;
use self::names::PREFIX;
use crate::backend::{BaseUrl, Key, Proxy};

type Variables = HashMap<String, String>;

pub struct Settings {
    pub base_url: BaseUrl,
    pub proxy: Option<Proxy>,
    pub backend_timeout: Duration,
    pub call_timeout: Option<Duration>,
    /// The tool calls a minute of each key.
    pub rate_limit: Option<u32>,
    pub logs_calls: bool,
    /// The key of self-host mode. In host mode there is none, and each caller brings one.
    pub key: Option<Key>,
    /// `None` stands for stdio.
    pub http: Option<Http>,
}

pub struct Http {
    pub host: String,
    pub port: u16,
    pub has_sse: bool,
    pub has_streamable: bool,
    pub has_json_replies: bool,
    pub has_metrics: bool,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub public_prefix: String,
    /// Carries the messages of `/sse` sessions between replicas, which share nothing else.
    pub store: Option<Redis>,
}

impl Settings {
    pub fn load() -> Result<Self, String> {
        let flags = Flags::read()?;
        let environment: Variables = env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
            .collect();
        for (name, value) in &environment {
            names::check(name, value)?;
        }
        Self::merge(flags, &with_dotenv(environment)?)
    }

    fn merge(flags: Flags, variables: &Variables) -> Result<Self, String> {
        let variable = |name: &str| variables.get(&format!("{PREFIX}{name}"));
        let text = |name: &str, flag: &str| variable(name).map_or(flag, String::as_str).trim().to_owned();
        let list = |name: &str, flags: &[String]| -> Vec<String> {
            let items = text(name, &flags.join(","));
            items.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
        };
        let wrong = |flag: &str, name: &str, why: &str| match variable(name) {
            Some(_) => format!("{PREFIX}{name} {why}"),
            None => format!("{flag} {why}"),
        };
        let switch = |flag: &str, name: &str, on: &Option<String>, off: bool| {
            let value = text(name, on.as_deref().unwrap_or(if off { "false" } else { "true" }));
            match value.to_lowercase().as_str() {
                "1" | "true" | "yes" | "on" => Ok(true),
                "0" | "false" | "no" | "off" | "" | "n" | "f" | "none" | "disable" | "disabled" => Ok(false),
                _ => Err(wrong(flag, name, "must be true or false (also 1 or 0, yes or no, on or off)")),
            }
        };

        let key = match text("LAUNCH_MODE", &flags.mode).as_str() {
            "self-host" => {
                let key = Key::new(&text("HOST_API_KEY", flags.api_key.as_deref().unwrap_or_default()));
                let why = "must hold a RAGFlow key in self-host mode";
                Some(key.ok_or_else(|| wrong("--api-key", "HOST_API_KEY", why))?)
            }
            "host" if flags.stdio => {
                let why = "must be self-host with --stdio, where a caller cannot send a key";
                return Err(wrong("--mode", "LAUNCH_MODE", why));
            }
            "host" => None,
            _ => return Err(wrong("--mode", "LAUNCH_MODE", "must be self-host or host, in lower case")),
        };
        let base_url = BaseUrl::new(&text("BASE_URL", &flags.base_url))
            .map_err(|why| wrong("--base-url", "BASE_URL", why))?;
        let timeout = |flag: &str, name: &str, value: String| {
            let seconds = value.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
            seconds
                .map(Duration::from_secs_f64)
                .ok_or_else(|| wrong(flag, name, "must be 0.001 to 86400 seconds"))
        };
        let optional = |name: &str, flag: &Option<String>| {
            Some(text(name, flag.as_deref().unwrap_or_default())).filter(|value| !value.is_empty())
        };
        let backend_timeout =
            timeout("--backend-timeout", "BACKEND_TIMEOUT", text("BACKEND_TIMEOUT", &flags.backend_timeout))?;
        let call_timeout = optional("CALL_TIMEOUT", &flags.call_timeout)
            .map(|value| timeout("--call-timeout", "CALL_TIMEOUT", value))
            .transpose()?;
        let rate_limit = optional("RATE_LIMIT", &flags.rate_limit)
            .map(|value| value.parse().map(NonZeroU32::get))
            .transpose()
            .map_err(|_| {
                wrong("--rate-limit", "RATE_LIMIT", "must be a whole number of calls a minute, from 1")
            })?;
        let logs_calls = switch("--log-calls", "LOG_CALLS", &flags.log_calls, true)?;

        let has_sse = switch(
            "--transport-sse-enabled",
            "TRANSPORT_SSE_ENABLED",
            &flags.transport_sse_enabled,
            flags.no_transport_sse_enabled,
        )?;
        let has_streamable = switch(
            "--transport-streamable-http-enabled",
            "TRANSPORT_STREAMABLE_ENABLED",
            &flags.transport_streamable_http_enabled,
            flags.no_transport_streamable_http_enabled,
        )?;
        let has_json_replies =
            switch("--json-response", "JSON_RESPONSE", &flags.json_response, flags.no_json_response)?;
        let http = Http {
            host: match text("HOST", &flags.host).trim_matches(['[', ']']) {
                // Python's sockets read an empty host as every interface.
                "" => "0.0.0.0".into(),
                host => host.into(),
            },
            port: text("PORT", &flags.port)
                .parse()
                .map_err(|_| wrong("--port", "PORT", "must be a number from 0 to 65535"))?,
            has_sse,
            // With both transports off the original serves /mcp anyway, as event streams.
            has_streamable: has_streamable || !has_sse,
            has_json_replies: has_streamable && has_json_replies,
            has_metrics: switch("--metrics", "METRICS", &flags.metrics, true)?,
            allowed_hosts: list("ALLOWED_HOSTS", &flags.allowed_host),
            allowed_origins: list("ALLOWED_ORIGINS", &flags.allowed_origin),
            public_prefix: text("PUBLIC_PREFIX", flags.public_prefix.as_deref().unwrap_or_default()),
            store: store(variables)?.filter(|_| has_sse),
        };
        let proxy = Proxy::choose(&base_url, variables)?;
        Ok(Self {
            base_url,
            proxy,
            backend_timeout,
            call_timeout,
            rate_limit,
            logs_calls,
            key,
            http: (!flags.stdio).then_some(http),
        })
    }
}

/// Other programs read `REDIS_URL` too, so one that this program cannot use does not stop it.
fn store(variables: &Variables) -> Result<Option<Redis>, String> {
    let own = variables.get(&format!("{PREFIX}REDIS_URL"));
    let Some(url) = own.or(variables.get("REDIS_URL")).filter(|url| !url.trim().is_empty()) else {
        return Ok(None);
    };
    match Redis::new(url) {
        Ok(store) => Ok(Some(store.with_prefix("ragflow-mcp"))),
        Err(error) if own.is_some() => Err(format!("{PREFIX}REDIS_URL: {error}")),
        Err(error) => {
            tracing::warn!("REDIS_URL is ignored, so /sse needs sticky routing: {error}");
            Ok(None)
        }
    }
}

/// Adds what the `.env` nearest to the program sets and the environment does not.
fn with_dotenv(environment: Variables) -> Result<Variables, String> {
    let program = env::current_exe().unwrap_or_default();
    // A folder of that name is a Python environment. A link that leads nowhere was meant to be read.
    let is_there = |path: &PathBuf| path.symlink_metadata().is_ok() && !path.is_dir();
    let Some(path) = program.ancestors().skip(1).map(|folder| folder.join(".env")).find(is_there) else {
        return Ok(environment);
    };
    let fault = |why: String| format!("cannot read {}: {why}", path.display());
    let text = fs::read(&path).map_err(|error| fault(error.to_string()))?;
    tracing::info!("reading {}", path.display());
    let mut variables = dotenv::parse(&String::from_utf8_lossy(&text), &environment).map_err(fault)?;
    variables.extend(environment);
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn merge(flags: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let flags = Flags::try_parse_from(["program"].into_iter().chain(flags.split_whitespace())).unwrap();
        let variables = variables.iter().map(|(name, value)| (format!("{PREFIX}{name}"), value.to_string()));
        Settings::merge(flags, &variables.collect())
    }

    fn switches(flags: &str, variables: &[(&str, &str)]) -> [bool; 3] {
        let http = merge(&format!("--mode host {flags}"), variables).unwrap().http.unwrap();
        [http.has_sse, http.has_streamable, http.has_json_replies]
    }

    #[test]
    fn the_defaults_are_the_originals() {
        let Settings { base_url, backend_timeout, key, http, .. } = merge("--api-key k", &[]).unwrap();
        let http = http.unwrap();
        assert_eq!(base_url.to_string(), "http://127.0.0.1:9380");
        assert_eq!((http.host.as_str(), http.port, backend_timeout.as_secs()), ("127.0.0.1", 9382, 60));
        assert_eq!(key.unwrap().reveal(), "k");
        assert_eq!(switches("", &[]), [true; 3]);
    }

    #[test]
    fn limits_and_watching_are_off_unless_asked_for() {
        let settings = merge("--api-key k --rate-limit 5", &[("RATE_LIMIT", "")]).unwrap();
        assert_eq!((settings.call_timeout, settings.rate_limit), (None, None));
        assert!(!settings.logs_calls && !settings.http.unwrap().has_metrics);
        for (name, value) in
            [("RATE_LIMIT", "0"), ("RATE_LIMIT", "1.5"), ("CALL_TIMEOUT", "0"), ("METRICS", "ture")]
        {
            let why = merge("--api-key k", &[(name, value)]).err().unwrap();
            assert!(why.starts_with(&format!("{PREFIX}{name} must")), "{why}");
        }
    }

    #[test]
    fn our_own_url_of_the_store_beats_the_common_one() {
        let found = |variables: &[(&str, &str)]| {
            let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
            store(&variables.collect()).map(|store| format!("{store:?}"))
        };
        let (common, own) = (("REDIS_URL", "redis://:secret@common"), "RAGFLOW_MCP_REDIS_URL");
        assert!(found(&[common]).is_ok_and(|it| it.contains("common:6379") && !it.contains("secret")));
        assert!(found(&[common, (own, "redis://own")]).unwrap().contains("own:6379"));
        assert_eq!(found(&[common, (own, "")]).unwrap(), "None");
        assert_eq!(found(&[("REDIS_URL", "sentinel://x")]).unwrap(), "None");
        let why = found(&[(own, "http://:secret@x")]).unwrap_err();
        assert!(why.starts_with(own) && !why.contains("secret"), "{why}");
    }

    #[test]
    fn takes_the_containers_command_line() {
        let flags = "--host=0.0.0.0 --port=9382 --base-url=http://127.0.0.1:9380 --mode=host --api-key= \
                     --transport-sse-enabled --transport-streamable-http-enabled --json-response";
        assert!(merge(flags, &[]).unwrap().key.is_none());
        assert_eq!(switches(flags, &[]), [true; 3]);
    }

    #[test]
    fn the_last_form_of_a_switch_counts() {
        assert_eq!(switches("--json-response --no-json-response", &[]), [true, true, false]);
        assert_eq!(switches("--no-json-response --json-response", &[]), [true; 3]);
        assert_eq!(switches("--transport-sse-enabled=false", &[]), [false, true, true]);
    }

    #[test]
    fn a_switch_that_is_neither_on_nor_off_is_named() {
        for name in ["JSON_RESPONSE", "TRANSPORT_SSE_ENABLED", "TRANSPORT_STREAMABLE_ENABLED"] {
            let why =
                merge("--mode host --no-transport-streamable-http-enabled", &[(name, "ture")]).err().unwrap();
            assert!(why.starts_with(&format!("{PREFIX}{name} must be true or false")), "{why}");
        }
        assert!(
            merge("--mode host --json-response=y", &[]).err().unwrap().starts_with("--json-response must")
        );
    }

    #[test]
    fn a_variable_beats_its_flag_even_when_empty() {
        for (value, expected) in [("1", true), ("TRUE", true), ("Yes", true), ("on", true), ("No", false)] {
            let variables = [("TRANSPORT_SSE_ENABLED", value)];
            assert_eq!(switches("--no-transport-sse-enabled", &variables)[0], expected, "{value}");
        }
        assert_eq!(switches("--json-response", &[("JSON_RESPONSE", "")]), [true, true, false]);
        assert_eq!(switches("", &[("TRANSPORT_STREAMABLE_ENABLED", "0")]), [true, false, false]);
        let why = merge("--api-key k", &[("HOST_API_KEY", "")]).err().unwrap();
        assert!(why.starts_with("RAGFLOW_MCP_HOST_API_KEY must"), "{why}");

        let variables = [("HOST", ""), ("PORT", "1"), ("ALLOWED_HOSTS", "a, b,")];
        let http = merge("--api-key k --port 2 --allowed-host c", &variables).unwrap().http.unwrap();
        assert_eq!((http.host.as_str(), http.port), ("0.0.0.0", 1));
        assert_eq!(http.allowed_hosts, ["a", "b"]);
    }
}
