import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { connect } from "../../src/warehouse/engines/mysql.ts";
import { type Certificates, makeCertificates } from "../support/certificates.ts";
import { hasMySql, MYSQL_BIN, type MySqlServer, startMySql } from "../support/mysql.ts";

const ENCRYPTION =
  "SELECT IF(variable_value = '', 'plain', 'TLS') FROM performance_schema.session_status WHERE variable_name = 'Ssl_cipher'";

const USERS = `CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON *.* TO reader;
  CREATE USER certified IDENTIFIED BY 'hunter2' REQUIRE X509; GRANT SELECT ON *.* TO certified`;

async function mysql(sql: string, ...flags: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(join(MYSQL_BIN, "mysql"), ["--no-defaults", ...flags, "-NBe", sql]);
  return stdout.trim();
}

async function asVigil(url: string): Promise<unknown> {
  const engine = await connect(parseConfig({ warehouses: [{ platform: "mysql", url }] }).warehouses[0], "/");
  return (await engine.query(ENCRYPTION).finally(() => engine.close()))[0]?.[0];
}

describe.skipIf(!hasMySql())("MySQL URLs", () => {
  let certificates: Certificates;
  let servers: Record<string, MySqlServer>;
  const asRoot = (server: string, sql: string): Promise<string> => mysql(sql, "-uroot", "-S", servers[server].socket);
  /** As after a restart, the next login must send the password itself. */
  const emptyPasswordCache = (server: string): Promise<string> => asRoot(server, "FLUSH PRIVILEGES");

  beforeAll(async () => {
    certificates = makeCertificates();
    const { ca, server } = certificates;
    const [secure, bare] = await Promise.all([
      startMySql([`--ssl-ca=${ca}`, `--ssl-cert=${server.cert}`, `--ssl-key=${server.key}`]),
      startMySql(["--tls-version="]),
    ]);
    servers = { secure, bare };
    for (const name of Object.keys(servers)) await asRoot(name, USERS);
  }, 240_000);
  afterAll(() => Promise.all(Object.values(servers ?? {}).map((server) => server.stop())));

  test.each([
    ["secure", "reader@127.0.0.1", "", "TLS"],
    ["secure", "reader@127.0.0.1", "ssl-mode=REQUIRED", "TLS"],
    ["secure", "reader@127.0.0.1", "tls-version=TLSv1.2", "TLS"],
    ["secure", "reader@127.0.0.1", "ssl-mode=DISABLED", "refused"],
    ["secure", "reader@127.0.0.1", "ssl-mode=DISABLED&get-server-public-key", "plain"],
    ["secure", "reader@127.0.0.1", "ssl-mode=VERIFY_CA", "refused"],
    ["secure", "reader@127.0.0.1", "ssl-ca=<otherCa>", "refused"],
    ["secure", "reader@127.0.0.1", "ssl-mode=VERIFY_CA&ssl-ca=<otherCa>", "refused"],
    ["secure", "reader@localhost", "ssl-mode=VERIFY_CA&ssl-ca=<ca>", "TLS"],
    ["secure", "reader@localhost", "ssl-mode=VERIFY_IDENTITY&ssl-ca=<ca>", "refused"],
    ["secure", "reader@127.0.0.1", "ssl-mode=VERIFY_IDENTITY&ssl-ca=<ca>", "TLS"],
    ["secure", "reader@127.0.0.1", "ssl-mode=VERIFY_IDENTITY", "refused"],
    ["secure", "certified@127.0.0.1", "ssl-mode=REQUIRED", "refused"],
    ["secure", "certified@127.0.0.1", "ssl-cert=<cert>&ssl-key=<key>", "TLS"],
    ["bare", "reader@127.0.0.1", "", "refused"],
    ["bare", "reader@127.0.0.1", "get-server-public-key=true", "plain"],
    ["bare", "reader@127.0.0.1", "server-public-key-path=<publicKey>", "plain"],
    ["bare", "reader@127.0.0.1", "ssl-mode=REQUIRED&get-server-public-key=true", "refused"],
    ["bare", "reader@127.0.0.1", "sslmode=REQUIRED&get-server-public-key=true", "refused"],
  ])(
    "with a cold password cache on the %s server, %s?%s is %s, as with mysql",
    async (server, login, query, outcome) => {
      const { port, publicKeyFile } = servers[server];
      const { ca, otherCa, client } = certificates;
      const files: Record<string, string> = { ca, otherCa, publicKey: publicKeyFile, ...client };
      const parameters = query.replace(/<(\w+)>/g, (_, name) => files[name]);
      const [user, host] = login.split("@");
      const flags = [`-u${user}`, "-phunter2", `-h${host}`, `-P${port}`, "--protocol=TCP"];
      const options = parameters.split("&").flatMap((option) => (option ? `--${option}` : []));

      await emptyPasswordCache(server);
      const vigil = await asVigil(`mysql://${user}:hunter2@${host}:${port}?${parameters}`).catch(() => "refused");
      await emptyPasswordCache(server);
      const reference = await mysql(ENCRYPTION, ...flags, ...options).catch(() => "refused");
      expect([vigil, reference]).toEqual([outcome, outcome]);
    },
  );

  test("a login that needs the server's key says which parameters give it", async () => {
    await emptyPasswordCache("bare");
    const url = `mysql://reader:hunter2@127.0.0.1:${servers.bare.port}`;
    await expect(asVigil(url)).rejects.toThrow(/use TLS, or add server-public-key-path or get-server-public-key/);
  });

  test("a Unix socket needs neither TLS nor the key", async () => {
    await emptyPasswordCache("bare");
    expect(await asVigil(`mysql://reader:hunter2@localhost?socket=${servers.bare.socket}`)).toBe("plain");
  });
});
