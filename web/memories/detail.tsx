import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Answer } from "../../src/api/endpoints.ts";
import { hashOf } from "../address.ts";
import { call, useAnswer } from "../api.ts";
import { sentence } from "../format.ts";
import { Badge, wordFor } from "../parts/badge.tsx";
import { Entity, entities } from "../parts/entity.tsx";
import { Folded } from "../parts/folded.tsx";
import { Card, Facts, Heading, Loaded, Notice } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { CheckCard, CheckDefinition } from "./check.tsx";
import { Findings } from "./finding.tsx";
import { History } from "./history.tsx";
import { stateOf, titleOf } from "./list.tsx";
import { Vouch } from "./vouch.tsx";

type Memory = Answer<"explain">;

const ORIGINS: Record<Memory["origin"], string> = {
  recorded: "Recorded through Vigil",
  adopted: "An existing document, adopted",
  report: "A diagnosis's report",
};

function ConfirmOrRestore({ memory, operation }: { memory: Memory; operation: "confirm" | "restore" }): VNode {
  const label = sentence(operation);
  const run = async ({ urn, revision }: Memory, by: string | undefined): Promise<string> => {
    const { status } = await call(operation, { urn, revision, by }).catch((error: Error) => {
      // The reader chose the memory by its title, and does not know it by its URN.
      error.message = error.message.replace(urn, "the memory");
      throw error;
    });
    return `The memory is now ${wordFor(status).toLowerCase()}.`;
  };
  return (
    <Vouch label={label} question={() => `${label} this memory?`} primary shown={memory} run={run}>
      <p>
        You vouch that it is true of the catalog as it is now, which becomes its baseline.{" "}
        {operation === "confirm" ? "Agents will recall it without a warning." : "Agents will recall it again."}
      </p>
    </Vouch>
  );
}

/** The claim is not even fetched until this is drawn. */
function WithdrawnText({ urn }: { urn: string }): VNode {
  return (
    <Loaded query={useAnswer("explain", { urn, reveal: true })}>
      {({ title, text, check }) => (
        <blockquote class="claim stack tight">
          <strong dir="auto">{title}</strong>
          <Folded text={text ?? ""} />
          {check?.definition && <CheckDefinition definition={check.definition} />}
        </blockquote>
      )}
    </Loaded>
  );
}

function Withheld({ memory: { urn, status, document } }: { memory: Memory }): VNode {
  const [shown, setShown] = useState(false);
  return (
    <div class="stack">
      <div class="line">
        <span class="quiet">
          {status === "EXPIRED" ? "It may no longer be true" : `Its document was ${document} in DataHub`}, so agents are
          not given it.
        </span>
        <button type="button" class="end" aria-expanded={shown} onClick={() => setShown(!shown)}>
          {shown ? "Hide withdrawn text" : "Show withdrawn text"}
        </button>
      </div>
      {shown && <WithdrawnText urn={urn} />}
    </div>
  );
}

function Provenance({ memory }: { memory: Memory }): VNode {
  const { urn, origin, supersedes, supersededBy, watching, expiresAt } = memory;
  const hasPassed = memory.findings.some(({ kind }) => kind === "date-passed");
  const other = (section: string, id: string | null, text: string): VNode | null =>
    id ? <a href={hashOf({ section, id })}>{text}</a> : null;
  return (
    <Card title="Provenance">
      <Facts
        of={{
          "Rests on": entities(memory.dependsOn, { assets: true }),
          "Escalate to": entities(memory.escalateTo),
          "Recorded by": <Entity urn={memory.recordedBy} />,
          Recorded: <Time at={memory.recordedAt} exact />,
          [hasPassed ? "Expired on" : "Expires"]: expiresAt && <Time at={expiresAt} exact />,
          "Last checked": <Time at={memory.checkedAt} />,
          Score: memory.score,
          Origin: origin === "report" ? other("diagnoses", urn, ORIGINS.report) : ORIGINS[origin],
          Supersedes: other("memories", supersedes, "An earlier memory"),
          "Superseded by": other("memories", supersededBy, "A later memory"),
          "In DataHub": <Entity urn={urn}>Document</Entity>,
          URN: <code>{urn}</code>,
        }}
      />
      <details>
        <summary>Fingerprints of the baseline</summary>
        <ul class="stack">
          {watching.map(({ urn: entity, fingerprint }) => (
            <li key={entity}>
              <Entity urn={entity} />
              <br />
              <code>{fingerprint}</code>
            </li>
          ))}
        </ul>
      </details>
    </Card>
  );
}

function Details({ memory }: { memory: Memory }): VNode {
  const { text, findings, notes, reason, check, waiting } = memory;
  return (
    <div class="columns">
      <div class="stack">
        {waiting && <Notice tone="warn">{waiting}</Notice>}
        <Card title="Claim">{text === null ? <Withheld memory={memory} /> : <Folded text={text} />}</Card>
        <Card title="What changed">
          {findings.length > 0 && <Findings findings={findings} />}
          {findings.some(({ returned }) => returned) && (
            <Notice tone="info">
              Other memories may have expired for the same reason.{" "}
              <a href={hashOf({ section: "memories", params: { view: "causes", status: "EXPIRED" } })}>
                Restore them together
              </a>
            </Notice>
          )}
          {findings.length + notes.length === 0 && <p class="quiet">{reason}</p>}
          {notes.length > 0 && (
            <div class="notes">
              <p class="quiet">Changes that do not affect it:</p>
              <ul>
                {notes.map((note) => (
                  <li key={note}>{note}</li>
                ))}
              </ul>
            </div>
          )}
        </Card>
        {check && <CheckCard check={check} />}
        <History history={memory.history} />
      </div>
      <Provenance memory={memory} />
    </div>
  );
}

export function MemoryPage({ urn }: { urn: string }): VNode {
  const query = useAnswer("explain", { urn });
  const memory = query.data;
  const lead = memory && (
    <>
      <Badge of={stateOf(memory)} />
      {stateOf(memory) === memory.status && (
        <>
          {" "}
          since <Time at={memory.statusAt} exact />
        </>
      )}
    </>
  );
  const operation = memory?.status === "SUSPECT" ? "confirm" : "restore";
  return (
    <>
      <Heading back="memories" title={memory ? titleOf(memory) : "Memory"} lead={lead}>
        {/* The key closes an open question if the memory expires under it, so that a confirmation never becomes a restore. */}
        {memory && memory.status !== "VALID" && !memory.supersededBy && memory.document !== "deleted" && (
          <ConfirmOrRestore key={operation} memory={memory} operation={operation} />
        )}
      </Heading>
      <Loaded query={query}>{(loaded) => <Details memory={loaded} />}</Loaded>
    </>
  );
}
