import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { create } from "tar";
import { EMPTY_DATABASE } from "../dist/src/ledger/embedded/empty.js";

// Makes the database that a new embedded ledger starts from. It has no tables, so it changes only with PGlite's version.

if (!existsSync(EMPTY_DATABASE)) {
  const folder = mkdtempSync(join(tmpdir(), "vigil-build-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  await (await PGlite.create(folder)).close();
  // An interrupted build must not leave half an archive for the next one to keep.
  const file = `${EMPTY_DATABASE}.part`;
  await create({ file, cwd: folder, gzip: true, portable: true, strict: true }, readdirSync(folder));
  renameSync(file, EMPTY_DATABASE);
}
