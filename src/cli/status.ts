import { Command } from "commander";
import { plural } from "../base/text.ts";
import type { Status } from "../daemon/status.ts";
import { connect, type DaemonFlags, withDaemon } from "./options.ts";

function summaryOf({ version, ready, dryRun, problems, warnings, source, memories, deadLetters }: Status): string[] {
  const counts = Object.entries(memories ?? {}).map(([status, count]) => `${count} ${status.toLowerCase()}`);
  return [
    `Vigil ${version} is ${ready ? "ready" : "not ready"}${dryRun ? ", in shadow mode" : ""}${warnings.length > 0 ? `, with ${plural(warnings.length, "warning")}` : ""}`,
    ...problems.map((problem) => `Problem:       ${problem}`),
    ...warnings.map((warning) => `Warning:       ${warning}`),
    `Events:        ${source ? `${source.kind}, ${source.consumed} read, lag ${source.lag ?? "unknown"}` : "not started"}`,
    `Memories:      ${counts.join(", ") || "unknown"}`,
    `Dead letters:  ${deadLetters ?? "unknown"}${deadLetters ? ' (see "vigil dead-letters list")' : ""}`,
  ];
}

export const statusCommand = withDaemon(
  new Command("status").description("Show a running daemon's health, lag and queues; exit 1 if it is not ready"),
)
  .option("--json", "print JSON")
  .action(async (flags: DaemonFlags) => {
    const [call, { print, table }] = await Promise.all([connect(flags), import("./print.ts")]);
    const status = await call("status", { check: true });
    const rows = status.queues.map(({ handler, waiting, active, oldestSeconds }) => [
      handler,
      String(waiting),
      String(active),
      waiting + active > 0 ? `${Math.round(oldestSeconds)} s` : "",
    ]);
    print(flags, status, () =>
      [...summaryOf(status), "", table(["HANDLER", "WAITING", "ACTIVE", "OLDEST"], rows)].join("\n"),
    );
    if (!status.ready) process.exitCode = 1;
  });
