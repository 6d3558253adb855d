//! What the two conformance clients do in each scenario of the official suite. Only public API is used.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_proto::codec::Url;
use mcp_transport_blocking::auth::{Cause, IdentityProvider, OAuth};
use mcp_transport_blocking::model::{ElicitRequest, ElicitResult, Skill, Tool};
use mcp_transport_blocking::{Endpoint, Json, Object, RpcError, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

/// A name only: the suite never fetches it.
const METADATA_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

/// What the suite tells a client.
#[derive(Clone)]
pub struct Scenario {
    name: String,
    url: String,
    context: Context,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Context {
    client_id: Option<String>,
    client_secret: Option<String>,
    private_key_pem: Option<String>,
    idp_issuer: String,
    idp_client_id: String,
    #[serde(alias = "idp_id_token", alias = "valid_jwt")]
    identity: Option<String>,
    #[serde(rename = "toolCalls")]
    tool_calls: Vec<ToolCall>,
}

#[derive(Clone, Deserialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Json,
}

impl Scenario {
    pub fn from_environment() -> Result<Self, Cause> {
        let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into());
        Ok(Self {
            name: std::env::var("MCP_CONFORMANCE_SCENARIO")
                .map_err(|_| "MCP_CONFORMANCE_SCENARIO is not set")?,
            url: std::env::args().skip(1).next_back().ok_or("give the server's URL")?,
            context: context.parse::<Json>()?.decode()?,
        })
    }

    pub fn endpoint(&self, redirect_uri: &str) -> Endpoint {
        let Context { client_id, client_secret, private_key_pem, .. } = &self.context;
        let oauth = match client_id {
            Some(id) if self.name.contains("client-credentials") => OAuth::client_credentials(id),
            Some(id) if self.name.contains("wif") => OAuth::workload().with_client_id(id),
            Some(id) if self.name.contains("enterprise") => OAuth::enterprise(
                id,
                IdentityProvider::new(&self.context.idp_issuer, &self.context.idp_client_id),
            ),
            Some(id) => OAuth::login(redirect_uri).with_client_id(id),
            None => {
                OAuth::login(redirect_uri).with_metadata_document(METADATA_DOCUMENT).with_dpop_if_required()
            }
        };
        Endpoint::new(&self.url).with_oauth(match (client_secret, private_key_pem) {
            (Some(secret), _) => oauth.with_secret(secret),
            (None, Some(_)) => oauth.with_signed_assertion(),
            (None, None) => oauth,
        })
    }

    pub fn identity(&self) -> Result<String, Cause> {
        Ok(self.context.identity.clone().ok_or("the scenario has no identity token")?)
    }

    /// Signs with ES256, the one algorithm that the suite asks for.
    pub fn sign(&self, claims: &Object) -> Result<String, Cause> {
        let pem = self.context.private_key_pem.as_deref().ok_or("the scenario has no key")?;
        let (der, random) = (PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes())?, SystemRandom::new());
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der.secret_pkcs8_der(), &random)
            .map_err(|error| error.to_string())?;
        let parts = [Json::from(json!({ "alg": "ES256", "typ": "JWT" })), claims.clone().into()];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.as_bytes())).join(".");
        let signature = key.sign(&random, signed.as_bytes()).map_err(|error| error.to_string())?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }

    /// The files to read of a listed skill: none until it is loaded, and then `SKILL.md` before the others.
    pub fn skill_files(&self, skill: &Skill) -> Vec<String> {
        let others =
            skill.files().into_iter().map(|file| file.uri().to_owned()).filter(|uri| uri != skill.uri());
        let loads = self.name.contains("verify");
        ["SKILL.md".into()].into_iter().chain(others).filter(|_| loads).collect()
    }

    /// The calls to make, given the tools that the server has.
    pub fn calls(&self, tools: &[Tool]) -> Vec<ToolCall> {
        let call = |name: &str, arguments: Json| ToolCall { name: name.into(), arguments };
        match &*self.name {
            _ if !self.context.tool_calls.is_empty() => self.context.tool_calls.clone(),
            "json-schema-ref-no-deref" => Vec::new(),
            "json-schema-2020-12-preservation" => {
                let focal = tools.iter().filter(|tool| tool.name() == "json_schema_2020_12_tool");
                let echo = |tool: &Tool| Object::new().with("schema", tool.input_schema().clone());
                focal.map(|tool| call("json_schema_echo", echo(tool).into())).collect()
            }
            _ => tools.iter().map(|tool| call(tool.name(), arguments_for(tool).into())).collect(),
        }
    }
}

/// A value for each parameter that the tool requires.
fn arguments_for(tool: &Tool) -> Object {
    let member = |json: &Json, name: &str| json.to_object()?.get(name).cloned();
    let schema = tool.input_schema();
    let required: Vec<String> =
        member(schema, "required").and_then(|it| it.decode().ok()).unwrap_or_default();
    let sample = |name: &str| {
        let kind = member(schema, "properties").and_then(|all| member(&member(&all, name)?, "type"));
        match kind.as_ref().and_then(Json::to_str).as_deref() {
            Some("number" | "integer") => Json::from(2),
            Some("boolean") => true.into(),
            _ => "text".into(),
        }
    };
    required.into_iter().map(|name| (name.clone(), sample(&name))).collect()
}

/// A user who leaves every field at its default.
pub fn accept_defaults(
    form: ElicitRequest,
    _: mcp_transport_blocking::InputContext,
) -> Result<ElicitResult, RpcError> {
    Ok(form.accept(Object::new()))
}

/// A browser whose user agrees at once. It follows redirects in the background, on loopback only.
pub fn open_browser(url: &str) {
    let mut next = Some(url.to_owned());
    std::thread::spawn(move || {
        for _ in 0..5 {
            let Some(url) = next else { return };
            next = visit(&url).unwrap_or_else(|error| {
                eprintln!("the browser failed: {error}");
                None
            });
        }
    });
}

/// Gives the place that the page redirects to.
fn visit(url: &str) -> Result<Option<String>, Cause> {
    let url: Url = url.parse()?;
    if !["localhost", "127.0.0.1"].contains(&url.host()) {
        return Err("the page is not on loopback".into());
    }
    let mut socket = TcpStream::connect((url.host(), url.port()))?;
    let request =
        format!("GET {} HTTP/1.1\r\nhost: {}\r\nconnection: close\r\n\r\n", url.target(), url.authority());
    socket.write_all(request.as_bytes())?;
    let mut head = BufReader::new(socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    Ok(head.find_map(|line| {
        Some(line.split_once(": ").filter(|it| it.0.eq_ignore_ascii_case("location"))?.1.into())
    }))
}
