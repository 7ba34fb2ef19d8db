import { pick, pickBy } from "es-toolkit";
import type { ComponentChildren, VNode } from "preact";
import { TextFilter } from "../parts/filters.tsx";
import { route } from "../route.ts";

// The filters that the list and the causes share.

export type Filters = Partial<Record<"q" | "asset" | "owner" | "domain", string>>;

export function filtersInAddress(): Filters {
  return pickBy(pick(route.value.params, ["q", "asset", "owner", "domain"]), Boolean);
}

/** Its children are the choice of status. */
export function MemoryFilters({ children }: { children: ComponentChildren }): VNode {
  return (
    <div class="filters">
      {children}
      <div class="text-filters">
        <TextFilter name="q" label="Search memories" words />
        <TextFilter name="asset" label="Filter by asset" />
        <TextFilter name="owner" label="Filter by owner" />
        <TextFilter name="domain" label="Filter by domain" />
      </div>
    </div>
  );
}
