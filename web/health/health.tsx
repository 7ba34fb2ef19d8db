import type { ComponentChildren, VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { daemon } from "../api.ts";
import { counted, duration, numeral, sentence } from "../format.ts";
import { Badge, type State } from "../parts/badge.tsx";
import { Card, Heading, Notice, Scroller } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { Connections } from "./connections.tsx";
import { DeadLetters } from "./dead-letters.tsx";

type Status = Answer<"status">;

/** `well` is the word for a daemon that is ready and has no warning. */
export function stateOf({ ready, warnings }: Status, well: State): State {
  if (!ready) return "not-ready";
  return warnings.length > 0 ? "degraded" : well;
}

function Tile({
  label,
  value,
  children,
}: {
  label: string;
  value: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="card">
      <dt>{label}</dt>
      <dd class="figure">{value}</dd>
      <dd class="quiet">{children}</dd>
    </div>
  );
}

function Tiles({ status }: { status: Status }): VNode {
  const { ready, version, source, queues, deadLetters } = status;
  const total = (of: "waiting" | "active"): number => queues.reduce((sum, queue) => sum + queue[of], 0);
  return (
    <dl class="tiles">
      <Tile label="Daemon" value={<Badge of={stateOf(status, "ready")} />}>
        Version {version}
      </Tile>
      <Tile
        label={ready ? "Event lag" : "Last known event lag"}
        value={source?.lag == null ? "Unknown" : counted(source.lag, "event")}
      >
        {source
          ? `${numeral(source.consumed)} read from ${source.kind === "kafka" ? "Kafka" : "GMS's poll API"}`
          : "Starting"}
      </Tile>
      <Tile label="Work waiting" value={deadLetters === null ? "Unknown" : numeral(total("waiting"))}>
        {deadLetters === null ? "The ledger cannot be read" : `${numeral(total("active"))} running`}
      </Tile>
      <Tile label="Last progress" value={source?.progressedAt ? <Time at={source.progressedAt} /> : "None yet"}>
        Of the event consumer
      </Tile>
    </dl>
  );
}

function Queues({ queues }: Pick<Status, "queues">): VNode {
  const cell = (count: number): VNode => <td class={count ? undefined : "quiet"}>{numeral(count)}</td>;
  return (
    <Card title="Queues">
      <Scroller label="Work by handler">
        <table>
          <thead>
            <tr>
              <th scope="col">Handler</th>
              <th scope="col">Waiting</th>
              <th scope="col">Running</th>
              <th scope="col">Oldest</th>
            </tr>
          </thead>
          <tbody>
            {queues.map(({ handler, waiting, active, oldestSeconds }) => (
              <tr key={handler}>
                <th scope="row">{handler}</th>
                {cell(waiting)}
                {cell(active)}
                {waiting + active > 0 ? <td>{duration(oldestSeconds)}</td> : <td class="quiet">–</td>}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
    </Card>
  );
}

export function Health(): VNode {
  const status = daemon.value;
  const { problems = [], warnings = [], connections = [] } = status ?? {};
  const others = warnings.filter((warning) => !connections.some(({ problem }) => problem === warning));
  return (
    <>
      <Heading title="Health" lead="Whether Vigil is keeping up, and what it has given up on." />
      <div class="stack">
        {[...problems, ...others].map((problem) => (
          <Notice key={problem} tone="warn">
            {sentence(problem)}
          </Notice>
        ))}
        {status && <Tiles status={status} />}
        {connections.length > 0 && <Connections connections={connections} />}
        <DeadLetters />
        {!!status?.queues.length && <Queues queues={status.queues} />}
      </div>
    </>
  );
}
