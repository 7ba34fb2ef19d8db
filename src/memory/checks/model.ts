import { omit } from "es-toolkit";
import { z } from "zod";
import { digest } from "../../base/digest.ts";
import { type Memory, withdrawal } from "../model.ts";
import { type Finding, identityOf, worstFirst } from "../rules/finding.ts";

// A memory's expiry date and check, and the findings that follow from them. Everything here is pure.

const time = z.number().min(0).max(1e14);

const storedCheck = z.object({
  /** Without comments or line breaks. It is checked for safety before every run, since it may have come from DataHub. */
  sql: z.string(),
  /** The datasets that it reads, all on one connection. */
  tables: z.array(z.string().refine((urn) => !urn.includes("\0"))).min(1),
  expect: z.union([z.number(), z.boolean()]),
  tolerance: z.number().min(0),
  tolerancePercent: z.number().min(0),
  /** Set while the check keeps the memory expired. Single runs are in the ledger only, so they cost DataHub no write. */
  failingSince: time.nullable(),
});

/** The fields of a stored memory. */
export const CHECK_RECORD = { expiresAt: time.optional(), check: storedCheck.optional() };

export type Check = z.infer<typeof storedCheck>;
export type CheckedMemory = Memory & { check: Check };

/** The handlers that this code gives work to. */
export const CHECK_QUEUES = { run: "run-checks", expire: "expire-memories" };

/** Names a check's query. Memories whose checks have the same one share its runs. */
export function queryIdOf({ sql, tables }: Check): string {
  return digest([sql, tables]);
}

/** Names a check's query together with the answer that it should give. */
export function checkIdOf(check: Check): string {
  return digest(omit(check, ["failingSince"]));
}

/** Names the causes that stand against a memory, so that a run can say which of them it came after. */
export function causesOf({ findings }: Memory): string[] {
  return findings.map((finding) => digest([identityOf(finding), finding.time]));
}

/** Whether a run of its check could change anything. */
export function needsRuns(memory: Memory): memory is CheckedMemory {
  return memory.check !== undefined && memory.document !== "deleted" && !memory.findings.some(({ lasting }) => lasting);
}

export function isPastDate({ expiresAt }: Memory, now: number): boolean {
  return expiresAt !== undefined && expiresAt <= now;
}

/** Neither finding quotes the query or its expected answer, which are part of the claim. */
export function checkFindings(memory: Memory, now: number): Finding[] {
  const { expiresAt = now, check } = memory;
  const expiry = (kind: Finding["kind"], at: number): Finding => ({
    ...withdrawal(memory, "withdrawn", "", "", at),
    kind,
    after: null,
    actor: null,
  });
  const findings = isPastDate(memory, now) ? [expiry("date-passed", expiresAt)] : [];
  if (!check || check.failingSince === null) return findings;
  return [
    ...findings,
    { ...expiry("check-failed", check.failingSince), lasting: false, urn: check.tables[0] as string },
  ];
}

/** A memory with the findings that its date and check give now. It needs nothing from the catalog. */
export function withCheckFindings(memory: Memory, now: number): Memory {
  if (memory.expiresAt === undefined && !memory.check) return memory;
  const others = memory.findings.filter(({ kind }) => kind !== "check-failed");
  return { ...memory, findings: worstFirst([...others, ...checkFindings(memory, now)]) };
}

/** A memory with this date and check in place of its own. */
export function withDateAndCheck(
  memory: Memory,
  { expiresAt, check }: Pick<Memory, "expiresAt" | "check">,
  now: number,
): Memory {
  const findings = memory.findings.filter(({ kind }) => kind !== "check-failed" && kind !== "date-passed");
  const given = { ...(expiresAt !== undefined && { expiresAt }), ...(check && { check }) };
  return withCheckFindings({ ...omit(memory, ["expiresAt", "check"]), ...given, findings }, now);
}

/** A check proves the text that it came with, and no other. A date that is still to come applies to the new text too. */
export function afterEdit(memory: Memory, now: number): Memory {
  return withDateAndCheck(memory, { expiresAt: isPastDate(memory, now) ? undefined : memory.expiresAt }, now);
}
