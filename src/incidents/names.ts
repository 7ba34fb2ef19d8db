import { NotFoundError } from "../base/errors.ts";
import { chooseOne } from "../datahub/name-errors.ts";
import { urnsNamedBy } from "../datahub/names.ts";
import { resolveSubject, type Scope } from "../datahub/subjects.ts";
import { isUrn } from "../datahub/urn.ts";
import type { Services } from "../services.ts";
import type { DIAGNOSIS_OPERATIONS, Input, Output } from "./api.ts";
import { watchedSubjects } from "./guards/watched.ts";
import { findInvestigation, guardedTables } from "./store.ts";

// Lets the operations on diagnoses and guards take names. The operations themselves see only URNs.

type Operation = keyof typeof DIAGNOSIS_OPERATIONS;
type Calls = { [Name in Operation]: (input: Input<Name>) => Promise<Output<Name>> };
type Resolve = (services: Services, name: string) => Promise<string>;

const inCatalog =
  (scope: Scope): Resolve =>
  ({ datahub }, name) =>
    resolveSubject(datahub, name, scope);

/** A name need only be unique among the guards, and still works once DataHub has lost its table. */
const amongGuards =
  ({ orWatched }: { orWatched: boolean }): Resolve =>
  async ({ ledger, datahub }, name) => {
    const known = [...(await guardedTables(ledger)), ...(orWatched ? await watchedSubjects(ledger) : [])];
    const urn = chooseOne(name, urnsNamedBy(name, known));
    return urn ?? resolveSubject(datahub, name, orWatched ? "any" : "table");
  };

const idOrSubject: Resolve = async ({ ledger, datahub }, given) => {
  if (await findInvestigation(ledger, given)) return given;
  return resolveSubject(datahub, given, "any").catch((error: unknown) => {
    if (error instanceof NotFoundError) return given;
    throw error;
  });
};

/** The fields of each operation that may hold a name. */
const NAMED_FIELDS: { [Name in Operation]?: { [Field in keyof Input<Name>]?: Resolve } } = {
  diagnoses: { model: inCatalog("any") },
  explainDiagnosis: { id: idOrSubject },
  diagnose: { urn: inCatalog("any") },
  metricPoints: { model: inCatalog("measured") },
  replay: { model: inCatalog("measured") },
  watch: { urn: inCatalog("any") },
  explainGuard: { urn: amongGuards({ orWatched: false }) },
  runGuard: { urn: amongGuards({ orWatched: false }) },
  acceptGuard: { urn: amongGuards({ orWatched: false }) },
  removeGuard: { urn: amongGuards({ orWatched: true }) },
};

export function takingNames<All extends Calls>(services: Services, calls: All): All {
  const wrapped = Object.entries(NAMED_FIELDS).map(([operation, fields]) => {
    const call = async (input: Record<string, unknown>): Promise<unknown> => {
      const resolved = { ...input };
      for (const [field, resolve] of Object.entries<Resolve>(fields)) {
        const given = input[field];
        if (typeof given === "string" && !isUrn(given)) resolved[field] = await resolve(services, given);
      }
      return calls[operation as Operation](resolved as never);
    };
    return [operation, call];
  });
  return { ...calls, ...Object.fromEntries(wrapped) };
}
