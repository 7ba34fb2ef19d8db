import { retryOnConflict } from "../../base/conflict.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import type { Memory } from "../model.ts";
import { saveAndPublish } from "../save.ts";
import { Validation } from "../validation/validation.ts";
import { requireMemory, summaryOf } from "../views.ts";
import { amended } from "./prove.ts";

/** A person sets or removes a memory's date or check. The baseline stays, and so does any other cause against it. */
export function amend(services: Services, { urn, by, ...given }: Input<"amend">): Promise<Output<"amend">> {
  return retryOnConflict(async () => {
    const stored = await requireMemory(services.ledger, urn);
    const validation = new Validation(services, "retrace");
    const [current = stored.memory] = await validation.judge([stored.memory]);
    const { memory, settle } = await amended(services, current, given, validation.catalog.view, { metered: false });
    const [saved] = await saveAndPublish(services, [{ stored, memory, action: "amended", by }], validation);
    return { ...summaryOf(saved as Memory), ...(await settle()) };
  });
}
