import { Command } from "commander";
import type { Check } from "../doctor/check.ts";
import { configOption, exitAfterOutput } from "./options.ts";

const MARKS: Record<Check["status"], string> = { ok: "ok  ", warn: "warn", fail: "FAIL", skip: "skip" };

function linesOf({ name, status, detail, fix }: Check): string {
  return `${MARKS[status]}  ${name.padEnd(20)}  ${detail}${fix ? `\n${"Fix:".padStart(26)}  ${fix}` : ""}`;
}

export const doctorCommand = new Command("doctor")
  .description("Check everything that Vigil depends on, and say how to fix what fails")
  .addOption(configOption())
  .option("--write-test", "also test Vigil end to end on scratch entities in DataHub, then remove them")
  .option("--json", "print JSON")
  .action(async (flags: { config?: string; writeTest?: boolean; json?: boolean }) => {
    const config = (await import("../config/load.ts")).loadConfig(flags.config);
    const [{ runDoctor }, { printable }] = await Promise.all([import("../doctor/doctor.ts"), import("./print.ts")]);
    const interrupt = new AbortController();
    if (flags.writeTest)
      for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => interrupt.abort());
    // A closed pipe must not end the process before the scratch entities are gone.
    process.stdout.on("error", () => interrupt.abort());
    const checks: Check[] = [];
    await runDoctor(config, { writeTest: flags.writeTest, signal: interrupt.signal }, (check) => {
      checks.push(check);
      if (!flags.json) console.log(printable(linesOf(check)));
    });
    const failed = checks.filter(({ status }) => status === "fail").length;
    const ok = failed === 0 && !interrupt.signal.aborted;
    const verdict = ok ? "Nothing failed." : failed > 0 ? `${failed} failed.` : "Interrupted.";
    console.log(flags.json ? JSON.stringify({ ok, checks }, null, 2) : `\n${verdict}`);
    exitAfterOutput(ok);
  });
