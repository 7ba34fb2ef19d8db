import type { SecureVersion } from "node:tls";
import { InputError } from "../base/errors.ts";
import type { DatabaseUrl } from "../config/database-url.ts";
import { readText } from "../config/files.ts";

export interface Tls {
  ca?: string;
  cert?: string;
  key?: string;
  crl?: string;
  passphrase?: string;
  minVersion?: SecureVersion;
  maxVersion?: SecureVersion;
  rejectUnauthorized: boolean;
  /** Whether the certificate must name the host. */
  verifyIdentity: boolean;
}

/** A connection's encryption. False is plain text. */
export type Encryption = Tls | false;

function tlsOf({ mode, options }: DatabaseUrl): Tls {
  const files = [options.ca === "system" ? undefined : options.ca, options.cert, options.key, options.crl];
  const [ca, cert, key, crl] = files.map((file) => (file ? readText(file) : undefined));
  // Anyone can get a certificate from a public authority, so that proves nothing unless the host name is checked.
  if (mode === "verify-ca" && !ca) {
    throw new InputError(
      "verifying the server's authority needs its certificate: add sslrootcert or ssl-ca to the URL",
    );
  }
  const versions = options.versions?.split(",") ?? [options.minVersion, options.maxVersion];
  return {
    ca,
    cert,
    key: key ?? cert,
    crl,
    passphrase: options.passphrase,
    minVersion: versions[0] as SecureVersion | undefined,
    maxVersion: versions.at(-1) as SecureVersion | undefined,
    rejectUnauthorized: Boolean(options.ca) || mode === "verify-full",
    verifyIdentity: mode === "verify-full",
  };
}

/** The kinds of encryption that the URL's mode permits, in the order to try them. */
export function encryptionsOf(url: DatabaseUrl): Encryption[] {
  if (url.mode === "disable") return [false];
  const tls = tlsOf(url);
  if (url.mode === "allow") return [false, tls];
  return url.mode === "prefer" ? [tls, false] : [tls];
}

/** Recognises, among a driver's errors, the two that make it worth trying the other kind of encryption. */
export interface Refusals {
  /** The server has no TLS that we can use. */
  lacksTls(error: unknown): boolean;
  /** The server's rules turned the connection away, and might take one with the other encryption. */
  byRule(error: unknown): boolean;
}

/**
 * Connects with whichever of up to two choices the server accepts, since neither driver can fall back. The choice
 * that worked is kept until a connection fails, because MySQL blocks a host that abandons too many handshakes.
 */
export function negotiator<Choice>(
  choices: Choice[],
  { lacksTls, byRule }: Refusals,
): <Connection>(connect: (choice: Choice) => Promise<Connection>) => Promise<Connection> {
  let current = 0;
  return async (connect) => {
    const tried = current;
    try {
      return await connect(choices[tried] as Choice);
    } catch (first) {
      const mayRetry = choices.length > 1 && (lacksTls(first) || byRule(first));
      current = mayRetry ? 1 - tried : 0;
      if (!mayRetry) throw first;
      return connect(choices[current] as Choice).catch((second: unknown) => {
        current = 0;
        throw lacksTls(first) ? second : first;
      });
    }
  };
}
