import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { checkServerIdentity } from "node:tls";
import pg from "pg";
import { codeOf, messageOf } from "../base/errors.ts";
import { type DatabaseUrl, parseDatabaseUrl } from "../config/database-url.ts";
import { encryptionsOf, negotiator, type Refusals } from "./tls.ts";

type Ssl = pg.PoolConfig["ssl"];
type Connected = (
  error: Error | undefined,
  client: pg.PoolClient | undefined,
  done: (release?: unknown) => void,
) => void;

/** Where libpq looks for the files that a URL does not name, under ~/.postgresql. */
const DEFAULT_FILES = { ca: "root.crt", crl: "root.crl", cert: "postgresql.crt", key: "postgresql.key" };

const REFUSALS: Refusals = {
  lacksTls: (error) =>
    messageOf(error) === "The server does not support SSL connections" || /^(ERR_SSL_|EPROTO$)/.test(codeOf(error)),
  // This is pg_hba.conf's code. A wrong password has another, and is not tried twice.
  byRule: (error) => codeOf(error) === "28000",
};

function withDefaultFiles(url: DatabaseUrl): DatabaseUrl {
  const found = Object.entries(DEFAULT_FILES)
    .map(([option, name]) => [option, join(homedir(), ".postgresql", name)] as const)
    .filter(([, path]) => existsSync(path));
  return { ...url, options: { ...Object.fromEntries(found), ...url.options } };
}

/** A pool that reads its URL as psql does. Every connection to a Postgres server is made through one. */
export class PostgresPool extends pg.Pool {
  readonly #negotiate: ReturnType<typeof negotiator<Ssl>>;

  constructor(text: string, config: pg.PoolConfig = {}) {
    const url = withDefaultFiles(parseDatabaseUrl(text));
    const choices = encryptionsOf(url).map(
      (tls): Ssl => tls && { ...tls, checkServerIdentity: tls.verifyIdentity ? checkServerIdentity : () => undefined },
    );
    const { negotiation, channelBinding } = url.options;
    const security = {
      ssl: choices[0],
      sslnegotiation: negotiation,
      enableChannelBinding: channelBinding !== "disable",
    };
    super({ ...config, connectionString: url.address, ...security } as pg.PoolConfig);
    this.#negotiate = negotiator(choices, REFUSALS);
  }

  override connect(): Promise<pg.PoolClient>;
  override connect(callback: Connected): void;
  override connect(callback?: Connected): Promise<pg.PoolClient> | undefined {
    const connecting = this.#negotiate((ssl) => {
      this.options.ssl = ssl;
      return super.connect();
    });
    if (!callback) return connecting;
    // The pool's own `query` connects this way.
    connecting.then(
      (client) => callback(undefined, client, client.release as () => void),
      (error: Error) => callback(error, undefined, () => {}),
    );
    return undefined;
  }
}
