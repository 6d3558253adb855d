//! What a store holds.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::settings::ResourceParameter;
use crate::base::secrets::Secrets;
use crate::codec::Url;
use crate::{Error, ErrorKind, Json, Object};

const VERSION: u64 = 1;
/// Grants that are bound to a key have a list of their own. A release without DPoP keeps it unread, and so neither sends
/// their tokens as bearer tokens nor loses the use of the other grants.
const BOUND_GRANTS: &str = "dpop_grants";
const THUMBPRINT: &str = "dpop_jkt";

/// The tokens and registrations for any number of servers. A store keeps it as bytes.
#[derive(Clone, Default)]
pub struct Credentials {
    /// As they were read, so that members which a later release adds survive.
    grants: Vec<Object>,
    /// The rest of the document, likewise.
    others: Object,
}

/// What one issuer gave for one resource.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Grant {
    /// The server that named them, so that its token can be found without discovery.
    pub(super) server: String,
    /// As its metadata spells it.
    pub(super) issuer: String,
    /// The issuer that the server lists, if `issuer` has a placeholder for the tenant.
    pub(super) tenant_issuer: Option<String>,
    pub(super) resource: String,
    pub(super) resource_parameter: ResourceParameter,
    pub(super) metadata_url: Option<String>,
    pub(super) client: Registration,
    /// Where the identity token came from, if one was presented. A client id does not tell such grants apart.
    pub(super) identity: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// Milliseconds since 1970, a little before the token expires.
    pub(super) renew_at: Option<u64>,
    pub(super) binding: Option<KeyBinding>,
}

/// The key that a grant's tokens are bound to.
#[derive(Clone, PartialEq)]
pub(super) struct KeyBinding {
    pub(super) thumbprint: String,
    /// The private key, if the client made it.
    pub(super) secret: Option<String>,
}

/// Who the client is to one issuer.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Registration {
    pub(super) id: String,
    pub(super) secret: Option<String>,
    pub(super) method: Option<String>,
    /// Set if the client registered itself, and empty if it did so for the device flow alone.
    pub(super) redirect_uri: Option<String>,
}

impl Credentials {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote. The error never quotes the input.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let damaged = |why: &str| Error::new(ErrorKind::Io, format!("the credentials are damaged: {why}"));
        let document = Json::parse(bytes.to_vec()).ok().and_then(|json| json.to_object());
        let mut document = document.ok_or_else(|| damaged("they are no JSON object"))?;
        let version: u64 = document.read("version").ok_or_else(|| damaged("they have no version"))?;
        if version != VERSION {
            let message =
                format!("the credentials are of version {version}, and this program reads {VERSION}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let read = |list: Option<Json>, is_bound: bool| {
            let fits = |grant: &Object| Grant::read(grant).is_some_and(|it| it.binding.is_some() == is_bound);
            let grants =
                list.and_then(|list| list.to_array()?.iter().map(|it| it.to_object().filter(fits)).collect());
            grants.ok_or_else(|| damaged("a grant is incomplete"))
        };
        // If a server is in both lists, a release without DPoP has logged in last. Its grant comes first, and so counts.
        let mut grants: Vec<Object> = read(document.remove("grants"), false)?;
        if let Some(bound) = document.remove(BOUND_GRANTS) {
            grants.extend(read(Some(bound), true)?);
        }
        Ok(Self { grants, others: document })
    }

    /// A JSON document with a version number. It holds the secrets in the clear.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (bound, plain): (Vec<_>, Vec<_>) =
            self.grants.iter().partition(|it| it.read::<String>(THUMBPRINT).is_some());
        let mut document = self.others.clone().with("version", VERSION).with("grants", Json::of(&plain));
        if !bound.is_empty() {
            document.insert(BOUND_GRANTS, Json::of(&bound));
        }
        Json::from(document).as_bytes().to_vec()
    }

    /// Drops what is held for the server at this URL, and says whether there was anything.
    pub fn forget(&mut self, server: &Url) -> bool {
        self.remove(&key(server)).is_some()
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Grant> {
        Grant::read(&self.take(key)?)
    }

    pub(super) fn get(&self, key: &str) -> Option<Grant> {
        Grant::read(self.grants.get(self.position(key)?)?)
    }

    pub(super) fn put(&mut self, grant: &Grant) {
        let old = self.take(&grant.server);
        let old = old.filter(|old| old.read::<String>("issuer").as_ref() == Some(&grant.issuer));
        self.grants.push(grant.write_over(old.unwrap_or_default()));
    }

    /// Removes all of a server's grants, and gives the one that counts.
    fn take(&mut self, key: &str) -> Option<Object> {
        let grant = self.grants.remove(self.position(key)?);
        self.grants.retain(|other| other.read::<String>("server").as_deref() != Some(key));
        Some(grant)
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.grants.iter().position(|grant| grant.read::<String>("server").as_deref() == Some(key))
    }
}

