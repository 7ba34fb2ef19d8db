import { pickBy, uniq } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import type { ExportFilters } from "../api.ts";
import { memoryStatus } from "../model.ts";
import { selectExactly } from "../selection.ts";
import { type Selection, selected } from "../store/filters.ts";
import { loadSnapshots } from "../store/snapshots.ts";

/** The `format` of an exported line. A released format is never edited. */
export const EXPORT_FORMAT = 1;

async function* linesOf(sql: Sql, selection: Selection): AsyncGenerator<string> {
  const written = new Set<string>();
  for await (const page of selected(sql, selection)) {
    // A report belongs to its diagnosis, which withdraws it. Elsewhere nothing would.
    const memories = page.map(({ memory }) => memory).filter(({ origin }) => origin !== "report");
    const needed = memories.flatMap(({ baseline }) => Object.values(baseline).map(({ fingerprint }) => fingerprint));
    const loaded = await loadSnapshots(
      sql,
      uniq(needed).filter((fingerprint) => !written.has(fingerprint)),
    );
    for (const memory of memories) {
      const baseline = pickBy(
        memory.baseline,
        ({ fingerprint }) => written.has(fingerprint) || loaded.has(fingerprint),
      );
      // Memories on one table share its snapshots, so each is written once, with the first memory that needs it.
      const unwritten = Object.values(baseline).flatMap((entry) =>
        entry && !written.has(entry.fingerprint) ? entry.fingerprint : [],
      );
      for (const fingerprint of unwritten) written.add(fingerprint);
      const snapshots = Object.fromEntries(unwritten.map((fingerprint) => [fingerprint, loaded.get(fingerprint)]));
      const line = JSON.stringify({
        format: EXPORT_FORMAT,
        status: memoryStatus(memory),
        ...memory,
        baseline,
        snapshots,
      });
      // An import takes a bare replacement character for a sign of the wrong encoding.
      yield `${line.replaceAll("\uFFFD", "\\ufffd")}\n`;
    }
  }
}

/** One line of JSON for each memory, with its verdict and baseline. Bad filters are refused before the first line. */
export async function exportMemories(
  services: Services,
  { status, ...filters }: ExportFilters,
): Promise<AsyncIterable<string>> {
  return linesOf(services.ledger, await selectExactly(services, filters, { status }));
}
