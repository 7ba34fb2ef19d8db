import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { clip } from "../../src/base/text.ts";
import { hashOf } from "../address.ts";
import { useAnswer } from "../api.ts";
import { Badge, type State } from "../parts/badge.tsx";
import { entities } from "../parts/entity.tsx";
import { Choices, Paged, paging } from "../parts/filters.tsx";
import { Heading, Loaded, Notice } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { choiceOf, hashWith, route } from "../route.ts";
import { Causes, ReturnedAmong } from "./causes.tsx";
import { filtersInAddress, MemoryFilters } from "./filters.tsx";
import { FirstMemory } from "./first-memory.tsx";

type MemoryView = Answer<"list">["memories"][number];

const STATUSES = ["VALID", "SUSPECT", "EXPIRED", "UNPUBLISHED"] as const;

/** The daemon gives no title for a claim that must not be served. */
export function titleOf({ title, status, document }: MemoryView): string {
  return title ?? (status === "EXPIRED" ? "Withdrawn memory" : `Memory ${document} in DataHub`);
}

/** A memory without a published document is not served, whatever its verdict, so it is not called valid. */
export function stateOf({ status, document }: MemoryView): State {
  if (status === "EXPIRED" || document === "published") return status;
  return document === "deleted" ? "deleted" : "UNPUBLISHED";
}

function excerptOf({ status, document, text, reason }: MemoryView): string {
  if (status !== "EXPIRED" && document !== "published") return "Agents are not given it.";
  return clip(status === "VALID" && text ? text : reason, 600);
}

function Row({ memory }: { memory: MemoryView }): VNode {
  const { urn, title, dependsOn, recordedAt } = memory;
  return (
    <li class="row">
      <Badge of={stateOf(memory)} />
      <div>
        <div dir="auto">
          <a class={title === null ? "title withheld" : "title"} href={hashOf({ section: "memories", id: urn })}>
            {titleOf(memory)}
          </a>
        </div>
        <p class="excerpt" dir="auto">
          {excerptOf(memory)}
        </p>
        {entities(dependsOn, { most: 3, assets: true })}
      </div>
      <span class="quiet">
        Recorded <Time at={recordedAt} />
      </span>
    </li>
  );
}

function Rows(): VNode {
  const filters = filtersInAddress();
  const status = choiceOf("status", STATUSES);
  const cause = route.value.params.cause || undefined;
  const query = useAnswer("list", { ...filters, status, cause, ...paging() });
  const counts = query.data?.counts;
  const choices = STATUSES.filter((each) => each !== "UNPUBLISHED" || each === status || counts?.UNPUBLISHED);
  const filtered = !!(status || cause) || Object.keys(filters).length > 0;
  return (
    <div class="card">
      <MemoryFilters>
        <Choices name="status" choices={choices} counts={counts} />
      </MemoryFilters>
      {cause && (
        <Notice tone="info">
          These are the memories of one cause. <a href={hashWith({ cause: undefined })}>Show the others too</a>
        </Notice>
      )}
      <Loaded query={query}>
        {({ total, warning, memories }) => (
          <>
            {warning && <Notice tone="warn">{warning}</Notice>}
            {!cause && !!counts?.EXPIRED && <ReturnedAmong filters={filters} />}
            <Paged label="Memories" total={total} filtered={filtered} empty={<FirstMemory />}>
              {memories.map((memory) => (
                <Row key={memory.urn} memory={memory} />
              ))}
            </Paged>
          </>
        )}
      </Loaded>
    </div>
  );
}

export function MemoryList(): VNode {
  const byCause = route.value.params.view === "causes";
  return (
    <>
      <Heading title="Memories" lead="What agents have concluded, and whether the metadata behind it still holds.">
        <nav class="choices" aria-label="View">
          <a href={hashWith({ view: undefined })} aria-current={byCause ? undefined : "true"}>
            One by one
          </a>
          <a href={hashWith({ view: "causes", cause: undefined })} aria-current={byCause ? "true" : undefined}>
            By cause
          </a>
        </nav>
      </Heading>
      {byCause ? <Causes /> : <Rows />}
    </>
  );
}