/// A server's URL without a final slash, and without the query, which may hold a key.
pub(super) fn key(server: &Url) -> String {
    format!("{}{}", server.origin(), server.path().trim_end_matches('/'))
}

impl Grant {
    /// The URL from which the issuer's metadata is found.
    pub(super) fn issuer_url(&self) -> &str {
        self.tenant_issuer.as_ref().unwrap_or(&self.issuer)
    }

    /// The value of the `resource` parameter, which is empty if none is sent.
    pub(super) fn resource_to_send(&self) -> &str {
        match &self.resource_parameter {
            ResourceParameter::Discovered => &self.resource,
            ResourceParameter::Given(resource) => resource,
            ResourceParameter::Omitted => "",
        }
    }

    pub(super) fn mask_in(&self, secrets: &mut Secrets) {
        for secret in [&self.refresh_token, &self.client.secret].into_iter().flatten() {
            secrets.learn(secret);
        }
        secrets.learn(&self.access_token);
    }

    fn read(members: &Object) -> Option<Self> {
        Some(Self {
            server: members.read("server")?,
            issuer: members.read("issuer")?,
            tenant_issuer: members.read("tenant_issuer"),
            resource: members.read("resource")?,
            resource_parameter: match members.read::<String>("resource_parameter") {
                None => ResourceParameter::Discovered,
                Some(resource) if resource.is_empty() => ResourceParameter::Omitted,
                Some(resource) => ResourceParameter::Given(resource),
            },
            metadata_url: members.read("resource_metadata"),
            client: Registration::read(members)?,
            identity: members.read("identity"),
            scopes: members.read("scopes").unwrap_or_default(),
            access_token: members.read("access_token")?,
            refresh_token: members.read("refresh_token"),
            renew_at: members.read("renew_at_ms"),
            binding: members
                .read(THUMBPRINT)
                .map(|thumbprint| KeyBinding { thumbprint, secret: members.read("dpop_es256_key") }),
        })
    }

    fn write_over(&self, mut old: Object) -> Object {
        let is_chosen = self.resource_parameter != ResourceParameter::Discovered;
        let members = [
            ("server", Json::of(&self.server)),
            ("issuer", Json::of(&self.issuer)),
            ("tenant_issuer", Json::of(&self.tenant_issuer)),
            ("resource", Json::of(&self.resource)),
            ("resource_parameter", Json::of(&is_chosen.then(|| self.resource_to_send()))),
            ("resource_metadata", Json::of(&self.metadata_url)),
            ("client_id", Json::of(&self.client.id)),
            ("client_secret", Json::of(&self.client.secret)),
            ("token_endpoint_auth_method", Json::of(&self.client.method)),
            ("redirect_uri", Json::of(&self.client.redirect_uri)),
            ("identity", Json::of(&self.identity)),
            ("scopes", Json::of(&self.scopes)),
            ("access_token", Json::of(&self.access_token)),
            ("refresh_token", Json::of(&self.refresh_token)),
            ("renew_at_ms", Json::of(&self.renew_at)),
            (THUMBPRINT, Json::of(&self.binding.as_ref().map(|it| &it.thumbprint))),
            ("dpop_es256_key", Json::of(&self.binding.as_ref().and_then(|it| it.secret.as_ref()))),
        ];
        for (name, value) in members {
            if value.is_null() { drop(old.remove(name)) } else { old.insert(name, value) }
        }
        old
    }
}

impl Registration {
    /// Reads a stored grant, or the answer to a registration.
    pub(super) fn read(members: &Object) -> Option<Self> {
        Some(Self {
            id: members.read("client_id")?,
            secret: members.read("client_secret").filter(|secret: &String| !secret.is_empty()),
            method: members.read("token_endpoint_auth_method"),
            redirect_uri: members.read("redirect_uri"),
        })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("grants", &self.grants.len()).finish()
    }
}
