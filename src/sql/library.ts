import { createRequire } from "node:module";
import { once } from "es-toolkit";

type Library = typeof import("@polyglot-sql/sdk");

/** The CommonJS build reads its 22 MB of WebAssembly once. The other fetches it, which makes three more copies. */
export const loadLibrary = once(async (): Promise<Library> => {
  const library: Library = createRequire(import.meta.url)("@polyglot-sql/sdk");
  await library.init();
  return library;
});
