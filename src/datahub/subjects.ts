import { InputError, NotFoundError } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import type { DataHub } from "./client.ts";
import { chooseOne } from "./name-errors.ts";
import { type NamedType, NameResolver } from "./name-resolver.ts";
import { nameOrUrn } from "./reference.ts";
import { isDbt, isUrn } from "./urn.ts";

// Finds the one entity that a command, a request or a metric is about.

const MODELS: NamedType[][] = [["mlModelGroup", "mlModel"], ["mlModelDeployment"]];

/**
 * Where to look for each kind of subject. Every search contributes candidates. Within a search, a list of types is tried
 * only if nothing in the lists before it fits.
 */
const SCOPES = {
  /** Whatever has metrics. A table that is ingested later must not make a model's name ambiguous. */
  measured: { what: "model, table or dashboard", searches: [[...MODELS, ["dataset", "dashboard"]]] },
  model: { what: "model", searches: [MODELS] },
  table: { what: "table", searches: [[["dataset"]]] },
  /** Whatever has lineage. Jobs and features are often named after their tables, so they come last. */
  any: {
    what: "model, table, feature or dashboard",
    searches: [
      MODELS,
      [
        ["dataset", "dashboard"],
        ["mlFeature", "mlFeatureTable", "chart", "dataJob"],
      ],
    ],
  },
} satisfies Record<string, { what: string; searches: NamedType[][][] }>;

export type Scope = keyof typeof SCOPES;

/** Returns a URN as it is, and otherwise the URN of the only entity with that name. Throws if several fit, or none. */
export async function resolveSubject(datahub: DataHub, text: string, scope: Scope): Promise<string> {
  const { data: given, error } = nameOrUrn.safeParse(text);
  if (error) throw new InputError(`"${clip(text, 200, "")}": ${error.issues[0]?.message}`);
  if (isUrn(given)) return given;
  const { what, searches } = SCOPES[scope];
  const found = await Promise.all(searches.map((tiers) => new NameResolver(datahub, ...tiers).entitiesNamed(given)));
  // Probes and guards are on the warehouse's table, even if only its dbt sibling has a schema.
  const urns = found.flat().map(({ urn, twins }) => (isDbt(urn) && twins.find((twin) => !isDbt(twin))) || urn);
  const urn = chooseOne(given, urns);
  if (urn) return urn;
  throw new NotFoundError(
    `DataHub's search finds no ${what} named ${given}: check the name, or try again if it has only just been ingested`,
  );
}
