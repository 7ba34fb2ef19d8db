import { connect, isIP, type Socket } from "node:net";
import { createPool, type Pool, type PoolOptions } from "mysql2/promise";
import { codeOf, InputError } from "../base/errors.ts";
import { parseDatabaseUrl } from "../config/database-url.ts";
import { readText } from "../config/files.ts";
import { encryptionsOf, negotiator, type Refusals } from "./tls.ts";

const REFUSALS: Refusals = {
  lacksTls: (error) => codeOf(error) === "HANDSHAKE_NO_SSL_SUPPORT",
  byRule: (error) => codeOf(error) === "ER_SECURE_TRANSPORT_REQUIRED",
};

/** mysql2 does not tell Node which IP address it connected to, so Node would check the certificate against "localhost". */
function socketNamingItsAddress({ config }: { config: { host: string; port: number } }): Socket {
  const { host, port } = config;
  return Object.assign(connect({ host, port, noDelay: true, keepAlive: true }), isIP(host) ? { _host: host } : {});
}

function explain(error: unknown): never {
  if (codeOf(error) !== "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED") throw error;
  throw new InputError(
    "without TLS, this login needs the server's public key: use TLS, or add server-public-key-path or get-server-public-key=true to the URL",
  );
}

/** A pool that reads its URL's parameters as mysql reads its options. */
export function mysqlPool(text: string, config: PoolOptions): Pick<Pool, "getConnection" | "end"> {
  const url = parseDatabaseUrl(text);
  const { socket, serverKey, getServerKey = "false" } = url.options;
  const shared = {
    ...config,
    ...(socket ? { socketPath: socket } : { stream: socketNamingItsAddress }),
    uri: url.address,
    serverPublicKey: serverKey && readText(serverKey),
    allowPublicKeyRetrieval: !["false", "0"].includes(getServerKey),
  };
  const pools = encryptionsOf(url).map((tls) => createPool({ ...shared, ssl: tls || undefined }));
  const negotiate = negotiator(pools, REFUSALS);
  return {
    getConnection: () => negotiate((pool) => pool.getConnection()).catch(explain),
    end: async () => void (await Promise.all(pools.map((pool) => pool.end()))),
  };
}
