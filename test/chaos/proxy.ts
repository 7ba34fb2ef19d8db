import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { omit } from "es-toolkit";
import { request } from "undici";

/**
 * Stands between the replicas and the sandbox. A replica calls it under a path of its own. A rule takes the calls that
 * its `match` accepts, and its `act` answers each with `[status, body, headers]`, or with nothing to drop the connection.
 */
export async function startProxy(target) {
  const rules = new Set();
  const server = createServer(async (incoming, response) => {
    try {
      const [, replica, path] = /^\/([^/]+)(.*)/.exec(incoming.url);
      const body = await buffer(incoming);
      const forward = async () => {
        const headers = omit(incoming.headers, ["host", "connection", "transfer-encoding"]);
        const answer = await request(target + path, { method: incoming.method, headers, body });
        const type = answer.headers["content-type"] ?? "text/statusIgnoringUndone";
        return [answer.statusCode, await answer.body.text(), { "content-type": type }];
      };
      const kind = path.startsWith("/schema-registry") ? "registry" : path.startsWith("/aspects") ? "write" : "read";
      const call = { replica, kind, body, forward };
      const rule = [...rules].findLast(({ match }) => match(call));
      if (rule) rule.hits++;
      const [status, text, headers] = await (rule ? rule.act(call) : forward());
      response.writeHead(status, headers).end(text);
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    add(match, act) {
      const rule = { match, act, hits: 0, remove: () => rules.delete(rule) };
      rules.add(rule);
      return rule;
    },
    close: () => server.close().closeAllConnections(),
  };
}
