//! Providers that depart from the specification, and the settings for them.

use mcp_proto::Remedy;

use super::*;

const REDIRECT: &str = "http://127.0.0.1:1/callback";
const ANY_TENANT: &str = "https://issuer.test/{tenantid}/v2.0";
const ORGANIZATIONS: &str = "https://issuer.test/organizations/v2.0";

fn with(oauth: OAuth) -> Endpoint {
    Endpoint::new(SERVER).with_oauth(oauth)
}

fn registry() -> Value {
    json!({ "registration_endpoint": "https://issuer.test/register", "scopes_supported": ["a", "b", "offline_access"] })
}

impl Stage {
    /// The server lists its issuer under one name, and the metadata has another.
    fn discover_as(&mut self, listed: &str, named: &str) {
        self.serve("GET", 200, resource(SERVER, listed));
        self.serve("GET", 200, metadata_with(json!({ "issuer": named })));
    }

    fn answer_registration(&mut self, status: u16, body: Value) -> Value {
        serde_json::from_str(&self.serve("POST", status, body).text).unwrap()
    }

    fn register(&mut self) -> Value {
        self.answer_registration(201, json!({ "client_id": "registered" }))
    }
}

#[test]
fn a_registration_names_the_scopes_of_its_login_and_serves_no_wider_one() {
    let (mut stage, _) = Stage::at_provider(OAuth::login(REDIRECT), "Bearer scope=a", registry());
    assert_eq!(stage.register()["scope"], "a offline_access");
    stage.approve();
    stage.grant("first-token");
    stage.succeed("server/discover", "first-token", discovered());

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer scope=a");
    stage.serve("GET", 200, resource(SERVER, ISSUER));
    stage.serve("GET", 200, metadata_with(registry()));
    stage.serve("POST", 400, json!({ "error": "invalid_grant" }));
    assert!(stage.page().contains("client_id=registered"));
    stage.approve();
    stage.grant("second-token");

    let request = stage.expect("tools/call");
    stage.refuse(&request, 403, "Bearer error=insufficient_scope, scope=b");
    stage.serve("GET", 200, resource(SERVER, ISSUER));
    stage.serve("GET", 200, metadata_with(registry()));
    assert_eq!(stage.register()["scope"], "b a offline_access");
}

