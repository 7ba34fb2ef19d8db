import { memoize, sortBy } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { type AuditStamp, MAX_VERSIONS, type Stamp } from "../../datahub/aspects.ts";
import type { DataHub } from "../../datahub/client.ts";
import { loadParser } from "../../sql/parse.ts";
import type { Memory } from "../model.ts";
import { CatalogView } from "../rules/catalog-view.ts";
import { type Finding, identityOf } from "../rules/finding.ts";
import { snapshotOf } from "../rules/snapshot.ts";
import { RULES } from "../rules/verdict.ts";
import { type Facts, findingsAgainst } from "./assess.ts";
import type { EntityState } from "./catalog-reader.ts";
import { SqlEdits } from "./sql-edits.ts";

// An aspect's stamp names whoever wrote it last, who after any delay need not be the one who made a given change. The
// author is the one who wrote the first version in which the finding holds.

/** One version of an aspect. Before the first, there is neither value nor stamp. */
interface Version {
  value?: unknown;
  stamp?: Stamp;
}

function causeOf({ kind, urn, column, before }: Finding): string {
  const subject =
    kind === "sql-changed" ? null : kind === "input-removed" || kind === "output-removed" ? before : column;
  return JSON.stringify([kind, urn, subject]);
}

/** Finds who caused the findings of one validation. Each stored version is read once. */
export class Authors {
  readonly #datahub: DataHub;
  readonly #facts: Facts;
  readonly #found = new Map<string, Promise<AuditStamp | undefined>>();
  readonly #causes = new Map<string, Promise<Set<string>>>();

  constructor(datahub: DataHub, facts: Facts) {
    this.#datahub = datahub;
    this.#facts = facts;
  }

  /** Undefined if retention has removed it, or it cannot be read: no author is better than a verdict that waits. */
  readonly #read = memoize(
    async ([urn, aspect, row]: [string, string, number]): Promise<Version | undefined> => {
      if (row === 0) return aspect === "schemaMetadata" ? undefined : {};
      const entity = await this.#datahub.readVersion(urn, aspect, row).catch(() => undefined);
      const stamp = entity?.stamps[aspect];
      return stamp && { value: entity.aspects[aspect], stamp };
    },
    { getCacheKey: String },
  );

  /** The causes that would stand against a finding's dependency if one aspect were still at an earlier version. */
  async #causesAt(
    { urn, dependency }: Finding,
    memory: Memory,
    aspect: string,
    { value, stamp }: Version,
  ): Promise<Set<string>> {
    const { catalog } = this.#facts;
    const now = catalog.states.get(urn) as EntityState;
    const entity = { urn, aspects: { ...now.aspects, [aspect]: value }, stamps: { ...now.stamps, [aspect]: stamp } };
    const snapshot = snapshotOf(urn, entity);
    const watched = [...Object.keys(memory.baseline), ...memory.alsoWatched].flatMap(
      (one) => catalog.states.get(one) ?? [],
    );
    const states = new Map(watched.map((state) => [state.snapshot.urn, state]));
    states.set(urn, { ...now, ...entity, snapshot, fingerprint: digest(snapshot) });
    // The baseline of an entity that has not changed is the reader's own snapshot, which is being replaced here.
    const snapshots = new Map(this.#facts.snapshots).set(now.fingerprint, now.snapshot);
    const sources = {
      snapshots,
      catalog: { ownersOf: () => [], states, view: new CatalogView([...states.values()].map((one) => one.snapshot)) },
    };
    const sql = new SqlEdits(sources);
    if (sql.anyIn(memory.baseline)) sql.parser = await loadParser();
    const facts = { ...this.#facts, ...sources, sql, history: { since: () => [], failures: new Map() } };
    return new Set(findingsAgainst({ dependsOn: [dependency], baseline: memory.baseline }, facts).map(causeOf));
  }

  /** One change can drop many columns, so an earlier version is judged once for all of their findings. */
  async #holdsAt(finding: Finding, memory: Memory, aspect: string, version: Version): Promise<boolean> {
    const key = digest([finding.urn, finding.dependency, aspect, version.stamp, memory.baseline, memory.alsoWatched]);
    const causes = this.#causes.get(key) ?? this.#causesAt(finding, memory, aspect, version);
    this.#causes.set(key, causes);
    return (await causes).has(causeOf(finding));
  }

  async #authorOf(finding: Finding, memory: Memory): Promise<AuditStamp | undefined> {
    const { stamps = {} } = this.#facts.catalog.states.get(finding.urn) ?? {};
    const aspects = Object.hasOwn(RULES, finding.kind) ? RULES[finding.kind as keyof typeof RULES].aspects : [];
    for (const aspect of sortBy(
      aspects.map((name) => ({ name, age: -(stamps[name]?.time ?? 0) })),
      ["age"],
    ).map(({ name }) => name)) {
      let stamp = stamps[aspect];
      const latest = Number(stamp?.version);
      for (let row = latest - 1; stamp && row >= Math.max(0, latest - MAX_VERSIONS); row--) {
        const earlier = await this.#read([finding.urn, aspect, row]);
        if (earlier && !(await this.#holdsAt(finding, memory, aspect, earlier))) return stamp.actor ? stamp : undefined;
        stamp = earlier?.stamp;
      }
    }
    return undefined;
  }

  /** A judged memory, with an author for each finding that it did not have when it was saved. */
  async credited(saved: Memory, judged: Memory): Promise<Memory> {
    const known = new Set(saved.findings.map(identityOf));
    const isNew = (finding: Finding): boolean => !finding.actor && !known.has(identityOf(finding));
    if (!judged.findings.some(isNew)) return judged;
    const findings = judged.findings.map(async (finding) => {
      if (!isNew(finding)) return finding;
      const key = JSON.stringify([identityOf(finding), finding.dependency, judged.baseline[finding.urn]]);
      const search = this.#found.get(key) ?? this.#authorOf(finding, judged);
      this.#found.set(key, search);
      const author = await search;
      return author ? { ...finding, actor: author.actor, time: author.time } : finding;
    });
    return { ...judged, findings: await Promise.all(findings) };
  }
}
