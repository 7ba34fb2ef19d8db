import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { available, CACHE_DIR } from "./services/prerequisites.ts";
import { type Server, startServer } from "./services/server.ts";

/** A folder with MySQL 8.4's mysqld and mysql. The programs of those names on the PATH may be MariaDB's. */
export const MYSQL_BIN: string = process.env.VIGIL_TEST_MYSQL_BIN || join(CACHE_DIR, "mysql-8.4/bin");

export function hasMySql(): boolean {
  return available(existsSync(join(MYSQL_BIN, "mysqld")), "MySQL", "run .ci/mysql, or set VIGIL_TEST_MYSQL_BIN");
}

export interface MySqlServer extends Server {
  /** Names the database `test`, as a user who may do anything. */
  url: string;
  port: number;
  socket: string;
  publicKeyFile: string;
}

/** As installed, it has TLS with a certificate of its own making, and logins through caching_sha2_password. */
export async function startMySql(flags: string[] = []): Promise<MySqlServer> {
  const dir = await mkdtemp(join(tmpdir(), "vigil-mysql-"));
  const small = ["--innodb-redo-log-capacity=8M", "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"];
  const shared = ["--no-defaults", `--datadir=${dir}/data`, `--user=${userInfo().username}`, ...small];
  const run = promisify(execFile);
  await run(join(MYSQL_BIN, "mysqld"), [...shared, "--initialize-insecure"]);
  const [port, socket] = [await getPort({ host: "127.0.0.1" }), `${dir}/socket`];
  const own = [`--port=${port}`, "--bind-address=127.0.0.1", `--socket=${socket}`, "--mysqlx=OFF"];
  const command = [join(MYSQL_BIN, "mysqld"), ...shared, ...own, "--default-time-zone=+05:00", ...flags];
  const server = await startServer({ command, dir, ready: /ready for connections/, kill: "SIGKILL" });
  await run(join(MYSQL_BIN, "mysql"), ["--no-defaults", "-uroot", "-S", socket, "-e", "CREATE DATABASE test"]);
  const publicKeyFile = `${dir}/data/public_key.pem`;
  return { ...server, url: `mysql://root@127.0.0.1:${port}/test`, port, socket, publicKeyFile };
}
