import { chmod, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import { hasPostgres, type PostgresServer, startPostgres, unprivilegedUser } from "./postgres.ts";
import { available, findProgram } from "./prerequisites.ts";
import { startServer } from "./server.ts";

const findPgBouncer = (): string | undefined => findProgram("pgbouncer", ["/usr/sbin"]);

export function hasPgBouncer(): boolean {
  return hasPostgres() && available(findPgBouncer(), "PgBouncer", "install pgbouncer");
}

/**
 * Postgres behind PgBouncer, with its default limits. Sessions are reset after every use, so anything that relies on
 * their state fails at once, and not just when another client happens to get the session.
 */
export async function startPgBouncer(mode: "session" | "transaction"): Promise<PostgresServer> {
  const postgres = await startPostgres();
  const direct = new URL(postgres.url).port;
  const [port, dir] = [await getPort({ host: "127.0.0.1" }), await mkdtemp(join(tmpdir(), "vigil-pgbouncer-"))];
  await chmod(dir, 0o755);
  const lines = [
    ...["[databases]", `* = host=127.0.0.1 port=${direct}`],
    ...["[pgbouncer]", "listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir ="],
    ...["auth_type = trust", "auth_file = users.txt", `pool_mode = ${mode}`, "server_reset_query_always = 1"],
  ];
  await writeFile(join(dir, "pgbouncer.ini"), lines.join("\n"));
  await writeFile(join(dir, "users.txt"), '"postgres" ""\n');
  const command = [findPgBouncer() ?? "pgbouncer", "pgbouncer.ini"];
  const pooler = await startServer({ command, dir, user: unprivilegedUser(), ready: /process up/, kill: "SIGKILL" });
  const through = (url: string): string => url.replace(`:${direct}/`, `:${port}/`);
  return {
    ...pooler,
    url: through(postgres.url),
    freshDatabase: () => postgres.freshDatabase().then(through),
    stop: () => pooler.stop().then(postgres.stop),
  };
}
