import { z } from "zod";
import { InputError } from "../base/errors.ts";
import { readText } from "./files.ts";
import { httpUrl } from "./values.ts";
import { parseYaml } from "./yaml.ts";

export const DATAHUB_ENV_FILE = "~/.datahubenv";

const fileSchema = z.object({ gms: z.object({ server: httpUrl, token: z.string().trim().nullish() }) });

/** Reads the file that `datahub init` writes. */
export function readCredentials(path: string): z.output<typeof fileSchema>["gms"] {
  const parsed = fileSchema.safeParse(parseYaml(readText(path), path));
  if (!parsed.success) throw new InputError(`${path} has no address under gms.server: run "datahub init" again`);
  return parsed.data.gms;
}

/** The saved token, if it is for this server. The CLI may since have been pointed at another DataHub, whose token must not leak. */
export function tokenFor(server: string, path: string): string | undefined {
  const saved = readCredentials(path);
  if (new URL(saved.server).origin === new URL(server).origin) return saved.token || undefined;
  throw new InputError(
    `${path} is for ${new URL(saved.server).origin}, not ${server}: set datahub.token, or remove datahub.credentials_file`,
  );
}
