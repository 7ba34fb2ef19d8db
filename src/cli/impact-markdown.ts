import { groupBy } from "es-toolkit";
import { listOf, plural } from "../base/text.ts";
import { nameOf, parseDatasetUrn } from "../datahub/urn.ts";
import type { Report } from "../impact/api.ts";
import { shorten } from "./print.ts";

/** There are five sections, and GitHub refuses a comment of more than 65,536 characters. */
const SECTION_BYTES = 12_000;

/** Nothing in a code span becomes a link, a mention or HTML. Its fence is longer than any run of backticks inside. */
function code(text: string, length = 200): string {
  const line =
    shorten(text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, " "), length)
      .replace(/\p{Cs}/gu, "")
      .trim() || "…";
  const fence = "`".repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return fence.length > 1 ? `${fence} ${line} ${fence}` : `\`${line}\``;
}

/** A table and its dbt model have the same name. */
function entity(urn: string): string {
  return code(parseDatasetUrn(urn)?.platform === "dbt" ? `${nameOf(urn)} (dbt)` : nameOf(urn));
}

interface Item {
  line: string;
  details: string[];
  /** How many of the section's total it stands for. */
  count?: number;
}

function section(heading: string, total: number, items: Item[]): string[] {
  if (total === 0) return [];
  const lines: string[] = [];
  let [room, shown] = [SECTION_BYTES, 0];
  for (const { line, details, count = 1 } of items) {
    const text = [`- ${line}`, ...details.map((detail) => `  - ${detail}`)].join("\n");
    room -= Buffer.byteLength(text) + 1;
    if (room < 0) break;
    lines.push(text);
    shown += count;
  }
  if (shown < total) lines.push(`- And ${total - shown} more. \`--json\` lists up to 1,000.`);
  return [`### ${heading} (${total})`, lines.join("\n")];
}

function headline({ expired, suspect, models, changes, unchecked }: Report["counts"]): string {
  const memories = (count: number): string => `${count} ${count === 1 ? "memory" : "memories"}`;
  const effects = [
    expired > 0 && `expire ${memories(expired)}`,
    suspect > 0 && `put ${memories(suspect)} in doubt`,
    models > 0 && `reach ${plural(models, "ML model")}`,
  ].filter((effect) => effect !== false);
  const found = effects.length > 0 && `This branch would ${new Intl.ListFormat("en-GB").format(effects)}.`;
  if (unchecked > 0)
    return `${found ? `${found} There may be more` : "The impact is not known"}: **not everything could be checked**.`;
  return (
    found || `This branch ${changes > 0 ? "changes what some data means, but " : ""}affects no memory and no ML model.`
  );
}

/** A pull-request comment. All text that came from a memory, the catalog or the branch is in code spans. */
export function markdownOf({ counts, memories, models, changes, unchecked }: Report): string {
  const causes = (some: string[]): string[] => some.slice(0, 3).map((cause) => code(cause, 600));
  const turning = (status: "EXPIRED" | "SUSPECT"): Item[] =>
    memories
      .filter(({ to }) => to === status)
      .map((memory) => ({
        line: `${code(memory.title)}${memory.from === "SUSPECT" ? ", already in doubt" : ""} (${code(memory.urn)})`,
        details: causes(memory.causes),
      }));
  const reached = models.map(({ urn, through }) => ({
    line: entity(urn),
    details: through.slice(0, 5).map(({ urn: table, columns, changed }) => {
      const names = columns
        ? `, in ${listOf(
            columns.map((name) => code(name, 60)),
            8,
          )}`
        : "";
      const above = changed.filter((one) => one !== table);
      return `Through ${entity(table)}${names}${above.length > 0 ? `, from ${listOf(above.map(entity))}` : ""}`;
    }),
  }));
  const skipped = Object.values(groupBy(unchecked, ({ why }) => why)).map((alike) => ({
    line: listOf(
      alike.map(({ name }) => code(name)),
      10,
    ),
    details: [code(alike[0]?.why ?? "", 600)],
    count: alike.length,
  }));
  return [
    "## Vigil: impact of this branch",
    headline(counts),
    ...section("Memories that would expire", counts.expired, turning("EXPIRED")),
    ...section("Memories that would be doubted", counts.suspect, turning("SUSPECT")),
    ...section("ML models reached", counts.models, reached),
    ...section("Not checked", counts.unchecked, skipped),
    ...section(
      "What changes",
      counts.changes,
      changes.map((change) => ({ line: entity(change.urn), details: causes(change.causes) })),
    ),
  ].join("\n\n");
}
