import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const MANIFEST = require.resolve("datahub-vigil/package.json");
const PGLITE_VERSION: string = require(MANIFEST).dependencies["@electric-sql/pglite"];

/** An archive of a database with no tables, which `npm run build` makes. Running initdb takes seconds and 400 MB. */
export const EMPTY_DATABASE = join(dirname(MANIFEST), "dist", `empty-ledger-${PGLITE_VERSION}.tar.gz`);

/** For a database that lives in memory. */
export async function readEmptyDatabase(): Promise<Blob> {
  return new Blob([await readFile(EMPTY_DATABASE)], { type: "application/gzip" });
}

/** Writes the files in small pieces, and does not flush them. PGlite would hold several copies of them all in memory. */
export async function unpackEmptyDatabase(folder: string): Promise<void> {
  const { extract } = await import("tar");
  // Unless it is strict, tar only warns of a file that it cannot write.
  extract({ file: EMPTY_DATABASE, cwd: folder, sync: true, strict: true, preserveOwner: false, maxReadSize: 2 ** 14 });
}