#[test]
fn a_refused_registration_is_tried_with_the_listed_scopes_and_then_with_none() {
    let (mut stage, connect) =
        Stage::at_provider(OAuth::login(REDIRECT), r#"Bearer scope="a x""#, registry());
    for scope in [json!("a x offline_access"), json!("a offline_access"), Value::Null] {
        assert_eq!(
            stage.answer_registration(400, json!({ "error": "invalid_client_metadata" }))["scope"],
            scope
        );
    }
    assert_eq!(
        stage.scene.failure(connect, ErrorKind::Unauthorized, "no client id").remedy(),
        Some(Remedy::ClientId)
    );
    stage.expect_rest();
}

#[test]
fn a_login_does_without_offline_access_if_the_registration_was_denied_it() {
    for (registered, asked) in [("a", "&scope=a&"), ("a offline_access", "&scope=a%20offline_access&")] {
        let (mut stage, _) = Stage::at_provider(OAuth::login(REDIRECT), "Bearer scope=a", registry());
        stage.answer_registration(201, json!({ "client_id": "registered", "scope": registered }));
        assert!(stage.page().contains(asked));
    }
}

#[test]
fn an_issuer_without_a_path_is_the_same_with_a_final_slash() {
    const SLASHED: &str = "https://issuer.test/";
    for (listed, named) in [(SLASHED, ISSUER), (ISSUER, SLASHED)] {
        for oauth in [oauth(), oauth().with_issuer(listed), oauth().with_issuer(named)] {
            let (mut stage, _) = Stage::refused(with(oauth.clone()), "Bearer");
            stage.discover_as(listed, named);
            stage.come_back(&format!("code=the-code&iss={named}"));
            stage.grant("first-token");
            let mut later = stage.later_refused(oauth);
            later.discover_as(listed, named);
            assert!(later.grant("second-token").text.contains("renew-first-token"));
        }
    }
}

#[test]
fn an_issuer_with_a_placeholder_must_be_named_and_is_then_remembered() {
    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover_as(ORGANIZATIONS, ANY_TENANT);
    assert_eq!(
        stage.scene.failure(connect, ErrorKind::Unauthorized, "with_issuer").remedy(),
        Some(Remedy::Issuer)
    );

    let log_in = |iss: &str| {
        let (mut stage, connect) = Stage::refused(with(oauth().with_issuer(ANY_TENANT)), "Bearer");
        stage.discover_as(ORGANIZATIONS, ANY_TENANT);
        stage.come_back(&format!("code=the-code&iss={iss}"));
        (stage, connect)
    };
    let (stage, connect) = log_in("https://other.test/1234/v2.0");
    stage.scene.failure(connect, ErrorKind::Unauthorized, "another issuer");

    let (mut stage, _) = log_in("https://issuer.test/1234/v2.0");
    stage.grant("first-token");
    let mut later = stage.later_refused(OAuth::stored());
    later.discover_as(ORGANIZATIONS, ANY_TENANT);
    assert!(later.grant("second-token").text.contains("renew-first-token"));

    let mut last = later.later(OAuth::stored());
    last.scene.call(Request::log_out());
    assert!(last.expect("GET").url.ends_with("/organizations/v2.0"));
}

#[test]
fn a_named_issuer_that_is_listed_under_an_alias_is_asked_itself() {
    const TENANT: &str = "https://issuer.test/1234/v2.0";
    let (mut stage, _) = Stage::refused(with(oauth().with_issuer(TENANT)), "Bearer");
    stage.discover_as("https://issuer.test/contoso.test/v2.0", TENANT);
    assert!(stage.serve("GET", 200, metadata(TENANT)).url.ends_with("/1234/v2.0"));
    assert!(stage.page().starts_with(TENANT));

    let (mut stage, connect) = Stage::refused(with(oauth().with_issuer(TENANT)), "Bearer");
    stage.discover_as(ORGANIZATIONS, ORGANIZATIONS);
    stage.scene.failure(connect, ErrorKind::Unauthorized, "instead of");

    let (mut stage, connect) = Stage::refused(endpoint(), "Bearer");
    stage.discover_as("https://other.test", TENANT);
    assert_eq!(stage.scene.failure(connect, ErrorKind::Unauthorized, "another issuer").remedy(), None);
}

#[test]
fn pkce_is_assumed_only_on_request_and_where_no_method_is_listed() {
    let methods = |list: Value| json!({ "code_challenge_methods_supported": list });
    for list in [Value::Null, json!([])] {
        let (stage, connect) = Stage::at_provider(oauth(), "Bearer", methods(list.clone()));
        assert_eq!(
            stage.scene.failure(connect, ErrorKind::Unauthorized, "assume_pkce").remedy(),
            Some(Remedy::AssumePkce)
        );
        let (stage, _) = Stage::at_provider(oauth().assume_pkce(), "Bearer", methods(list));
        assert!(stage.page().contains("code_challenge_method=S256"));
    }
    let (stage, connect) = Stage::at_provider(oauth().assume_pkce(), "Bearer", methods(json!(["plain"])));
    assert_eq!(stage.scene.failure(connect, ErrorKind::Unauthorized, "PKCE").remedy(), None);
}

#[test]
fn a_refused_resource_parameter_names_the_way_out() {
    let (mut stage, connect) = Stage::at_provider(oauth(), "Bearer", json!({}));
    stage.come_back("error=invalid_target");
    assert_eq!(
        stage.scene.failure(connect, ErrorKind::Unauthorized, "without_resource").remedy(),
        Some(Remedy::NoResource)
    );

    for (oauth, remedy) in [(oauth(), Some(Remedy::NoResource)), (oauth().without_resource(), None)] {
        let (mut stage, connect) = Stage::at_provider(oauth, "Bearer", json!({}));
        stage.approve();
        stage.serve(
            "POST",
            400,
            json!({ "error": "invalid_request", "error_description": "No Resource here" }),
        );
        assert_eq!(stage.scene.failure(connect, ErrorKind::Unauthorized, "no token").remedy(), remedy);
    }
}

#[test]
fn the_choice_of_resource_holds_for_every_request_and_for_later_refreshes() {
    let sent = |text: &str| text.split('&').find_map(|pair| pair.strip_prefix("resource=")).map(String::from);
    for (oauth, named, expected) in [
        (oauth().without_resource(), SERVER, None),
        (oauth().without_resource(), "api://app", None),
        (oauth().with_resource("api://app"), SERVER, Some("api%3A%2F%2Fapp")),
        (oauth().with_resource("api://app"), "api://app", Some("api%3A%2F%2Fapp")),
    ] {
        let discover = |stage: &mut Stage| {
            stage.serve("GET", 200, resource(named, ISSUER));
            stage.serve("GET", 200, metadata(ISSUER));
        };
        let (mut stage, _) = Stage::refused(with(oauth), "Bearer");
        discover(&mut stage);
        assert_eq!(sent(stage.page()).as_deref(), expected);
        stage.approve();
        assert_eq!(sent(&stage.grant("first-token").text).as_deref(), expected);
        for token in ["second-token", "third-token"] {
            stage = stage.later_refused(OAuth::stored());
            discover(&mut stage);
            assert_eq!(sent(&stage.grant(token).text).as_deref(), expected);
        }
    }
    for (oauth, named) in [
        (oauth(), "api://app"),
        (oauth().with_resource("api://app"), "api://other"),
        (oauth().without_resource(), "https://other.test/mcp"),
    ] {
        let (mut stage, connect) = Stage::refused(with(oauth), "Bearer");
        stage.serve("GET", 200, resource(named, ISSUER));
        assert_eq!(
            stage.scene.failure(connect, ErrorKind::Unauthorized, "with_resource").remedy(),
            Some(Remedy::Resource)
        );
    }
}

#[test]
fn a_scope_that_names_its_api_replaces_the_short_name_and_goes_with_a_refresh() {
    let (mut stage, _) =
        Stage::at_provider(oauth().with_scopes(["api://app/read"]), "Bearer scope=read", json!({}));
    assert!(stage.page().contains("&scope=api%3A%2F%2Fapp%2Fread&"));
    stage.approve();
    stage.grant("first-token");
    let mut later = stage.later_refused(OAuth::stored());
    later.discover();
    assert!(later.grant("second-token").text.contains("&scope=api%3A%2F%2Fapp%2Fread&"));
}

#[test]
fn a_token_is_a_bearer_token_unless_its_type_needs_a_proof() {
    for (kind, is_bearer) in
        [("user", true), ("bot", true), ("", true), ("DPoP", false), ("mac", false), ("N_A", false)]
    {
        let (mut stage, connect) = Stage::at_provider(oauth(), "Bearer", json!({}));
        stage.approve();
        stage.serve("POST", 200, json!({ "access_token": "first-token", "token_type": kind }));
        if is_bearer {
            stage.succeed("server/discover", "first-token", discovered());
        } else {
            stage.scene.failure(connect, ErrorKind::Unauthorized, "no bearer token");
        }
    }
}

#[test]
fn offline_access_can_be_left_out() {
    for challenge in ["Bearer scope=a", r#"Bearer scope="a offline_access""#] {
        let (mut stage, _) =
            Stage::at_provider(OAuth::login(REDIRECT).without_offline_access(), challenge, registry());
        assert_eq!(stage.register()["scope"], "a");
        assert!(stage.page().contains("&scope=a&"));
    }
}

#[test]
fn extra_parameters_are_escaped_and_cannot_replace_the_protocols() {
    let extra = oauth()
        .with_authorization_parameter("hint", "old")
        .with_authorization_parameter("hint", "a&state=b#");
    let (stage, _) = Stage::at_provider(extra, "Bearer", json!({}));
    assert!(stage.page().ends_with("=S256&hint=a%26state%3Db%23"));
    for name in ["state", "Redirect_URI", "code_challenge_method", "request_uri", "", "a&state", "state "] {
        let endpoint = with(oauth().with_authorization_parameter(name, "x"));
        assert_eq!(
            Client::over_http(Config::new(), &endpoint).unwrap_err().kind(),
            ErrorKind::Invalid,
            "{name}"
        );
    }
}

#[test]
fn a_secret_that_is_refused_as_basic_is_sent_in_the_form_from_then_on() {
    let oauth = oauth().with_secret("hidden");
    let refused = || {
        let (mut stage, connect) = Stage::at_provider(oauth.clone(), "Bearer", json!({}));
        stage.approve();
        let first = stage.serve("POST", 401, json!({ "error": "invalid_client" }));
        assert!(first.headers.get("authorization").is_some());
        (stage, connect)
    };
    let (mut stage, _) = refused();
    assert!(stage.grant("first-token").text.contains("client_secret=hidden"));
    let mut later = stage.later_refused(oauth.clone());
    later.discover();
    assert!(later.grant("second-token").text.contains("client_secret=hidden"));

    let (mut stage, connect) = refused();
    stage.serve("POST", 401, json!({ "error": "invalid_client" }));
    let error = stage.scene.failure(connect, ErrorKind::Unauthorized, "invalid_client");
    assert_eq!(error.remedy(), Some(Remedy::ClientSecret));
}

#[test]
fn a_refused_registration_is_tried_without_a_grant_that_is_not_listed() {
    let mut members = registry();
    members["grant_types_supported"] = json!(["authorization_code"]);
    let (mut stage, _) = Stage::at_provider(OAuth::login(REDIRECT), "Bearer", members);
    let refused = stage.answer_registration(400, json!({ "error": "invalid_client_metadata" }));
    assert_eq!(refused["grant_types"], json!(["authorization_code", "refresh_token"]));
    assert_eq!(stage.register()["grant_types"], json!(["authorization_code"]));
}
