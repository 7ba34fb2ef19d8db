import { execFileSync } from "node:child_process";
import { buildSync } from "esbuild";
import { type Import, problemWith } from "./layers.ts";

// Checks every import in src/, handlers/ and web/ against scripts/layers.ts. `npm run lint` runs it.

/** The compiler says why each file is in the program, which covers type-only and dynamic imports too. */
function importsIn(project: string): Import[] {
  const report = execFileSync("tsc", ["-p", project, "--listFilesOnly", "--explainFiles"], {
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  const imports = report.split(/\n(?=\S)/).flatMap((section) => {
    const [to = ""] = section.split("\n");
    return [...section.matchAll(/Imported via .* from file '([^']+)'/g)].map(([, from = ""]) => ({ from, to }));
  });
  if (imports.length === 0) throw new Error("tsc --explainFiles listed no imports: its format may have changed");
  return imports;
}

/** The imports that are left once types are stripped. */
function bundledImports(): Import[] {
  const { metafile } = buildSync({
    entryPoints: ["web/page.tsx"],
    outdir: "dist/web",
    bundle: true,
    packages: "external",
    metafile: true,
    write: false,
  });
  return Object.entries(metafile.inputs).flatMap(([from, { imports }]) =>
    imports.filter(({ external }) => !external).map(({ path }) => ({ from, to: path, bundled: true })),
  );
}

const problems = new Set(
  [...importsIn("."), ...importsIn("web"), ...bundledImports()].flatMap((each) => {
    const problem = problemWith(each);
    return problem ? `${each.from} imports ${each.to}: ${problem}` : [];
  }),
);
for (const problem of problems) console.error(problem);
if (problems.size > 0) process.exitCode = 1;
