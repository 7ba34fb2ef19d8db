/**
 * Keeps V8 from optimising the WebAssembly of PGlite, the SQL parser and undici. That takes about 100 MB and seconds of
 * CPU, and speeds up only long scans of a table. The flags hold for the whole process, so only a command may set them.
 */
export async function useBaselineCompiler(): Promise<void> {
  (await import("node:v8")).setFlagsFromString("--no-wasm-tier-up --no-wasm-dynamic-tiering");
}
