import type { Learned, LearnedByTable } from "../diagnosis/baseline.ts";
import { type DiagnoseOptions, type DiagnosisResult, diagnose } from "../diagnosis/diagnose.ts";
import { ageOf, type Due } from "../diagnosis/due.ts";
import type { DataSources } from "../diagnosis/lineage/upstream.ts";
import { type Guard, learnedBy } from "./guard.ts";

/** A diagnosis, with the guards whose baselines it used. */
export interface Examination extends DiagnosisResult {
  due: Due;
  /** The guards of the lineage's tables, as they were before any probe. */
  guards: Map<string, Guard>;
}

/** Diagnoses with what guards have learned of the tables. Writes nothing to DataHub. */
export async function examine(
  sources: DataSources,
  subject: string,
  due: Due,
  guardsOf: (tables: string[]) => Promise<Map<string, { body: Guard }>>,
  options: Omit<DiagnoseOptions, "learnedOf"> = {},
): Promise<Examination> {
  const guards = new Map<string, Guard>();
  // A baseline describes the present. A moment long past is judged by the history before it.
  const usable = (all: Learned): Learned =>
    ageOf(due) > sources.config.diagnosis.recent ? { delayMs: all.delayMs } : all;
  const learnedOf = async (tables: string[]): Promise<LearnedByTable> => {
    for (const [urn, { body }] of await guardsOf(tables)) guards.set(urn, body);
    return new Map([...guards].map(([urn, guard]) => [urn, usable(learnedBy(guard))]));
  };
  return { ...(await diagnose(subject, due, sources, { ...options, learnedOf })), due, guards };
}
