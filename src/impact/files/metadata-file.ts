import { InputError, messageOf } from "../../base/errors.ts";
import { proposalsInEntry } from "../../base/metadata/proposals.ts";
import { validate } from "../../events/input.ts";
import { MEANINGFUL_ASPECTS } from "../../memory/rules/snapshot.ts";
import { type Proposal, proposalSchema } from "../api.ts";

const ASPECTS = new Map<string, string>([
  ...[...MEANINGFUL_ASPECTS, "assertionInfo"].map((name) => [name.toLowerCase(), name] as const),
  // The one record among them that is not named after its aspect.
  ["trainingdata", "mlModelTrainingData"],
]);

const aspectNameOf = (record: string): string => ASPECTS.get(record.split(".").at(-1)?.toLowerCase() ?? "") ?? record;

/** The proposals in a file from DataHub's file sink that could bear on a memory. */
export function reduceMetadataFile(entries: unknown[]): Proposal[] {
  if (entries.length === 0) throw new InputError("it holds no proposals: the ingestion that wrote it may have failed");
  return entries.flatMap((entry, index) => {
    try {
      return proposalsInEntry(entry, aspectNameOf)
        .filter(({ aspectName }) => ASPECTS.has(aspectName.toLowerCase()))
        .map(({ urn, aspectName, changeType, value }) =>
          validate(proposalSchema, { urn, aspectName, changeType, value }),
        );
    } catch (error) {
      throw new InputError(`entry ${index + 1}: ${messageOf(error)}`);
    }
  });
}
