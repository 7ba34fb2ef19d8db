import { execFile, execFileSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { appendFile, chown, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import pg from "pg";
import type { Certificates } from "../certificates.ts";
import { available, findProgram } from "./prerequisites.ts";
import { type Launch, type Server, startServer } from "./server.ts";

export interface PostgresServer extends Server {
  url: string;
  /** The URL of a new, empty database. */
  freshDatabase(): Promise<string>;
}

export interface PostgresOptions {
  fsync?: boolean;
  /** Turns TLS on. `hba` is the lines of pg_hba.conf. */
  tls?: { certificates: Certificates; hba: string[] };
}

const DEBIAN_HOME = "/usr/lib/postgresql";

function findInitdb(): string | undefined {
  const versions = existsSync(DEBIAN_HOME) ? readdirSync(DEBIAN_HOME).reverse() : [];
  return findProgram(
    "initdb",
    versions.map((version) => join(DEBIAN_HOME, version, "bin")),
  );
}

export function hasPostgres(): boolean {
  return available(findInitdb(), "Postgres", "install postgresql");
}

/** Postgres refuses to run as root. */
export function unprivilegedUser(): Launch["user"] {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: id("-u"), gid: id("-g") };
}

async function enableTls(dir: string, tls: NonNullable<PostgresOptions["tls"]>, user: Launch["user"]): Promise<void> {
  const { ca, server } = tls.certificates;
  for (const [name, source] of Object.entries({
    "root.crt": ca,
    "server.crt": server.cert,
    "server.key": server.key,
  })) {
    await writeFile(join(dir, name), await readFile(source), { mode: 0o600 });
    if (user) await chown(join(dir, name), user.uid, user.gid);
  }
  await appendFile(join(dir, "postgresql.conf"), "ssl = on\nssl_ca_file = 'root.crt'\n");
  await writeFile(join(dir, "pg_hba.conf"), `${tls.hba.join("\n")}\n`);
}

/** Commits survive `restart()` either way. Benchmarks ask for `fsync`, so that they pay for durability. */
export async function startPostgres({ fsync = false, tls }: PostgresOptions = {}): Promise<PostgresServer> {
  const initdb = findInitdb();
  if (!initdb) throw new Error("Postgres is missing: install postgresql");
  const user = unprivilegedUser();
  const dir = await mkdtemp(join(tmpdir(), "vigil-postgres-"));
  if (user) await chown(dir, user.uid, user.gid);
  const initialise = ["-D", dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  await promisify(execFile)(initdb, initialise, { cwd: dir, ...user });

  if (tls) await enableTls(dir, tls, user);

  const port = await getPort({ host: "127.0.0.1" });
  const settings = { port, fsync, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 200 };
  const postgres = join(dirname(realpathSync(initdb)), "postgres");
  const command = [postgres, "-D", dir, ...Object.entries(settings).map(([key, value]) => `--${key}=${value}`)];
  const server = await startServer({ command, dir, user, ready: /ready to accept connections/, kill: "SIGQUIT" });

  const urlOf = (database: string): string => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let databases = 0;
  async function freshDatabase(): Promise<string> {
    const name = `test_${++databases}`;
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
    return urlOf(name);
  }
  return { ...server, url: urlOf("postgres"), freshDatabase };
}
