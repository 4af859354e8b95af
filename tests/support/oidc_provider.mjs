// A real OpenID Connect provider on loopback. Whoever signs in is NAME@example.com, in the group "crm".
import { pathToFileURL } from "node:url";

const [library, port, redirectUri] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(library));

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "feedgate", client_secret: "secret", redirect_uris: [redirectUri] }],
  claims: { email: ["email"], profile: ["groups"] },
  conformIdTokenClaims: false, // Streamlit reads the claims from the ID token alone.
  pkce: { required: () => false },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, email: `${name}@example.com`, groups: ["crm"] }),
  }),
}).listen(port, "127.0.0.1");
