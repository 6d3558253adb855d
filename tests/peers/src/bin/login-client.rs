//! One use of OAuth on either driver, for `tests/interop/logins/run`. It prints what a person must do, and the result.
//!
//! Arguments: the driver, the server's URL, the store, `browser`, `device`, `stored` or `logout`, and any scopes.

use mcp_transport_blocking::auth::{Cause, DeviceCode, FileStore, Logout, OAuth};
use mcp_transport_blocking::{self as blocking, Endpoint, Error, Request};
use mcp_transport_tokio as on_tokio;

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [driver, url, store, action, scopes @ ..] = &arguments[..] else { panic!("too few arguments") };
    let endpoint = |redirect_uri: &str| {
        let oauth = match &**action {
            "browser" => OAuth::login(redirect_uri).log_in_again(),
            "device" => OAuth::device().log_in_again(),
            _ => OAuth::stored(),
        };
        // OpenID Connect Core section 11 grants `offline_access` only with this.
        Endpoint::new(url).with_oauth(
            oauth
                .with_dpop_if_required()
                .with_scopes(scopes)
                .with_authorization_parameter("prompt", "consent"),
        )
    };
    let whoami = Request::call_tool("whoami", ());

    let result = if driver == "blocking" {
        let redirect = blocking::auth::LoopbackRedirect::at("http://localhost/callback")?;
        let endpoint = endpoint(redirect.uri());
        let builder =
            blocking::Client::builder().credential_store(FileStore::new(store)).on_device_code(show);
        let client = builder
            .on_login(move |login| {
                println!("open {}", login.url());
                redirect.wait(&login)
            })
            .build(endpoint)?;
        match &**action {
            "logout" => describe(&client.send(Request::log_out())?),
            _ => client.send(whoami)?.text().into(),
        }
    } else {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let redirect = on_tokio::auth::LoopbackRedirect::at("http://localhost/callback")?;
            let endpoint = endpoint(redirect.uri());
            let builder = on_tokio::Client::builder()
                .credential_store(FileStore::new(store))
                .on_device_code(async |code| show(code));
            let client = builder
                .on_login(move |login| {
                    println!("open {}", login.url());
                    let redirect = redirect.clone();
                    async move { redirect.wait(&login).await }
                })
                .build(endpoint)?;
            let result = match &**action {
                "logout" => describe(&client.send(Request::log_out()).await?),
                _ => client.send(whoami).await?.text().into(),
            };
            client.close().await;
            Ok::<_, Error>(result)
        })?
    };
    println!("{result}");
    Ok(())
}

fn show(code: DeviceCode) -> Result<(), Cause> {
    println!("open {} {}", code.url(), code.user_code());
    Ok(())
}

fn describe(logout: &Logout) -> String {
    logout.why_not_revoked().unwrap_or(if logout.was_logged_in() { "revoked" } else { "no login" }).into()
}
