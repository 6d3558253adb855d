// oidc-provider with its own login pages, on the port that is the argument.
import { randomBytes } from "node:crypto";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const on = { enabled: true };
const provider = new Provider(`http://127.0.0.1:${port}`, {
  // The MCP server, which asks about each token.
  clients: [{ client_id: "notes", client_secret: "notes-secret", grant_types: [], response_types: [], redirect_uris: [] }],
  // By default, a refresh token that is bound to a key is not rotated.
  rotateRefreshToken: true,
  features: {
    deviceFlow: on,
    dPoP: { ...on, nonceSecret: randomBytes(32), requireNonce: () => true },
    introspection: on,
    registration: on,
    revocation: on,
    resourceIndicators: { ...on, getResourceServerInfo: () => ({ scope: "notes:read notes:write" }) },
  },
});
provider.listen(port, "127.0.0.1");
