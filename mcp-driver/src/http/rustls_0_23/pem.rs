//! Reads certificates and keys. No message quotes the text, as it may hold a key.

use std::fs::File;
use std::io::Read;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::http::Pem;
use crate::{Error, ErrorKind};

/// All public roots together take a quarter of one.
const MAX_FILE_MIB: u64 = 16;
const DAMAGED: &str = "the PEM text is damaged or cut off";

/// At least one. `role` says what they are for.
pub(super) fn certificates(source: &Pem, role: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let read = || {
        let text = text(source)?;
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
        match found.map_err(|_| DAMAGED)? {
            found if !found.is_empty() => Ok(found),
            _ if text.contains("PRIVATE KEY-----") => {
                Err("the PEM text has a key, but no certificate".into())
            }
            _ if text.contains("BEGIN PKCS7") => {
                Err("the form is PKCS#7; convert it with `openssl pkcs7 -print_certs`".into())
            }
            _ => Err("no PEM block starts with -----BEGIN CERTIFICATE-----".into()),
        }
    };
    read().map_err(|why: String| unusable(source, role, &why))
}

pub(super) fn key(source: &Pem) -> Result<PrivateKeyDer<'static>, Error> {
    let read = || {
        let text = text(source)?;
        if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err("it is encrypted; take its password off with `openssl pkey`".into());
        }
        PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
            _ if text.contains("BEGIN OPENSSH") => "it is a key for SSH".into(),
            pem::Error::NoItemsFound => "no PEM block holds a private key".into(),
            _ => DAMAGED.into(),
        })
    };
    read().map_err(|why: String| unusable(source, "the client key", &why))
}

pub(super) fn unusable(source: &Pem, role: &str, why: &str) -> Error {
    let place = match source {
        // What is that long is no path, and may be a key that lacks its first line.
        Pem::File(path) if path.as_os_str().len() < 160 => format!(" in {path:?}"),
        _ => String::new(),
    };
    Error::new(ErrorKind::Invalid, format!("cannot use {role}{place}: {why}"))
}

fn text(source: &Pem) -> Result<String, String> {
    let path = match source {
        Pem::Text(bytes) => return normalize(bytes),
        Pem::File(path) => path,
    };
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > limit {
        return Err(format!("the file is over the limit of {MAX_FILE_MIB} MiB"));
    }
    normalize(&bytes)
}

/// PEM is ASCII, so dropping all else also reads UTF-16 and UTF-32, and skips byte-order marks.
fn normalize(bytes: &[u8]) -> Result<String, String> {
    match bytes {
        // A sequence that starts with the version 3 (RFC 7292, section 4).
        [0x30, 0x80, 2, 1, 3, ..] | [0x30, 0x82, _, _, 2, 1, 3, ..] => {
            return Err("the form is PKCS#12, not PEM; convert it with `openssl pkcs12 -nodes`".into());
        }
        [0x30, 0x80..=0x83, ..] | [0x30, _, 2, 1, ..] => {
            return Err("the form is DER, not PEM; convert it with `openssl x509` or `openssl pkey`".into());
        }
        _ => {}
    }
    let ascii: String =
        bytes.iter().filter(|byte| matches!(byte, 1..=127)).map(|&byte| char::from(byte)).collect();
    // Files that were joined may lack the line break between them.
    let ascii = ascii.replace("----------BEGIN", "-----\n-----BEGIN");
    Ok(ascii.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect())
}
