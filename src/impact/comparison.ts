import { chunk, uniq } from "es-toolkit";
import type { DataHub } from "../datahub/client.ts";
import { type Memory, newMemory } from "../memory/memory.ts";
import { type Finding, identityOf } from "../memory/rules/finding.ts";
import { describeChange } from "../memory/rules/reasons.ts";
import type { Snapshot } from "../memory/rules/snapshot.ts";
import { Validation } from "../memory/validation.ts";
import type { Services } from "../services.ts";

export const MEMORIES_PER_PAGE = 200;
const CAUSES_SHOWN = 5;

export function addedFindings(before: Memory, after: Memory): Finding[] {
  const known = new Set(before.findings.map(identityOf));
  return after.findings.filter((finding) => !known.has(identityOf(finding)));
}

/** Without authors and dates, since none of it has happened yet. */
export function causesOf(findings: Finding[]): string[] {
  return uniq(findings.map(describeChange)).slice(0, CAUSES_SHOWN);
}

/** The ordinary validation, once of the catalog as it is and once as the branch would leave it. Neither saves anything. */
export class Comparison {
  readonly before: Validation;
  readonly after: Validation;
  readonly #baselines = new Map<string, Snapshot>();

  constructor(services: Services, current: DataHub, branch: DataHub) {
    this.before = new Validation({ ...services, datahub: current }, "retrace");
    this.after = new Validation({ ...services, datahub: branch }, "retrace", this.#baselines);
  }

  /**
   * Those of some entities that the branch alters in anything that the rules read. This also shows the validation the
   * branch's new jobs and tests, which the graph index does not have.
   */
  async differing(urns: string[]): Promise<string[]> {
    const [before, after] = [this.before.survey, this.after.survey];
    await before.read(urns);
    await after.read(urns);
    return urns.filter((urn) => before.sightings.get(urn)?.fingerprint !== after.sightings.get(urn)?.fingerprint);
  }

  /** For each list of dependencies, what the branch would do to a memory that was recorded on them just now. */
  async findingsOn(dependencies: string[][], pageSize = MEMORIES_PER_PAGE): Promise<Finding[][]> {
    const findings: Finding[][] = [];
    for (const page of chunk(dependencies, pageSize)) {
      const blank = { urn: "", title: "", text: "", origin: "recorded", withdraw: false, recordedBy: "" } as const;
      const recorded = await this.before.judge(page.map((dependsOn) => newMemory({ ...blank, dependsOn }, Date.now())));
      for (const urn of recorded.flatMap(({ baseline }) => Object.keys(baseline))) {
        const sighting = this.before.survey.sightings.get(urn);
        if (sighting) this.#baselines.set(sighting.fingerprint, sighting.snapshot);
      }
      const judged = await this.after.judge(recorded);
      findings.push(...judged.map((memory, at) => addedFindings(recorded[at] as Memory, memory)));
    }
    return findings;
  }
}
