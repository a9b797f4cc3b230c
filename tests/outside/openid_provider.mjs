// Serves oidc-provider over HTTPS on loopback, with its own sign-in pages, and prints its URL.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [pemFile, callback] = process.argv.slice(2);
const pem = readFileSync(pemFile);
const server = createServer({ key: pem, cert: pem }).listen(0, "127.0.0.1", () => {
  const url = `https://localhost:${server.address().port}`;
  const provider = new Provider(url, {
    clients: [{ client_id: "console", token_endpoint_auth_method: "none", redirect_uris: [callback] }],
    // Or it would leave auth_time out once `max_age` is stripped, and be refused for that alone.
    clientDefaults: { require_auth_time: true },
    claims: { openid: ["sub", "groups"] },
    findAccount: (context, sub) => ({
      accountId: sub,
      claims: () => ({ sub, groups: sub === "on-call" ? ["security"] : [] }),
    }),
  });
  server.on("request", provider.callback());
  console.log(url);
});
