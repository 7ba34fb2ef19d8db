import type { VNode } from "preact";
import { call } from "../api.ts";
import { GuardLink } from "../guards/links.tsx";
import { ActionWithDialog } from "../parts/action.tsx";
import { Entity, entities } from "../parts/entity.tsx";
import { Card, Facts } from "../parts/frame.tsx";
import { type Diagnosis, type Fault, faultsOf } from "./layout.ts";

function Close({ id }: { id: string }): VNode {
  const close = (): Promise<string> => call("closeDiagnosis", { id }).then(() => "The diagnosis was closed.");
  return (
    <ActionWithDialog label="Close diagnosis" question="Close this diagnosis?" run={close}>
      <p>
        It leaves the open diagnoses, and its report is withdrawn. While a metric stays beyond its limit, Vigil still
        checks the pipeline each day, and reopens this if a table breaks.
      </p>
    </ActionWithDialog>
  );
}

function Contact({ fault: { urn, owners } }: { fault: Fault }): VNode {
  // A diagnosis that version 0.1 stored does not say who the owners were.
  const unowned = owners && <span class="quiet">None in DataHub</span>;
  return (
    <li>
      <Facts
        inline
        of={{
          Table: <Entity urn={urn} />,
          Owners: entities(owners ?? []) ?? unowned,
          "After a repair": <GuardLink table={urn}>Run its guard</GuardLink>,
        }}
      />
    </li>
  );
}

/** What to do about an open diagnosis, and whom to call. */
export function NextStep({ diagnosis }: { diagnosis: Diagnosis }): VNode | null {
  const { id, status, nextStep, closable, incidents } = diagnosis;
  const isBroken = ({ urn }: Fault): boolean => incidents.some((one) => one.tableUrn === urn && !one.resolvedAt);
  const faults = faultsOf(diagnosis).filter(isBroken);
  if (status !== "open" || !(nextStep || closable || faults.length > 0)) return null;
  return (
    <Card title="What to do next">
      <div class="next-step">
        <div class="stack tight">
          {nextStep && <p>{nextStep}</p>}
          {faults.length > 0 && (
            <ul>
              {faults.map((fault) => (
                <Contact key={fault.urn} fault={fault} />
              ))}
            </ul>
          )}
        </div>
        {closable && <Close id={id} />}
      </div>
    </Card>
  );
}
