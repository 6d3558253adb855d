//! Reads an entry's `oauth` member, which Cursor calls `auth`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::fields::{Fields, same_word};
use super::reader::{Reader, within};
use super::{Variable, invalid};
use crate::client::auth::{IdentityProvider, OAuth};
use crate::{Error, Object};

const NAMES: [&str; 2] = ["oauth", "auth"];
const KEYS: [&str; 20] = [
    "enabled",
    "grantType",
    "clientId",
    "clientSecret",
    "clientMetadataUrl",
    "identityFile",
    PROVIDER,
    "issuer",
    "scopes",
    "scope",
    "redirectUri",
    "callbackPort",
    "deviceFlow",
    "assumePkce",
    "dpop",
    "resource",
    "offlineAccess",
    "authParams",
    "audiences",
    "audience",
];
const PROVIDER: &str = "identityProvider";
const PROVIDER_KEYS: [&str; 5] = ["issuer", "clientId", "clientSecret", "tokenType", "tokenUrl"];

/// A fault is noted and does not fail the entry, whose server may need no login or have one stored.
pub(super) fn read(reader: &mut Reader<'_>) -> Result<Option<OAuth>, String> {
    let Some(name) = NAMES.into_iter().find(|name| reader.fields.has(&[name])) else { return Ok(None) };
    let members = match (reader.fields.get(&[name]).and_then(|it| it.to_object()), reader.fields.flag(name)) {
        (Some(members), _) => Ok(members),
        (None, Ok(is_on)) => Ok(Object::new().with("enabled", is_on == Some(true))),
        // Other products mean other things by `auth`.
        (None, Err(_)) if name == "auth" => return Ok(None),
        (None, Err(_)) => Err(invalid("there must be an object, true or false")),
    };
    let oauth = members.and_then(|members| {
        note_unknown(reader, name, &members, &KEYS);
        note_unknown(reader, PROVIDER, &provider_members(&Fields(&members)), &PROVIDER_KEYS);
        Settings { fields: Fields(&members), reader }.read()
    });
    oauth.map_err(|error| {
        reader.notes.push(format!("`{name}` is not applied: {error}"));
        format!("{}", within(name, error))
    })
}

fn note_unknown(reader: &mut Reader<'_>, name: &str, members: &Object, keys: &[&str]) {
    let unknown = members.iter().filter(|(key, _)| !keys.iter().any(|known| same_word(known, key)));
    reader.notes.extend(unknown.map(|(key, _)| format!("{key:?} in `{name}` is not applied")));
}

fn provider_members(oauth: &Fields<'_>) -> Object {
    oauth.get(&[PROVIDER]).and_then(|it| it.to_object()).unwrap_or_default()
}

/// Applies a setting if the entry has it.
fn with_optional<T>(settings: T, value: Option<String>, with: fn(T, &str) -> T) -> T {
    match value {
        Some(value) => with(settings, &value),
        None => settings,
    }
}

#[cfg(feature = "dpop")]
fn with_dpop(oauth: OAuth) -> Result<OAuth, Error> {
    Ok(oauth.with_dpop())
}

#[cfg(not(feature = "dpop"))]
fn with_dpop(_: OAuth) -> Result<OAuth, Error> {
    Err(invalid("`dpop` needs a program that is built with the feature `dpop`"))
}

struct Settings<'a> {
    fields: Fields<'a>,
    reader: &'a Reader<'a>,
}

