import type { ComponentChildren, VNode } from "preact";
import type { Answer } from "../src/api/endpoints.ts";
import { call, daemon, useAnswer } from "./api.ts";
import { counted, duration, numeral, sentence } from "./format.ts";
import { Action, ActionWithDialog } from "./parts/action.tsx";
import { Badge } from "./parts/badge.tsx";
import { Paged, paging } from "./parts/filters.tsx";
import { Card, Empty, Facts, Heading, Loaded, Notice, Scroller } from "./parts/frame.tsx";
import { Time } from "./parts/time.tsx";

type Status = Answer<"status">;
type Letter = Answer<"deadLetters">["deadLetters"][number];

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

function Tiles({ status: { ready, version, source, queues, deadLetters } }: { status: Status }): VNode {
  const total = (of: "waiting" | "active"): number => queues.reduce((sum, queue) => sum + queue[of], 0);
  return (
    <dl class="tiles">
      <Tile label="Daemon" value={<Badge of={ready ? "ready" : "not-ready"} />}>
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

function LetterRow({ letter: { id, handler, key, origin, cause, sample, failedAt } }: { letter: Letter }): VNode {
  const subject = key ?? origin ?? id;
  const retry = (): Promise<string> => call("retryDeadLetter", { id }).then(() => "The work is due again.");
  const dismiss = (): Promise<string> => call("dismissDeadLetter", { id }).then(() => "The dead letter was dismissed.");
  const retriable = handler !== null && key !== null;
  return (
    <li class="row no-badge">
      <div>
        <span class="title">{handler ?? "Unreadable record"}</span>
        <p class="claim">{cause}</p>
        <Facts
          inline
          of={{
            Failed: <Time at={failedAt} />,
            Key: key && <code>{key}</code>,
            Event: origin && <code>{origin}</code>,
            "Starts with (base64)": sample && <code>{sample}</code>,
          }}
        />
      </div>
      <div class="actions">
        {retriable && <Action label="Retry" subject={subject} run={retry} />}
        <ActionWithDialog label="Dismiss" subject={subject} question="Dismiss this dead letter?" run={dismiss}>
          <p>It is deleted{retriable && ", and its work is not done unless something makes it due again"}.</p>
        </ActionWithDialog>
      </div>
    </li>
  );
}

function DeadLetters(): VNode {
  const query = useAnswer("deadLetters", paging());
  const empty = (
    <Empty title="No dead letters">Work that keeps failing, and records that cannot be read, wait here.</Empty>
  );
  return (
    <Card title="Dead letters">
      <Loaded query={query}>
        {({ total, deadLetters }) => (
          <Paged label="Dead letters" total={total} empty={empty}>
            {deadLetters.map((letter) => (
              <LetterRow key={letter.id} letter={letter} />
            ))}
          </Paged>
        )}
      </Loaded>
    </Card>
  );
}

export function Health(): VNode {
  const status = daemon.value;
  return (
    <>
      <Heading title="Health" lead="Whether Vigil is keeping up, and what it has given up on." />
      <div class="stack">
        {[...(status?.problems ?? []), ...(status?.warnings ?? [])].map((problem) => (
          <Notice key={problem} tone="warn">
            {sentence(problem)}
          </Notice>
        ))}
        {status && <Tiles status={status} />}
        <DeadLetters />
        {!!status?.queues.length && <Queues queues={status.queues} />}
      </div>
    </>
  );
}
