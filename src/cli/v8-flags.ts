import { setFlagsFromString } from "node:v8";

/** Keeps a daemon's memory low. The flags hold for the whole process, so only a command may set them. */
export function limitMemory(): void {
  // On a large machine V8 lets garbage grow to several times the live heap, which can exceed a container's memory limit.
  setFlagsFromString("--heap-growing-percent=25");
  // Optimising the WebAssembly of PGlite and the SQL parser takes about 100 MB, and speeds up only long scans of a table.
  setFlagsFromString("--no-wasm-tier-up --no-wasm-dynamic-tiering");
}
