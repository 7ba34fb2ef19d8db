import type { DataHub } from "./client.ts";
import { converge } from "./converge.ts";
import type { Intent } from "./intent.ts";
import { GmsError } from "./refusals.ts";

/** GMS requires a property's version to have 14 digits and to rise, so the current time is used. */
function withNewVersion(intent: Intent): Intent {
  const definition = intent.initial?.propertyDefinition;
  if (!definition) return intent;
  const propertyDefinition = { ...definition, version: String(Date.now()).padStart(14, "0") };
  return { ...intent, initial: { ...intent.initial, propertyDefinition } };
}

/**
 * Creates the tags and properties that are missing, and brings back a soft-deleted property, whose values GMS would
 * otherwise refuse.
 */
export async function ensureDefinitions(
  datahub: DataHub,
  definitions: Intent[],
  publish: (intents: Intent[]) => Promise<void> = (intents) => converge(datahub, [{ intents, published: false }]),
): Promise<void> {
  const properties = definitions.filter(({ initial }) => initial?.propertyDefinition).map(({ urn }) => urn);
  const stored = await datahub.read(properties, ["status"]);
  const removed = properties.filter((urn) => stored.get(urn)?.aspects.status?.removed);
  await publish(removed.map((urn) => ({ urn, create: "never", aspects: { status: { removed: false } } })));
  await publish(definitions).catch((error: unknown) => {
    if (!(error instanceof GmsError) || error.reason !== "invalid") throw error;
    // A hard-deleted property keeps its field in the search index, and from 1.7 GMS refuses a definition that would use
    // that field again. A versioned definition has a field of its own.
    return publish(definitions.map(withNewVersion));
  });
}
