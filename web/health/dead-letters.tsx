import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { call, useAnswer } from "../api.ts";
import { Action, ActionWithDialog } from "../parts/action.tsx";
import { entities } from "../parts/entity.tsx";
import { Paged, paging } from "../parts/filters.tsx";
import { Folded } from "../parts/folded.tsx";
import { Card, Empty, Facts, Loaded } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";

type Letter = Answer<"deadLetters">["deadLetters"][number];

function Row({ letter }: { letter: Letter }): VNode {
  const { id, title, details, handler, key, origin, cause, sample, sampleText, failedAt } = letter;
  const retry = (): Promise<string> => call("retryDeadLetter", { id }).then(() => "The work is due again.");
  const dismiss = (): Promise<string> => call("dismissDeadLetter", { id }).then(() => "The dead letter was dismissed.");
  const retriable = handler !== null && key !== null;
  return (
    <li class="row no-badge">
      <div>
        <span class="title">{title}</span>
        {details.map((detail) => (
          <p key={detail} class="quiet">
            <Prose text={detail} />
          </p>
        ))}
        <Folded text={cause} />
        <Facts inline of={{ Failed: <Time at={failedAt} />, Concerns: entities(letter.entities) }} />
        <details>
          <summary>{sample ? "What was received" : "Details"}</summary>
          <Facts
            of={{
              Handler: handler,
              Key: key && <code>{key}</code>,
              Event: origin && <code>{origin}</code>,
              [sampleText ? "Starts with" : "Starts with (base64)"]: sample && <code>{sampleText ?? sample}</code>,
              Id: <code>{id}</code>,
            }}
          />
        </details>
      </div>
      <div class="actions">
        {retriable && <Action label="Retry" subject={title} run={retry} />}
        <ActionWithDialog label="Dismiss" subject={title} question="Dismiss this dead letter?" run={dismiss}>
          <p>It is deleted{retriable && ", and its work is not done unless something makes it due again"}.</p>
        </ActionWithDialog>
      </div>
    </li>
  );
}

export function DeadLetters(): VNode {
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
              <Row key={letter.id} letter={letter} />
            ))}
          </Paged>
        )}
      </Loaded>
    </Card>
  );
}
