import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { hashOf } from "../address.ts";
import { useAnswer } from "../api.ts";
import { Badge } from "../parts/badge.tsx";
import { entities } from "../parts/entity.tsx";
import { Choices, Paged, paging, TextFilter } from "../parts/filters.tsx";
import { Empty, Heading, Loaded } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { choiceOf, route } from "../route.ts";

type MemoryView = Answer<"list">["memories"][number];

const STATUSES = ["VALID", "SUSPECT", "EXPIRED"] as const;

/** The daemon gives no title for a claim that must not be served. */
export function titleOf({ title, status, document }: MemoryView): string {
  return title ?? (status === "EXPIRED" ? "Withdrawn memory" : `Memory ${document} in DataHub`);
}

function Row({ memory }: { memory: MemoryView }): VNode {
  const { urn, status, title, text, reason, dependsOn, recordedAt } = memory;
  return (
    <li class="row">
      <Badge of={status} />
      <div>
        <a class={title === null ? "title withheld" : "title"} href={hashOf({ section: "memories", id: urn })}>
          <bdi>{titleOf(memory)}</bdi>
        </a>
        <p class="excerpt">{(status === "VALID" && text ? text : reason).slice(0, 600)}</p>
        {entities(dependsOn, { most: 3, assets: true })}
      </div>
      <span class="quiet">
        Recorded <Time at={recordedAt} />
      </span>
    </li>
  );
}

export function MemoryList(): VNode {
  const { q, asset, owner, domain } = route.value.params;
  const status = choiceOf("status", STATUSES);
  const filters = { q, asset: asset || undefined, owner: owner || undefined, domain: domain || undefined, status };
  const query = useAnswer("list", { ...filters, ...paging() });
  const empty = (
    <Empty title="No memories yet">
      An agent records one through MCP or <code>POST /api/memories</code>, naming the tables and columns that make it
      true. From a terminal, use <code>vigil memory record</code>.
    </Empty>
  );
  return (
    <>
      <Heading title="Memories" lead="What agents have concluded, and whether the metadata behind it still holds." />
      <div class="card">
        <div class="filters">
          <Choices name="status" choices={STATUSES} counts={query.data?.counts} />
          <TextFilter name="q" label="Search memories" />
          <TextFilter name="asset" label="Filter by asset" urn="or name" />
          <TextFilter name="owner" label="Filter by owner" urn="or name" />
          <TextFilter name="domain" label="Filter by domain" urn="or name" />
        </div>
        <Loaded query={query}>
          {({ total, memories }) => (
            <Paged label="Memories" total={total} filtered={Object.values(filters).some(Boolean)} empty={empty}>
              {memories.map((memory) => (
                <Row key={memory.urn} memory={memory} />
              ))}
            </Paged>
          )}
        </Loaded>
      </div>
    </>
  );
}
