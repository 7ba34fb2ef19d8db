import { pbkdf2Sync } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import { makeCertificates } from "./certificates.ts";
import { QUERY_ENGINE_JVM } from "./services/jvm.ts";
import { available, CACHE_DIR } from "./services/prerequisites.ts";
import { type Server, startServer } from "./services/server.ts";

const HOME = join(CACHE_DIR, "trino-476");
const JAVA = join(CACHE_DIR, "java-25/lib/jvm/bin/java");

export function hasTrino(): boolean {
  return available(existsSync(HOME) && existsSync(JAVA), "Trino", "run .ci/query-engines");
}

export interface TrinoServer extends Server {
  /** Takes any user, with no password. */
  port: number;
  /** Takes the user `vigil`, with `TRINO_PASSWORD`. */
  tlsPort: number;
  ca: string;
}

export const TRINO_PASSWORD = "p@ss+word";

/** One node, whose catalog `lake` is in memory. Its own time zone is one that no test expects. */
export async function startTrino(): Promise<TrinoServer> {
  const dir = await mkdtemp(join(tmpdir(), "vigil-trino-"));
  const [port, tlsPort] = [await getPort({ host: "127.0.0.1" }), await getPort({ host: "127.0.0.1" })];
  const { ca, server: pair } = makeCertificates();
  const properties = (settings: object): string =>
    Object.entries(settings)
      .map(([key, value]) => `${key}=${value}\n`)
      .join("");
  const files = {
    "config.properties": properties({
      "node.environment": "test",
      "node.bind-ip": "127.0.0.1",
      "node.internal-address": "127.0.0.1",
      "discovery.uri": `http://127.0.0.1:${port}`,
      "plugin.dir": join(HOME, "plugin"),
      "http-server.http.port": port,
      "http-server.log.enabled": false,
      "http-server.https.enabled": true,
      "http-server.https.port": tlsPort,
      "http-server.https.keystore.path": "etc/server.pem",
      "http-server.authentication.type": "PASSWORD",
      "http-server.authentication.allow-insecure-over-http": true,
      "internal-communication.shared-secret": "only for tests",
      "web-ui.enabled": false,
      "task.concurrency": 1,
    }),
    "catalog/lake.properties": properties({ "connector.name": "memory", "memory.splits-per-node": 1 }),
    "password-authenticator.properties": properties({
      "password-authenticator.name": "file",
      "file.password-file": "etc/passwords",
    }),
    passwords: `vigil:1000:00:${pbkdf2Sync(TRINO_PASSWORD, Buffer.of(0), 1000, 64, "sha1").toString("hex")}\n`,
    "server.pem": readFileSync(pair.key, "utf8") + readFileSync(pair.cert, "utf8"),
  };
  await mkdir(join(dir, "etc/catalog"), { recursive: true });
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, "etc", name), text);
  const jvm = [...QUERY_ENGINE_JVM, `-Djava.io.tmpdir=${dir}`];
  const own = ["-Dconfig=etc/config.properties", "-Duser.timezone=Asia/Kathmandu", "-Djdk.attach.allowAttachSelf=true"];
  const command = [JAVA, ...jvm, ...own, "-cp", join(HOME, "lib/*"), "io.trino.server.TrinoServer"];
  const server = await startServer({ command, dir, ready: /SERVER STARTED/, kill: "SIGKILL" });
  return { ...server, port, tlsPort, ca };
}
