/// The setting that would get past an [`Error`](crate::Error), so that a program can name its own flag or field for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// Trust the server's certificate or its authority, with `Endpoint::with_root_certificates`.
    RootCertificates,
    /// Give a client certificate that the server accepts, with `Endpoint::with_client_certificate`.
    ClientCertificate,
    /// Choose another proxy or none, or give it credentials.
    Proxy,
    /// Say where an HTTP+SSE server takes messages, with `Endpoint::with_message_url`.
    MessageUrl,
    /// Choose the other HTTP transport, or let the client find it.
    Transport,
    /// Log in, or log in again.
    Login,
    /// Give the id of a client that is registered with the provider, with `OAuth::with_client_id`.
    ClientId,
    /// Give that client's secret, or check it and the id, with `OAuth::with_secret`.
    ClientSecret,
    /// Name the authorization server, with `OAuth::with_issuer`.
    Issuer,
    /// Say that the provider supports PKCE although it does not list it, with `OAuth::assume_pkce`.
    AssumePkce,
    /// Leave out the `resource` parameter, with `OAuth::without_resource`.
    NoResource,
    /// Use a redirect URI that the provider accepts.
    RedirectUri,
    /// Ask for other scopes, with `OAuth::with_scopes`.
    Scopes,
    /// Name the resource that tokens are for, with `OAuth::with_resource`.
    Resource,
    /// Log in with a code, with `OAuth::with_device_flow`.
    DeviceFlow,
    /// Ask for tokens that are bound to a key, with `OAuth::with_dpop`.
    Dpop,
    /// Supply another identity token for `OAuth::workload` or `OAuth::enterprise`, or have this one trusted.
    Identity,
}
