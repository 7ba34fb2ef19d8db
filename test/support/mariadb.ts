import { execFile } from "node:child_process";
import { mkdtemp } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { available, findProgram } from "./services/prerequisites.ts";
import { type Server, startServer } from "./services/server.ts";

const findServer = (): string | undefined => findProgram("mariadbd", ["/usr/sbin"]);

export function hasMariaDb(): boolean {
  return available(findServer(), "MariaDB", "install mariadb-server");
}

/** `url` names the database `test`, as a user who may do anything. */
export async function startMariaDb(): Promise<Server & { url: string }> {
  const dir = await mkdtemp(join(tmpdir(), "vigil-mariadb-"));
  const shared = [
    "--no-defaults",
    `--datadir=${dir}/data`,
    `--user=${userInfo().username}`,
    "--innodb-log-file-size=8M",
  ];
  await promisify(execFile)("mariadb-install-db", [...shared, "--auth-root-authentication-method=normal"]);
  const port = await getPort({ host: "127.0.0.1" });
  const own = [`--port=${port}`, "--bind-address=127.0.0.1", `--socket=${dir}/socket`, "--default-time-zone=+05:00"];
  const command = [findServer() ?? "mariadbd", ...shared, ...own];
  const server = await startServer({ command, dir, ready: /ready for connections/, kill: "SIGKILL" });
  return { ...server, url: `mysql://root@127.0.0.1:${port}/test` };
}
