import { readFileSync } from "node:fs";
import { InputError, messageOf } from "../../base/errors.ts";
import { resolvePath } from "../../config/files.ts";
import type { ServiceUrl } from "../../config/service-url.ts";

/** The certificate authority that a URL's `sslrootcert` names, in PEM. */
export function authorityOf({ options: { sslrootcert } }: ServiceUrl, baseDir: string): Buffer | undefined {
  try {
    return sslrootcert ? readFileSync(resolvePath(sslrootcert, baseDir)) : undefined;
  } catch (error) {
    throw new InputError(`its sslrootcert cannot be read: ${messageOf(error)}`);
  }
}
