// Which folders may import which.

/** A folder may import only those before it, in reading order. No cycle between folders is therefore possible. */
const LAYERS = [
  ["base"],
  ["config"],
  ["database"],
  ["ledger", "datahub", "sql", "warehouse"],
  ["events", "jobs"],
  ["outbox", "notify", "diagnosis"],
  ["services.ts"],
  ["memory", "metrics", "incidents", "explanations", "installation", "impact"],
  ["api", "sdk"],
  ["index.ts", "handlers"],
  ["server", "daemon", "doctor", "demo", "cli"],
].flat();

/** The sandbox shares no logic with the code that it tests, and only these folders may start it. */
const SANDBOX_USERS = ["demo", "cli"];

/** The pure modules that the web page may run. Beyond these, it imports only the types of src/api/. */
const BROWSER_MODULES = [
  "src/base/errors.ts",
  "src/base/statistics.ts",
  "src/base/text.ts",
  "src/datahub/labels.ts",
  "src/datahub/pages.ts",
  "src/datahub/urn.ts",
  "src/diagnosis/twins.ts",
  "src/memory/rules/reasons.ts",
  "src/metrics/limits.ts",
];

export interface Import {
  from: string;
  to: string;
  /** It is part of the web page's bundle. */
  bundled?: boolean;
}

const folderOf = (path: string): string | undefined =>
  /^(?:src\/([^/]+)|(handlers|web)\/)/.exec(path)?.slice(1).find(Boolean);

/** Why an import is not allowed, if it is not. */
export function problemWith({ from, to, bundled }: Import): string | undefined {
  const [importer, imported] = [folderOf(from), folderOf(to)];
  if (!importer || !imported) return undefined;
  if (importer === "web" || bundled) {
    const allowed = imported === "web" || BROWSER_MODULES.includes(to) || (imported === "api" && !bundled);
    return allowed ? undefined : "the web page may use only the types of src/api/, and BROWSER_MODULES";
  }
  if (importer === imported) return undefined;
  if (importer === "sandbox") return imported === "base" ? undefined : "the sandbox may import only base";
  if (imported === "sandbox")
    return SANDBOX_USERS.includes(importer) ? undefined : `only ${SANDBOX_USERS.join(" and ")} may import the sandbox`;
  if (importer === "incidents" && imported === "memory")
    return "the daemon passes incidents the memory operations that it needs";
  const unlisted = [importer, imported].find((folder) => !LAYERS.includes(folder));
  if (unlisted) return `${unlisted} is not in LAYERS, in scripts/layers.ts`;
  return LAYERS.indexOf(imported) < LAYERS.indexOf(importer)
    ? undefined
    : `${imported} comes after ${importer} in LAYERS`;
}
