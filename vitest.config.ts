import { defineConfig } from "vitest/config";

/** The quick tests that need no server and no build. `npm run test:unit` runs only these, and `npm test` runs them with the rest. */
const UNIT = [
  "base/*",
  "config/helm",
  "database/url",
  "datahub/{labels,serving,urn}",
  "diagnosis/{due,lag-search,precision,stats}",
  "events/{alerts,change-log,metrics}",
  "explanations/{grounding,prompt}",
  "impact/{files,markdown}",
  "incidents/{lifecycle,report,guards/delays,guards/schedule}",
  "memory/{audits,checks/rules,column-types,descriptions,recall/vectors,sql-changes,upgrade-sql,verdict}",
  "metrics/regressions",
  "notify/{pacing,slack}",
  "sql/{embedded,equivalence,lineage,parse,rewrite,safety,time-source}",
  "web/logic",
];

export default defineConfig(({ mode }) => ({
  test: {
    include: (mode === "unit" ? UNIT : ["**/*"]).map((files) => `test/${files}.test.ts`),
    // Unit tests share no state, so their modules are loaded only once.
    isolate: mode !== "unit",
    globalSetup: ["test/support/scratch-root.ts"],
    setupFiles: ["test/support/seed.ts", "test/support/no-cloud.ts"],
    // Real servers start slowly on a shared machine. A retried test is named in the output, so treat it as a bug to find.
    retry: process.env.CI ? 1 : 0,
    // The default of one second is too short for a page on a busy machine.
    expect: { poll: { timeout: 30_000 } },
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
}));
