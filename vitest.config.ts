import { defineConfig } from "vitest/config";

/** The tests that need no server and no build. `npm run test:unit` runs only these, and `npm test` runs them with the rest. */
const UNIT = [
  "base/*",
  "config/helm",
  "database/url",
  "datahub/urn",
  "diagnosis/{check,due,lag-search,precision,roots,stats,verdict}",
  "events/{alerts,change-log,metrics}",
  "impact/{files,markdown}",
  "incidents/{lifecycle,report,guards/delays,guards/schedule}",
  "memory/{checks/rules,column-types,descriptions,recall/vectors,sql-changes,upgrade-sql,verdict}",
  "metrics/regressions",
  "notify/{pacing,slack}",
  "sql/{embedded,equivalence,lineage,parse,rewrite,safety}",
  "web/logic",
];

export default defineConfig(({ mode }) => ({
  test: {
    include: (mode === "unit" ? UNIT : ["**/*"]).map((files) => `test/${files}.test.ts`),
    // Unit tests share no state, and loading the modules once saves more than half of their time.
    isolate: mode !== "unit",
    setupFiles: ["test/support/seed.ts", "test/support/no-cloud.ts"],
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
}));
