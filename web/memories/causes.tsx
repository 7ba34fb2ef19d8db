import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { call, useAnswer } from "../api.ts";
import { counted, numeral, sentence } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Choices, Paged, paging } from "../parts/filters.tsx";
import { Empty, Loaded } from "../parts/frame.tsx";
import { Prose } from "../parts/time.tsx";
import { choiceOf, hashWith } from "../route.ts";
import { type Filters, filtersInAddress, MemoryFilters } from "./filters.tsx";
import { Vouch } from "./vouch.tsx";

type Cause = Answer<"causes">["causes"][number];

const STATUSES = ["SUSPECT", "EXPIRED"] as const;

/** Each answer reads every suspect and expired memory, and asks GMS about their dropped columns. */
const POLL_MS = 10_000;

const memories = (count: number): string => counted(count, "memory", "memories");

function Decide({ cause, filters }: { cause: Cause; filters: Filters }): VNode {
  const [verb, done] =
    cause.status === "SUSPECT" ? (["confirm", "confirmed"] as const) : (["restore", "restored"] as const);
  const run = async ({ id, revision }: Cause, by: string | undefined): Promise<string> => {
    const { decided, skipped } = await call(`${verb}Cause`, { ...filters, cause: id, revision, by });
    const [first] = skipped;
    if (!first) return `${memories(decided.length)} ${done}.`;
    const total = decided.length + skipped.length;
    throw new Error(`${numeral(skipped.length)} of ${memories(total)} could not be ${done}: ${first.reason}`);
  };
  return (
    <Vouch
      label={sentence(verb)}
      subject={memories(cause.memories)}
      shown={cause}
      question={(seen) => `${sentence(verb)} ${memories(seen.memories)}?`}
      run={run}
    >
      <Changes cause={cause} />
      <p>
        You vouch that each is true of the catalog as it is now, which becomes its baseline. Agents will recall them{" "}
        {verb === "confirm" ? "without a warning" : "again"}.
      </p>
    </Vouch>
  );
}

function Changes({ cause: { changes } }: { cause: Cause }): VNode {
  return (
    <ul class="changes">
      {changes.map((change) => (
        <li key={change}>
          <Prose text={change} />
        </li>
      ))}
    </ul>
  );
}

function Row({ cause, filters }: { cause: Cause; filters: Filters }): VNode {
  return (
    <li class="row">
      <Badge of={cause.status} />
      <div>
        <a class="title" href={hashWith({ view: undefined, status: undefined, cause: cause.id })}>
          {memories(cause.memories)}
        </a>
        <Changes cause={cause} />
        {cause.returned && <p class="returned">The dropped columns are back.</p>}
      </div>
      <div class="actions">
        <Decide cause={cause} filters={filters} />
      </div>
    </li>
  );
}

/** Offers to restore at once all the memories whose dropped columns are back, whatever their causes. */
function Returned({ count, filters }: { count: number; filters: Filters }): VNode {
  const run = async (_: number, by: string | undefined): Promise<string> => {
    const { restored } = await call("restoreReturned", { ...filters, by });
    if (restored.length === 0) throw new Error("no memory was restored, because the catalog has changed again");
    return `${memories(restored.length)} restored.`;
  };
  return (
    <div class="notice good line">
      <p>
        <strong>Dropped columns are back.</strong> {memories(count)} expired only because of them.
      </p>
      <div class="actions end">
        <Vouch
          label={`Restore ${memories(count)}`}
          primary
          shown={count}
          question={() => "Restore the memories whose columns are back?"}
          run={run}
        >
          <p>
            Do this if the columns were dropped by mistake, and hold what they held before. Agents will recall the
            memories again. Any other doubt about one remains.
          </p>
        </Vouch>
      </div>
    </div>
  );
}

/** The same offer, for a view that does not have the causes. */
export function ReturnedAmong({ filters }: { filters: Filters }): VNode | null {
  const { data, isPlaceholderData } = useAnswer("causes", { ...filters, status: "EXPIRED", limit: 1 }, POLL_MS);
  return data?.returned && !isPlaceholderData ? <Returned count={data.returned} filters={filters} /> : null;
}

export function Causes(): VNode {
  const filters = filtersInAddress();
  const status = choiceOf("status", STATUSES);
  const query = useAnswer("causes", { ...filters, status, ...paging() }, POLL_MS);
  const empty = (
    <Empty title="Nothing to decide">Memories that turn suspect or expire are grouped here by what changed.</Empty>
  );
  return (
    <div class="card">
      <MemoryFilters>
        <Choices name="status" choices={STATUSES} />
      </MemoryFilters>
      <Loaded query={query}>
        {({ total, returned, causes }) => (
          <>
            {returned > 0 && !query.isPlaceholderData && <Returned count={returned} filters={filters} />}
            <Paged label="Causes" total={total} filtered={!!status || Object.keys(filters).length > 0} empty={empty}>
              {causes.map((cause) => (
                <Row key={cause.id} cause={cause} filters={filters} />
              ))}
            </Paged>
          </>
        )}
      </Loaded>
    </div>
  );
}
