import { Command } from "commander";
import type { Answer, Call } from "../api/endpoints.ts";
import { InputError } from "../base/errors.ts";
import { connect, type DaemonFlags, daemonSubcommand } from "./options.ts";

type Letter = Answer<"deadLetters">["deadLetters"][number];

const PAGE = 1000;

function entryOf({ id, failedAt, title, handler, key, origin, cause }: Letter): string {
  const facts = Object.entries({ what: title, key, event: origin, cause }).filter(([, value]) => value !== null);
  const lines = facts.map(([name, value]) => `  ${`${name}:`.padEnd(7)}${value?.replace(/\s+/g, " ")}`);
  return [`${id}  ${failedAt}  ${handler ?? "unreadable record"}`, ...lines].join("\n");
}

async function everyLetter(call: Call): Promise<Letter[]> {
  const letters: Letter[] = [];
  for (;;) {
    const { deadLetters } = await call("deadLetters", { limit: PAGE, offset: letters.length });
    letters.push(...deadLetters);
    if (deadLetters.length < PAGE) return letters;
  }
}

export const deadLettersCommand = new Command("dead-letters").description(
  "List, retry and dismiss work that kept failing",
);

daemonSubcommand(deadLettersCommand, "list", "List dead letters, newest first")
  .option("--limit <number>", "dead letters on a page (default: 50)")
  .option("--offset <number>", "dead letters to skip")
  .action(async ({ limit, offset, ...flags }: DaemonFlags & { limit?: string; offset?: string }) => {
    const [call, { print }] = await Promise.all([connect(flags), import("./print.ts")]);
    print(flags, await call("deadLetters", { limit, offset }), ({ total, deadLetters }) =>
      total === 0
        ? "No dead letters."
        : [...deadLetters.map(entryOf), `${deadLetters.length} of ${total}`].join("\n\n"),
    );
  });

for (const [verb, operation, description, done] of [
  ["retry", "retryDeadLetter", "Queue the failed work again", "Queued again"],
  ["dismiss", "dismissDeadLetter", "Delete dead letters", "Dismissed"],
] as const) {
  daemonSubcommand(deadLettersCommand, `${verb} [ids...]`, description)
    .option("--all", `every dead letter${verb === "retry" ? " that has work to retry" : ""}`)
    .action(async (named: string[], flags: DaemonFlags & { all?: boolean }) => {
      if (named.length > 0 === Boolean(flags.all)) throw new InputError("give either the letters' ids or --all");
      const [call, { print }] = await Promise.all([connect(flags), import("./print.ts")]);
      const found = flags.all ? await everyLetter(call) : [];
      const ids = [
        ...new Set([...named, ...found.filter(({ key }) => verb !== "retry" || key !== null).map(({ id }) => id)]),
      ];
      for (const id of ids) await call(operation, { id });
      print(flags, { ids }, () => `${done}: ${ids.length}`);
    });
}
