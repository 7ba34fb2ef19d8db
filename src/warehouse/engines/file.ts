import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { UnavailableError } from "../../base/errors.ts";

/** The file that `sqlite:///abs/path` or `sqlite://relative/path` names. What follows the scheme is a path as typed. */
export async function existingFile(url: string, baseDir: string): Promise<string> {
  const path = resolve(baseDir, url.slice(url.indexOf("://") + 3));
  const found = await stat(path).catch(() => undefined);
  // A file comes back when its volume is mounted or its writer has replaced it.
  if (!found?.isFile()) throw new UnavailableError(`there is no file at ${path}`);
  return path;
}
