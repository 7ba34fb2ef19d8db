import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Keeps a run's scratch folders in one, and removes it. Vitest kills its workers, so their exit handlers never run. */
export default function setup(): () => void {
  const root = mkdtempSync(join(tmpdir(), "vigil-tests-"));
  // Servers that run as other users read files from scratch folders.
  chmodSync(root, 0o755);
  process.env.TEST_SCRATCH_ROOT = root;
  return () => rmSync(root, { recursive: true, force: true, maxRetries: 3 });
}
