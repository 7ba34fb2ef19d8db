import { LRUCache } from "lru-cache";
import type { MetricSettings } from "../config/metrics.ts";
import type { Entity } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import { answersTo, displayNameAspects } from "../datahub/display-names.ts";
import { resolveSubject } from "../datahub/subjects.ts";
import { entityTypeOf, isUrn } from "../datahub/urn.ts";

/** A model may send many points a second, and what its name means seldom changes. Failures are not kept. */
const CACHE = { max: 10_000, ttl: 60_000, ignoreFetchAbort: true };

/** Matches the names in metric points and in `metrics.rules` with DataHub's models. */
export class ModelNames {
  readonly #settings: MetricSettings;
  readonly #urns: LRUCache<string, string>;
  /** A model, after the groups that it is a version of. */
  readonly #families: LRUCache<string, Entity[]>;

  constructor(datahub: DataHub, settings: MetricSettings) {
    const read = async (urns: string[]): Promise<Entity[]> => {
      const found = await datahub.read(urns, (urn) => displayNameAspects(entityTypeOf(urn)));
      return urns.map((urn) => found.get(urn) ?? { urn, aspects: {}, stamps: {} });
    };
    this.#settings = settings;
    this.#urns = new LRUCache({ ...CACHE, fetchMethod: (name) => resolveSubject(datahub, name, "measured") });
    this.#families = new LRUCache({
      ...CACHE,
      async fetchMethod(model) {
        const own = await read([model]);
        return [...(await read(own[0]?.aspects.mlModelProperties?.groups ?? [])), ...own];
      },
    });
  }

  /** The URN that a point's or an alert's model stands for. */
  async urnOf(model: string): Promise<string> {
    return isUrn(model) ? model : this.#urns.forceFetch(model);
  }

  /** The settings, in which each rule that names this model or its group has the model's URN. The group's rules come first. */
  async settingsFor(model: string): Promise<MetricSettings> {
    const { rules } = this.#settings;
    if (rules.every((rule) => rule.model === undefined || rule.model === model)) return this.#settings;
    const named = (await this.#families.forceFetch(model)).flatMap((entity) =>
      rules.filter((rule) => rule.model !== undefined && answersTo(entity, rule.model)),
    );
    const general = rules.filter((rule) => rule.model === undefined);
    return { ...this.#settings, rules: [...general, ...named.map((rule) => ({ ...rule, model }))] };
  }
}
