//! Reads how an entry's URL is reached: its certificates, proxy and Unix socket.

use alloc::format;
use alloc::string::String;

use super::fields::Fields;
use super::invalid;
use super::reader::Reader;
use crate::Error;
use crate::client::Endpoint;

type Names = &'static [&'static str];

const CA_CERT: Names = &["caCert", "caFile", "caBundle", "caBundlePath", "ca"];
const CLIENT_CERT: Names = &["clientCert", "clientCertificate", "certFile", "cert"];
const CLIENT_KEY: Names = &["clientKey", "keyFile"];
const PROXY: Names = &["proxy", "proxyUrl"];
const UNIX_SOCKET: Names = &["unixSocket", "socketPath"];
const SETTINGS: [Names; 5] = [CA_CERT, CLIENT_CERT, CLIENT_KEY, PROXY, UNIX_SOCKET];

/// Where other products keep such settings, or switch verification off.
const FOREIGN: Names =
    &["tls", "ssl", "requestOptions", "insecure", "verify", "verifySsl", "sslVerify", "rejectUnauthorized"];

pub(super) fn read(reader: &mut Reader<'_>, endpoint: Endpoint) -> Result<Endpoint, Error> {
    let foreign = present(reader.fields, FOREIGN.iter());
    reader.notes.extend(foreign.map(|name| {
        format!("`{name}` is not applied: certificates are always verified, and set with `caCert` and `clientCert`")
    }));
    #[cfg(feature = "std")]
    return settings::apply(reader, endpoint);
    #[cfg(not(feature = "std"))]
    match present(reader.fields, SETTINGS.into_iter().flatten()).next() {
        Some(name) => Err(invalid(format!("`{name}` needs a build with the standard library"))),
        None => Ok(endpoint),
    }
}

/// A note on each setting, for an entry of a kind that takes none.
pub(super) fn unapplied(fields: Fields<'_>) -> impl Iterator<Item = String> {
    present(fields, SETTINGS.into_iter().flatten()).map(|name| format!("`{name}` is not applied"))
}

fn present(
    fields: Fields<'_>,
    names: impl Iterator<Item = &'static &'static str>,
) -> impl Iterator<Item = &'static str> {
    names.copied().filter(move |name| fields.has(&[name]))
}

#[cfg(feature = "std")]
mod settings {
    use super::*;
    use crate::client::Pem;
    use crate::config::Variable;

    pub(super) fn apply(reader: &Reader<'_>, mut endpoint: Endpoint) -> Result<Endpoint, Error> {
        if let Some(roots) = pem(reader, CA_CERT)? {
            endpoint = endpoint.with_roots(roots);
        }
        endpoint = match (pem(reader, CLIENT_CERT)?, pem(reader, CLIENT_KEY)?) {
            (Some(chain), key) => endpoint.with_client_pem(chain.clone(), key.unwrap_or(chain)),
            (None, Some(_)) => return Err(invalid("`clientKey` needs a `clientCert`")),
            (None, None) => endpoint,
        };
        endpoint = match value(reader, PROXY)?.as_deref() {
            Some("false") => endpoint.without_proxy(),
            Some("true") | None => endpoint,
            Some(url) => endpoint.with_proxy(url),
        };
        let Some(path) = value(reader, UNIX_SOCKET)? else { return Ok(endpoint) };
        let path = reader.variables.get(Variable::Path(&path)).ok_or_else(|| not_allowed(UNIX_SOCKET))?;
        Ok(endpoint.with_unix_socket(path))
    }

    /// A path, or the PEM text itself, as a variable may give it.
    fn pem(reader: &Reader<'_>, names: Names) -> Result<Option<Pem>, Error> {
        let Some(value) = value(reader, names)? else { return Ok(None) };
        if value.contains("-----BEGIN") {
            return Ok(Some(Pem::Text(value.into())));
        }
        let path = reader.variables.get(Variable::Path(&value)).map(|path| Pem::File(path.into()));
        let text = || reader.variables.get(Variable::File(&value)).map(|text| Pem::Text(text.into()));
        path.or_else(text).map(Some).ok_or_else(|| not_allowed(names))
    }

    /// With its variables filled in. One that comes out empty is not set.
    fn value(reader: &Reader<'_>, names: Names) -> Result<Option<String>, Error> {
        let filled = reader.fields.text(names)?.map(|text| reader.fill_path(names[0], &text)).transpose()?;
        Ok(filled.filter(|value| !value.trim().is_empty()))
    }

    fn not_allowed(names: Names) -> Error {
        invalid(format!(
            "`{}` names a path, which is opened only if the program opts in with `Variable::Path`",
            names[0]
        ))
    }
}
