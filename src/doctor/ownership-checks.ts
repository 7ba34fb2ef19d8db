import { randomUUID } from "node:crypto";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import { RENEWAL_MS } from "../installation/installation.ts";
import { describeOwner, ledgerLocation, readOwner } from "../installation/owner.ts";
import { type Check, check, SEE_GMS_LOG } from "./check.ts";
import { forbiddenTypes } from "./gms-checks.ts";

const DELETED = ["document:vigil-memory", "platformResource:vigil-memory", "incident:vigil", "post:vigil"];

/** Says which installation owns this DataHub. It only reads, so it never disturbs that one. */
export function checkOwner(datahub: DataHub, config: Config): Promise<Check> {
  return check("Owner", SEE_GMS_LOG, async () => {
    const { owner } = await readOwner(datahub);
    if (!owner) return "none yet: the first Vigil to run becomes the owner";
    const seen = `${describeOwner(owner)}, ${owner.stopped ? "stopped" : "last seen"} at ${new Date(owner.renewedAt).toISOString()}`;
    const mayBeRunning = !owner.stopped && Date.now() - owner.renewedAt < 2 * RENEWAL_MS;
    if (owner.ledger === ledgerLocation(config) || !mayBeRunning) return seen;
    return {
      status: "warn",
      detail: `${seen}. These settings name another ledger`,
      fix: 'stop that one before "vigil run", or use --dry-run to run beside it',
    };
  });
}

/** Deleting what does not exist succeeds if it is allowed, so this changes nothing. */
export function checkDeletion(datahub: DataHub): Promise<Check> {
  return check("Privilege: erase", SEE_GMS_LOG, async () => {
    const absent = DELETED.map((prefix) => ({ urn: `urn:li:${prefix}-${randomUUID()}`, aspects: {} }));
    const types = await forbiddenTypes(absent, ({ urn }) => datahub.hardDelete(urn));
    if (types.length === 0) return "deleting forgotten memories and resolved notes";
    return {
      status: "fail",
      detail: `GMS forbids deleting Vigil's own ${types.join(", ")}`,
      fix: datahub.transport.remedyFor("DELETE_ENTITY on them"),
    };
  });
}
