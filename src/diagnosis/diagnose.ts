import pMap from "p-map";
import { DAY_MS } from "../base/dates.ts";
import { currentOwners } from "../datahub/owners.ts";
import type { Failure } from "../warehouse/warehouses.ts";
import type { LearnedByTable } from "./baseline.ts";
import { assignBlame, type BlameFacts, type TableJudgement } from "./blame.ts";
import type { TableCheck } from "./check.ts";
import { consumersOf } from "./consumers.ts";
import type { Diagnosis, Fault } from "./diagnosis.ts";
import { type Due, endOf } from "./due.ts";
import type { DiagnosisFacts } from "./facts.ts";
import { withAdvice } from "./lineage/advice.ts";
import { type Downstream, walkDownstream } from "./lineage/downstream.ts";
import { withHints } from "./lineage/hints.ts";
import type { Table } from "./lineage/tables.ts";
import { type DataSources, type Lineage, walkUpstream } from "./lineage/upstream.ts";
import { observedIn } from "./observe/observation.ts";
import { EVERY_DEPLOY_HARMLESS, observe } from "./observe/observe.ts";
import { readAfterInputs } from "./observe/reread.ts";
import { nextStepOf } from "./summary.ts";
import { HISTORY } from "./thresholds.ts";
import { buildDiagnosis } from "./verdict.ts";

export interface DiagnoseOptions {
  /** What guards have learned of some tables. */
  learnedOf?(tables: string[]): Promise<LearnedByTable>;
  /** A guard asked, so a change of SQL is only noted and never blamed. */
  byGuard?: boolean;
  /** The last time at which the subject's metrics were known to be healthy. Older changes did it no harm. */
  healthyUntil?: number;
  /** A probe that began at or after this time is recent enough to be shared. Default: now. */
  probedSince?: number;
  /** Probes far enough back to judge at any moment from this one on. */
  first?: Due;
}

/** A diagnosis, with the details that are needed to open incidents for it. */
export interface DiagnosisResult {
  diagnosis: Diagnosis;
  checks: TableCheck[];
  /** Each culprit's failing check and downstream entities, by URN. The culprit's guard takes the check's baseline. */
  culprits: Map<string, { check: TableCheck; below: Downstream }>;
  /** Set if a table that has a connection could not be probed. It is transient if any such failure is. */
  outage: Failure | undefined;
}

/** The time until which deploys are known to have done the subject no harm. */
function harmlessUntil({ trainedAt = 0 }: Lineage, { byGuard, healthyUntil = 0 }: DiagnoseOptions): number {
  return byGuard ? EVERY_DEPLOY_HARMLESS : Math.max(trainedAt, healthyUntil - HISTORY.harmlessAfterDays * DAY_MS);
}

/** A culprit's check, failing on the fault that it is blamed for, even one that showed only in a table below. */
function failingCheck({ check, faults }: TableJudgement, { observations }: DiagnosisFacts): TableCheck {
  const [fault] = faults;
  if (!fault) return check;
  const { finding, shownBy } = fault;
  const profile = check.cadence === "static" ? (observedIn(observations, check.urn)?.probe.total ?? null) : null;
  const baseline =
    check.baseline && shownBy
      ? { ...check.baseline, snapshot: undefined, blamed: { finding, shownBy, profile } }
      : check.baseline;
  return { ...check, status: "fail", finding, evidence: { ...check.evidence, ...finding.evidence }, baseline };
}

/** Walks a subject's lineage and probes its tables. The result is all that a verdict needs. */
export async function walkAndProbe(
  subject: string,
  due: Due,
  sources: DataSources,
  options: DiagnoseOptions,
): Promise<{ lineage: Lineage; facts: BlameFacts }> {
  const { healthyUntil, probedSince, first } = options;
  const lineage = await walkUpstream(subject, sources, { at: endOf(due) });
  const learned = await options.learnedOf?.(lineage.tables.map(({ urn }) => urn));
  const observations = await observe(lineage.tables, due, sources, {
    learned,
    first,
    probedSince,
    harmlessUntil: harmlessUntil(lineage, options),
  });
  return { lineage, facts: { observations, due, config: sources.config, learned, healthyUntil } };
}

/** Assigns blame. A table that statistics blame is first read again, unless it was read after its inputs. */
async function confirmBlame(
  lineage: Lineage,
  initial: BlameFacts,
  sources: DataSources,
): Promise<{ judgements: Map<string, TableJudgement>; facts: BlameFacts }> {
  const confirmed = new Set<Table>();
  for (let facts = initial; ; ) {
    const judgements = assignBlame(lineage, facts);
    // A table that differs from its SQL has been read again already.
    const suspects = lineage.tables.filter((table) => {
      const { faults = [], check } = judgements.get(table.urn) ?? {};
      return faults.length > 0 && check?.method === "statistics" && table.inputs.length > 0 && !confirmed.has(table);
    });
    let { observations } = facts;
    for (const table of suspects) {
      confirmed.add(table);
      observations = await readAfterInputs(table, observations, facts.due, sources, facts);
    }
    if (observations === facts.observations) return { judgements, facts };
    facts = { ...facts, observations };
  }
}

/**
 * Walks, probes and decides. Writes nothing. Rejects if the subject is unknown or GMS cannot be read; a warehouse that
 * cannot be read makes an unprobed hop.
 */
export async function diagnose(
  subject: string,
  due: Due,
  sources: DataSources,
  options: DiagnoseOptions = {},
): Promise<DiagnosisResult> {
  const { lineage, facts: probed } = await walkAndProbe(subject, due, sources, options);
  const { judgements, facts } = await confirmBlame(lineage, probed, sources);
  const decided = await withAdvice(buildDiagnosis(lineage, facts, judgements), lineage, sources);
  const examined = [subject, ...(lineage.serving ?? []).map(({ urn }) => urn)];

  const lookUp = async (fault: Fault): Promise<{ fault: Fault; check: TableCheck; below: Downstream }> => {
    const [owners, below] = await Promise.all([
      currentOwners(sources.datahub, fault.urn),
      walkDownstream(fault.urn, sources, examined),
    ]);
    return {
      fault: { ...fault, owners },
      check: failingCheck(judgements.get(fault.urn) as TableJudgement, facts),
      below,
    };
  };
  const found = await pMap(decided.culprit ? [decided.culprit, ...decided.otherFaults] : [], lookUp, {
    concurrency: 4,
  });
  const [culprit = null, ...otherFaults] = found.map(({ fault }) => fault);
  const downstreams = found.map(({ below }) => below);
  const consumers = await consumersOf(downstreams, examined, sources);
  const diagnosis = { ...(await withHints(decided, sources)), culprit, otherFaults, ...consumers };
  const failures = [...probed.observations.values()].flatMap(
    (result) => ("unprobed" in result && result.failure) || [],
  );
  return {
    diagnosis: { ...diagnosis, nextStep: nextStepOf(diagnosis) },
    checks: [...judgements.values()].map(({ check }) => check),
    culprits: new Map(found.map(({ fault, ...rest }) => [fault.urn, rest])),
    outage: failures.includes("transient") ? "transient" : failures[0],
  };
}
