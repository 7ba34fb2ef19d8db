import { entityOf, entityTypeOf, nameOf, parseUrn } from "./urn.ts";

/** The entity types whose key is a platform, a name and an environment. */
const DEPLOYED = ["dataset", "mlModel", "mlModelGroup", "mlModelDeployment"];

interface Qualifiers {
  type: string;
  /** What holds it: a platform, a feature table, or a job's flow. */
  holder: string;
  environment: string;
}

function qualifiersOf(urn: string): Qualifiers {
  const entity = entityOf(urn);
  const [type, parts] = [entityTypeOf(entity), parseUrn(entity)?.parts ?? []];
  const holder = parts.length > 1 ? nameOf(parts[0] ?? "") : "";
  return { type, holder, environment: DEPLOYED.includes(type) ? (parts[2] ?? "") : "" };
}

function qualified(urn: string, namesakes: string[]): string {
  const [own, all] = [qualifiersOf(urn), namesakes.map(qualifiersOf)];
  const differs = (key: keyof Qualifiers): boolean => all.some((other) => other[key] !== own[key]);
  const words = [
    differs("holder") ? own.holder : differs("type") && own.type,
    // A twin in production may be on another page of a list, so every other environment is always named.
    (own.environment !== "PROD" || differs("environment")) && own.environment,
  ].filter(Boolean);
  return words.length > 0 ? `${nameOf(urn)} (${words.join(", ")})` : nameOf(urn);
}

/**
 * Returns a function that names entities so that no two of these look alike, as in `shop.orders (DEV)` or
 * `shop.orders (dbt)`. Where the platform, type and environment do not tell two apart, their URNs do.
 */
export function labelsAmong(urns: string[]): (urn: string) => string {
  const byName = new Map<string, string[]>();
  for (const urn of new Set(urns)) byName.set(nameOf(urn), [...(byName.get(nameOf(urn)) ?? []), urn]);
  return (urn) => {
    const namesakes = byName.get(nameOf(urn)) ?? [];
    const label = qualified(urn, namesakes);
    return namesakes.some((other) => other !== urn && qualified(other, namesakes) === label) ? urn : label;
  };
}
