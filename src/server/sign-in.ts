import { hash } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";

// What a caller without the token is told.

const CHALLENGE = 'Basic realm="Vigil: any user name, with http.token as the password"';

const MISSING_TOKEN =
  "the token is missing or wrong: send http.token (VIGIL_HTTP_TOKEN), or from an MCP client http.agent_token (VIGIL_HTTP_AGENT_TOKEN), as a bearer token";

/** The page's own stylesheet needs the token. */
const STYLE =
  "body { max-width: 34rem; margin: 15vh auto; padding: 0 1rem; font: 1rem / 1.6 system-ui, sans-serif } h1 { font-size: 1.375rem }";

const POLICY = `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; frame-ancestors 'none'`;

const PAGE = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="color-scheme" content="light dark">
    <title>Sign in · Vigil</title>
    <style>${STYLE}</style>
  </head>
  <body>
    <main>
      <h1>Sign in to Vigil</h1>
      <ol>
        <li>Reload this page. Your browser asks for a user name and a password.</li>
        <li>Give any user name, and Vigil's token as the password.</li>
      </ol>
      <p>
        Whoever runs Vigil has the token. It is the setting <code>http.token</code>, or <code>VIGIL_HTTP_TOKEN</code>.
        The agent token does not open this page.
      </p>
    </main>
  </body>
</html>
`;

/** Whether a person is opening the web page in a browser. */
export function opensPage({ routeOptions, headers }: FastifyRequest): boolean {
  return routeOptions.url === "/" && (headers.accept ?? "").includes("text/html");
}

export function askToSignIn(request: FastifyRequest, reply: FastifyReply): FastifyReply {
  reply.code(401);
  // A challenge would hold the page's own requests behind a prompt, so that Vigil seemed not to answer.
  if (request.headers["x-requested-with"] !== "vigil-page") reply.header("www-authenticate", CHALLENGE);
  if (!opensPage(request)) return reply.send({ error: MISSING_TOKEN });
  return reply.header("content-security-policy", POLICY).type("text/html; charset=utf-8").send(PAGE);
}
