import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Answer } from "../../src/api/endpoints.ts";
import { counted } from "../format.ts";
import { Badge, wordFor } from "../parts/badge.tsx";
import { Entity, entities } from "../parts/entity.tsx";
import { Card, Facts } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { Findings } from "./finding.tsx";

type HistoryEntry = Answer<"explain">["history"][number];

const ACTIONS: Record<HistoryEntry["action"], string> = {
  recorded: "Recorded",
  adopted: "Adopted",
  rebuilt: "Rebuilt from DataHub",
  validated: "Checked",
  edited: "Edited",
  "document-changed": "Document changed in DataHub",
  confirmed: "Confirmed",
  restored: "Restored",
  withdrawn: "Withdrawn",
  amended: "Expiry date or check changed",
  superseded: "Superseded",
  rederived: "Derived again",
  imported: "Imported",
};

function Entry({ entry }: { entry: HistoryEntry }): VNode {
  const { at, action, by, from, status, reason, findings, escalateTo, auditUrn } = entry;
  // Two hundred entries can hold thousands of diffs, so they are drawn when asked for.
  const [open, setOpen] = useState(false);
  return (
    <li>
      <div class="line">
        <strong>{ACTIONS[action]}</strong>
        {from && from !== status && <span class="quiet">{wordFor(from)} →</span>}
        <Badge of={status} />
        <span class="quiet end">
          <Time at={at} exact />
        </span>
      </div>
      <p>{reason}</p>
      <Facts
        inline
        of={{
          By: by && <Entity urn={by} />,
          "Escalate to": status !== "VALID" && entities(escalateTo, { most: 5 }),
          Audit: auditUrn && <Entity urn={auditUrn}>Record</Entity>,
        }}
      />
      {findings.length > 0 && (
        <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
          <summary>{counted(findings.length, "finding")} at the time</summary>
          {open && <Findings findings={findings} />}
        </details>
      )}
    </li>
  );
}

export function History({ history }: { history: HistoryEntry[] }): VNode {
  return (
    <Card title="History" aside="Newest first">
      {history.length === 0 && <p class="quiet">Nothing has happened to it in the time that history is kept for.</p>}
      <ol class="history">
        {history.map((entry) => (
          <Entry key={`${entry.at} ${entry.action} ${entry.status}`} entry={entry} />
        ))}
      </ol>
    </Card>
  );
}
