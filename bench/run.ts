// Runs one benchmark with its flags, or with no name, all of them in turn. Each has a process of its own.
//   npm run bench [-- NAME [FLAGS]]
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

const here = new URL(".", import.meta.url);
const all = readdirSync(here).flatMap((file) => (file.endsWith(".ts") && file !== "run.ts" ? file.slice(0, -3) : []));
const [named, ...flags] = process.argv.slice(2);
if (named && !all.includes(named)) {
  console.error(`There is no benchmark ${named}. Choose from: ${all.join(", ")}`);
  process.exit(1);
}
for (const name of named ? [named] : all) {
  console.log(`\n== ${name}`);
  const script = fileURLToPath(new URL(`${name}.ts`, here));
  const { status } = spawnSync(process.execPath, ["--max-old-space-size=12000", "--import", "tsx", script, ...flags], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
