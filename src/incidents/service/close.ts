import { InputError, NotFoundError } from "../../base/errors.ts";
import type { Input, Output } from "../api.ts";
import type { InvestigationOutcome } from "../investigation.ts";
import { applyEvents } from "../investigation-records.ts";
import { filingOf, isClosable } from "../investigation-views.ts";
import { stateOf } from "../lifecycle.ts";
import { withIncidentLock } from "../lock.ts";
import type { IncidentServices } from "../services.ts";
import { loadInvestigation } from "../store.ts";

/** Closes a diagnosis that blames no table, and withdraws its report. Closing one that has already ended does nothing. */
export async function closeDiagnosis(
  services: IncidentServices,
  { id }: Input<"closeDiagnosis">,
): Promise<Output<"closeDiagnosis">> {
  const closed = await withIncidentLock(services.ledger, async (sql) => {
    const investigation = await loadInvestigation(sql, id);
    if (!investigation?.outcome) throw new NotFoundError(`there is no diagnosis ${id}`);
    if (isClosable(investigation)) return applyEvents(services, sql, investigation, [{ type: "person closed it" }]);
    const state = stateOf(investigation);
    if (state === "closed" || state === "repaired") return investigation;
    throw new InputError(
      state === "diagnosing"
        ? "this is being diagnosed again: close it once it has its verdict"
        : "this diagnosis ends when its table's guard passes: repair the table, accept it, or remove the guard",
    );
  });
  const outcome = closed.outcome as InvestigationOutcome;
  await services.outbox.publishNow([outcome.reportUrn]);
  return filingOf(closed, outcome);
}
