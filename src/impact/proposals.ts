import { InputError, messageOf } from "../base/errors.ts";
import type { Aspect } from "../base/metadata/aspect.ts";
import { applyPatch, parsePatch } from "../base/metadata/patch.ts";
import type { DataHub } from "../datahub/client.ts";
import { entityTypeOf } from "../datahub/urn.ts";
import { Survey } from "../memory/survey.ts";
import type { Proposal } from "./api.ts";
import { type Edit, Overlay } from "./overlay.ts";

function editOf({ aspectName, changeType, value }: Proposal): Edit {
  if (changeType === "PATCH") {
    const patch = parsePatch(aspectName, value);
    return (current) => applyPatch(patch, current as Aspect | undefined);
  }
  if (changeType === "CREATE") return (current) => current ?? value;
  return (current, exists) => (changeType === "CREATE_ENTITY" && exists ? current : value);
}

/** Refuses an aspect that the rules could not read, as GMS would have. */
function checkShape(datahub: DataHub, { urn, aspectName }: Proposal, value: unknown): void {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw new InputError("it is not an object");
  try {
    new Survey(datahub).see([urn], new Map([[urn, { urn, aspects: { [aspectName]: value }, stamps: {} }]]));
  } catch {
    throw new InputError("it lacks a required field, or has one of the wrong type");
  }
}

/** What the proposals of a metadata file would write, in their order. */
export async function overlayOfProposals(proposals: Proposal[], datahub: DataHub): Promise<Overlay> {
  const overlay = new Overlay();
  for (const proposal of proposals) {
    const { urn, aspectName, changeType, value } = proposal;
    const naming = <Result>(work: () => Result): Result => {
      try {
        return work();
      } catch (error) {
        throw new InputError(`the ${aspectName} of ${urn} cannot be used: ${messageOf(error)}`);
      }
    };
    const edit = naming(() => editOf(proposal));
    if (changeType !== "PATCH") naming(() => checkShape(datahub, proposal, value));
    const checked: Edit = (current, exists) =>
      naming(() => {
        const next = edit(current, exists);
        if (changeType === "PATCH") checkShape(datahub, proposal, next);
        return next;
      });
    overlay.editAny(urn, aspectName, checked);
  }
  // Tags and terms are the same in every environment, so only the datasets show which one the file is about.
  const datasets = [...overlay.edits.keys()].filter((urn) => entityTypeOf(urn) === "dataset");
  if (datasets.length > 0 && (await datahub.read(datasets, [])).size === 0) {
    const why = `DataHub has none of its datasets, such as ${datasets[0]}. Unless they are all new, write it with production's names`;
    overlay.unchecked.push({ name: "The metadata file", why, urns: [] });
  }
  return overlay;
}