impl Settings<'_> {
    fn read(&self) -> Result<Option<OAuth>, Error> {
        if self.fields.flag("enabled")? == Some(false) {
            return Ok(None);
        }
        let mut oauth = self.client()?.with_scopes(self.words(&["scopes", "scope"])?);
        oauth = with_optional(oauth, self.text("issuer")?, OAuth::with_issuer);
        oauth = with_optional(oauth, self.redirect_uri()?, OAuth::with_redirect_uri);
        oauth = oauth.with_device_flow(self.fields.flag("deviceFlow")? == Some(true));
        if self.fields.flag("assumePkce")? == Some(true) {
            oauth = oauth.assume_pkce();
        }
        if self.fields.flag("dpop")? == Some(true) {
            oauth = with_dpop(oauth)?;
        }
        if self.fields.flag("offlineAccess")? == Some(false) {
            oauth = oauth.without_offline_access();
        }
        oauth = match self.fields.flag("resource") {
            Ok(Some(false)) => oauth.without_resource(),
            Ok(_) => oauth,
            Err(_) => with_optional(oauth, self.text("resource")?, OAuth::with_resource),
        };
        oauth = oauth
            .with_authorization_parameter("audience", &self.words(&["audiences", "audience"])?.join(" "));
        for (name, value) in self.fields.pairs(&["authParams"], '=')? {
            oauth = oauth.with_authorization_parameter(&name, &self.reader.fill("authParams", &value)?);
        }
        oauth.check().map(|()| Some(oauth))
    }

    /// Who the client is, and for whom it acts.
    fn client(&self) -> Result<OAuth, Error> {
        let id = self.text("clientId")?;
        let grant = self.text("grantType")?.unwrap_or_else(|| "authorization_code".into());
        if self.fields.has(&[PROVIDER]) && !same_word(&grant, "enterprise") {
            return Err(invalid("an `identityProvider` needs the `grantType` enterprise"));
        }
        let mut oauth = if same_word(&grant, "client_credentials") {
            OAuth::client_credentials(&id.ok_or_else(|| invalid("client credentials need a `clientId`"))?)
        } else if same_word(&grant, "authorization_code") {
            with_optional(OAuth::stored(), id, OAuth::with_client_id)
        } else if same_word(&grant, "workload") {
            with_optional(OAuth::workload(), id, OAuth::with_client_id)
        } else if same_word(&grant, "enterprise") {
            let provider = self.identity_provider().map_err(|error| within(PROVIDER, error))?;
            OAuth::enterprise(&id.ok_or_else(|| invalid("an enterprise login needs a `clientId`"))?, provider)
        } else {
            return Err(invalid(
                "`grantType` must be authorization_code, client_credentials, workload or enterprise",
            ));
        };
        oauth.accepts_any_client = !oauth.needs_no_login();
        oauth = with_optional(oauth, self.identity_file()?, OAuth::with_identity_file);
        oauth = with_optional(oauth, self.text("clientSecret")?, OAuth::with_secret);
        Ok(with_optional(oauth, self.text("clientMetadataUrl")?, OAuth::with_metadata_document))
    }

    fn identity_provider(&self) -> Result<IdentityProvider, Error> {
        let members = provider_members(&self.fields);
        let own = Settings { fields: Fields(&members), reader: self.reader };
        let (Some(issuer), Some(id)) = (own.text("issuer")?, own.text("clientId")?) else {
            return Err(invalid("there must be an object with an `issuer` and a `clientId`"));
        };
        let mut provider = IdentityProvider::new(&issuer, &id);
        provider = with_optional(provider, own.text("clientSecret")?, IdentityProvider::with_secret);
        provider = with_optional(provider, own.text("tokenType")?, IdentityProvider::with_token_type);
        Ok(with_optional(provider, own.text("tokenUrl")?, IdentityProvider::with_token_endpoint))
    }

    /// The path, if the application lets an entry name files.
    fn identity_file(&self) -> Result<Option<String>, Error> {
        let Some(template) = self.fields.text(&["identityFile"])? else { return Ok(None) };
        let path = self.reader.fill_path("identityFile", &template)?;
        let path = self.reader.variables.get(Variable::IdentityFile(&path));
        path.map(Some).ok_or_else(|| {
            invalid("`identityFile` is read only if the program opts in with `Variable::IdentityFile`")
        })
    }

    fn redirect_uri(&self) -> Result<Option<String>, Error> {
        let (None, Some(port)) = (self.text("redirectUri")?, self.text("callbackPort")?) else {
            return self.text("redirectUri");
        };
        let port: u16 = port.parse().map_err(|_| invalid("`callbackPort` must be a number up to 65535"))?;
        // The key is Claude Code's, so this is the URI that was registered for it.
        Ok(Some(format!("http://localhost:{port}/callback")))
    }

    /// A string with its variables filled in. An empty one counts as absent.
    fn text(&self, name: &'static str) -> Result<Option<String>, Error> {
        let Some(template) = self.fields.text(&[name])? else { return Ok(None) };
        Ok(Some(String::from(self.reader.fill(name, &template)?.trim())).filter(|text| !text.is_empty()))
    }

    /// The words of a string, or of a list of strings.
    fn words(&self, names: &[&'static str; 2]) -> Result<Vec<String>, Error> {
        let templates = match self.fields.list(names) {
            Ok(list) => list.unwrap_or_default(),
            Err(_) => Vec::from_iter(self.fields.text(names)?),
        };
        Ok(self.reader.fill(names[0], &templates.join(" "))?.split_whitespace().map(String::from).collect())
    }
}
