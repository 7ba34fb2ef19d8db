import { once } from "node:events";
import { createServer } from "node:net";
import { InputError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";

export function refusePort({ host, port }: Config["http"], error: NodeJS.ErrnoException): never {
  const cause =
    error.code === "EADDRINUSE"
      ? "is in use: stop what is using it, or set http.port"
      : `cannot be opened: ${error.message}`;
  throw new InputError(`port ${port} on ${host} ${cause}`);
}

/** Opens the port and closes it again, so that a daemon that could not serve does not first create a ledger. */
export async function checkPort(http: Config["http"]): Promise<void> {
  const server = createServer((socket) => socket.destroy()).listen(http.port, http.host);
  await once(server, "listening").catch((error: NodeJS.ErrnoException) => refusePort(http, error));
  await once(server.close(), "close");
}
