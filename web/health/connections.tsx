import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { sentence } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Card } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";

type Connection = Answer<"status">["connections"][number];

const CONSEQUENCES: Record<Connection["kind"], string> = {
  warehouse: "Until it is back, its guards and checks cannot run, and diagnoses cannot probe its tables.",
  channel: "Vigil keeps trying a channel that is down. A message that was refused is a dead letter.",
};

function Row({ connection: { kind, name, problem, triedAt } }: { connection: Connection }): VNode {
  return (
    <li class="row">
      <Badge of={problem ? "failing" : triedAt ? "answering" : "untried"} />
      <div>
        <span class="title">{name}</span> <span class="quiet">{kind}</span>
        {problem && <p>{sentence(problem)}</p>}
        {problem && <p class="quiet">{CONSEQUENCES[kind]}</p>}
      </div>
      {triedAt && (
        <span class="quiet">
          Last tried <Time at={triedAt} />
        </span>
      )}
    </li>
  );
}

export function Connections({ connections }: { connections: Connection[] }): VNode {
  return (
    <Card title="Warehouses and channels" aside="An outage can take a minute to show">
      <ul class="rows">
        {connections.map((connection, at) => (
          <Row key={at} connection={connection} />
        ))}
      </ul>
    </Card>
  );
}
