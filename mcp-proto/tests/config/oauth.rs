//! An entry's `oauth` member.

use super::*;

fn with(members: &str) -> ServerConfig {
    server(&format!(r#"{{"url": "https://a.example/mcp", {members}}}"#))
}

#[test]
fn each_products_spelling_is_read() {
    for (members, redirect_uri) in [
        (
            r#""oauth": {"clientId": "app", "callbackPort": 8080, "scopes": "a b"}"#,
            Some("http://localhost:8080/callback"),
        ),
        (r#""auth": {"CLIENT_ID": "app", "CLIENT_SECRET": "${env:TOKEN}", "scopes": ["a"]}"#, None),
        (
            r#""oauth": {"enabled": true, "clientId": "app", "redirectUri": "http://[::1]:1/", "audiences": ["x"]}"#,
            Some("http://[::1]:1/"),
        ),
        (r#""oauth": {"clientId": "app", "clientSecret": "{env:TOKEN}", "scope": "a b"}"#, None),
    ] {
        let server = with(members);
        let oauth = server.oauth().unwrap().unwrap();
        assert_eq!((oauth.client_id(), oauth.redirect_uri()), (Some("app"), redirect_uri));
        assert!(server.notes().is_empty() && !format!("{server:?}").contains("s3cret"), "{server:?}");
        assert!(matches!(server.target(), Target::Http(endpoint) if !endpoint.has_oauth()));
    }
    for members in
        [r#""oauth": false"#, r#""oauth": {"enabled": false, "clientId": []}"#, r#""auth": "basic""#]
    {
        assert!(with(members).oauth().unwrap().is_none());
    }
    let service =
        with(r#""oauth": {"grantType": "client_credentials", "clientId": "app", "clientSecret": "s"}"#);
    assert!(format!("{:?}", service.oauth()).contains("ClientCredentials"));
}

#[test]
fn a_fault_is_noted_and_leaves_the_entry_usable() {
    for (oauth, words) in [
        (r#"{"clientId": "app", "clientSecret": "${UNSET}"}"#, "${UNSET} is not set"),
        (r#"{"callbackPort": 70000}"#, "`callbackPort` must be"),
        (r#"{"redirectUri": "http://a.example/back"}"#, "redirect URI must be"),
        (r#"{"authParams": {"state": "x"}}"#, "belongs to the protocol"),
        (r#"{"assumePkce": "perhaps"}"#, "true or false"),
        ("[]", "an object"),
    ] {
        let server = with(&format!(r#""oauth": {oauth}"#));
        assert!(server.oauth().unwrap_err().to_string().contains(words), "{server:?}");
        assert!(matches!(server.notes(), [note] if note.contains(words)), "{server:?}");
    }
    assert_eq!(with(r#""oauth": {"tokenUrl": "x"}"#).notes(), [r#""tokenUrl" in `oauth` is not applied"#]);
}

#[test]
fn an_entry_can_be_a_workload_or_an_enterprise_login() {
    let workload = with(r#""oauth": {"grantType": "workload", "issuer": "https://id.example"}"#);
    assert!(format!("{:?}", workload.oauth()).contains("Workload"));
    let provider = r#""identityProvider": {"issuer": "https://idp.example", "clientId": "sso"}"#;
    let employee = with(&format!(r#""oauth": {{"grantType": "enterprise", "clientId": "app", {provider}}}"#));
    let oauth = employee.oauth().unwrap().unwrap();
    assert!(format!("{oauth:?}").contains("Enterprise"));
    assert!(oauth.needs_no_login() && employee.notes().is_empty());
    let provider = provider.replace('}', r#", "secret": "x"}"#);
    let mistyped = with(&format!(r#""oauth": {{"grantType": "enterprise", "clientId": "app", {provider}}}"#));
    assert_eq!(mistyped.notes(), [r#""secret" in `identityProvider` is not applied"#]);

    for (oauth, words) in [
        (r#"{"grantType": "enterprise", "clientId": "app"}"#, "an `issuer` and a `clientId`"),
        (r#"{"clientId": "app", "identityProvider": {}}"#, "the `grantType` enterprise"),
        (r#"{"grantType": "workload", "identityFile": "/run/jwt"}"#, "`Variable::IdentityFile`"),
    ] {
        let error = with(&format!(r#""oauth": {oauth}"#)).oauth().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[cfg(feature = "std")]
#[test]
fn the_environments_variables_let_no_entry_send_a_file_away() {
    let oauth = r#"{"grantType": "workload", "issuer": "https://id.example", "identityFile": "/run/jwt"}"#;
    let file = file_with(&format!(r#"{{"url": "https://a.example/mcp", "oauth": {oauth}}}"#));
    let is_usable = |variables| file.entries()[0].resolve(&variables).unwrap().oauth().is_ok();
    assert!(!is_usable(Variables::from_env()));
    assert!(is_usable(Variables::new(|it| matches!(it, Variable::IdentityFile(_)).then(|| "/jwt".into()))));
}
