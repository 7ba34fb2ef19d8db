import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { scratchFolder } from "./vigil.ts";

export interface KeyPair {
  cert: string;
  key: string;
}

/** Paths of PEM files. */
export interface Certificates {
  ca: string;
  /** An authority that signed nothing here. */
  otherCa: string;
  /** It names 127.0.0.1, and not localhost. */
  server: KeyPair;
  /** Its common name is `certified`. */
  client: KeyPair;
  /** The client's key, encrypted with `KEY_PASSWORD`. */
  encryptedKey: string;
}

export const KEY_PASSWORD = "open-sesame";

export function makeCertificates(): Certificates {
  const folder = scratchFolder();
  const openssl = (...args: string[]): unknown => execFileSync("openssl", args, { stdio: "pipe" });
  const issue = (name: string, ...more: string[]): KeyPair => {
    const [cert, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
    const newKey = ["-newkey", "rsa:2048", "-nodes", "-keyout", key];
    openssl("req", "-x509", ...newKey, "-out", cert, "-days", "2", "-subj", `/CN=${name}`, ...more);
    return { cert, key };
  };
  const ca = issue("authority");
  const signed = ["-CA", ca.cert, "-CAkey", ca.key, "-addext", "basicConstraints=CA:FALSE"];
  const [client, encryptedKey] = [issue("certified", ...signed), join(folder, "encrypted.key")];
  openssl("pkey", "-in", client.key, "-aes256", "-passout", `pass:${KEY_PASSWORD}`, "-out", encryptedKey);
  const server = issue("server", ...signed, "-addext", "subjectAltName=IP:127.0.0.1");
  return { ca: ca.cert, otherCa: issue("other").cert, server, client, encryptedKey };
}
