import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { expectationOf } from "../../src/memory/rules/reasons.ts";
import { sentence } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { entities } from "../parts/entity.tsx";
import { Folded } from "../parts/folded.tsx";
import { Card, Facts } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";

type Check = NonNullable<Answer<"explain">["check"]>;

const STATE_OF_OUTCOME = { pass: "passing", fail: "failing", unknown: "inconclusive" } as const;

export function CheckDefinition({ definition }: { definition: NonNullable<Check["definition"]> }): VNode {
  return (
    <div class="check-query">
      <Folded text={definition.sql} code />
      <Facts inline of={{ Expects: expectationOf(definition) }} />
    </div>
  );
}

export function CheckCard({
  check: { definition, tables, failingSince, lastRun, nextRunAt },
}: {
  check: Check;
}): VNode {
  return (
    <Card title="Check" aside={<Badge of={lastRun ? STATE_OF_OUTCOME[lastRun.outcome] : "pending"} />}>
      <div class="stack">
        {definition ? (
          <CheckDefinition definition={definition} />
        ) : (
          <p class="quiet">Its query gives the claim away, so it is shown with the withdrawn text.</p>
        )}
        <Facts
          of={{
            Reads: entities(tables),
            "Last run": lastRun ? <Time at={lastRun.at} /> : "Not yet",
            "No answer": lastRun?.why && sentence(lastRun.why),
            "Failing since": failingSince && <Time at={failingSince} exact />,
            "Next run": nextRunAt && <Time at={nextRunAt} exact />,
          }}
        />
      </div>
    </Card>
  );
}
