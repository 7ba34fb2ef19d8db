import { diffWordsWithSpace } from "diff";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Answer } from "../../src/api/endpoints.ts";
import { describe } from "../../src/memory/rules/reasons.ts";
import { hashOf } from "../address.ts";
import { labelOf } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity } from "../parts/entity.tsx";
import { Facts } from "../parts/frame.tsx";

/** Only a current finding says whether its column has returned. */
type Finding = Answer<"explain">["history"][number]["findings"][number] & { returned?: boolean };

/** Headings for the kinds whose names would mislead or say too little. */
const HEADINGS: Partial<Record<Finding["kind"], string>> = {
  "type-changed": "Column type changed",
  "description-changed": "Column description changed",
  "date-passed": "Expiry date passed",
};

/** The two states to compare. Null for a finding that is no change of metadata. */
function sidesOf({ kind, column, before, after }: Finding): [string, string] | null {
  if (kind === "incident" || kind === "withdrawn" || kind === "superseded") return null;
  if (kind === "check-failed" || kind === "date-passed") return null;
  if (kind === "deprecated") return ["in use", "deprecated"];
  // What follows a drop is only a guess at a new name, which the description offers as one.
  if (kind === "column-dropped") return [`${column} ${before}`, ""];
  if (kind === "description-changed") return [before ?? "", after ?? ""];
  const named = (value: string | null): string =>
    column && kind !== "derivation-changed" ? `${column} ${value}` : (value ?? "");
  return [named(before), named(after)];
}

function Diff({ before, after }: { before: string; after: string }): VNode {
  const changes = useMemo(() => diffWordsWithSpace(before, after), [before, after]);
  const side = (label: string, text: string, hidden: "added" | "removed", Mark: "del" | "ins"): VNode => (
    <div>
      <dt>{label}</dt>
      <dd>
        {text === "" && <span class="quiet">(gone)</span>}
        {changes
          .filter((change) => !change[hidden])
          .map(({ value, added, removed }, at) => (added || removed ? <Mark key={at}>{value}</Mark> : value))}
      </dd>
    </div>
  );
  return (
    <dl class="diff">
      {side("Before", before, "added", "del")}
      {side("After", after, "removed", "ins")}
    </dl>
  );
}

/** What it takes for the finding to go away. */
function outlookOf({ kind, lasting }: Finding): string | null {
  if (kind === "superseded" || kind === "withdrawn") return null;
  if (kind === "date-passed") return "Only if someone changes or removes the date, with vigil memory amend";
  if (kind === "check-failed") return "By itself, when the check passes again";
  if (lasting) return "Only if someone restores the memory";
  return kind === "incident" ? "By itself, when the table recovers" : "By itself, if the change is undone";
}

function FindingItem({ finding }: { finding: Finding }): VNode {
  const { kind, status, urn, dependency, actor } = finding;
  const sides = sidesOf(finding);
  const diagnosis = <a href={hashOf({ section: "diagnoses", params: { model: urn } })}>Diagnoses of this table</a>;
  return (
    <li>
      <div class="line">
        <strong>{HEADINGS[kind] ?? labelOf(kind)}</strong>
        <Badge of={status} />
      </div>
      <p>{describe(finding)}</p>
      {finding.returned ? (
        <p class="returned">
          The column is back, as {finding.before}. Restore the memory if the column means what it did before.
        </p>
      ) : (
        sides && <Diff before={sides[0]} after={sides[1]} />
      )}
      <Facts
        inline
        of={{
          "Changed entity": sides && <Entity urn={urn} />,
          Culprit: kind === "incident" && <Entity urn={urn} />,
          Reaches: sides && dependency !== urn && <Entity urn={dependency} />,
          By: actor && <Entity urn={actor} />,
          Lifts: outlookOf(finding),
          See: kind === "incident" && diagnosis,
        }}
      />
    </li>
  );
}

export function Findings({ findings }: { findings: Finding[] }): VNode {
  return (
    <ul class="findings">
      {findings.map((finding) => (
        <FindingItem key={[finding.kind, finding.urn, finding.column, finding.before].join()} finding={finding} />
      ))}
    </ul>
  );
}
