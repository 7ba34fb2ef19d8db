import type { ComponentChildren, VNode } from "preact";
import { hashOf } from "../address.ts";
import { useLabels } from "../parts/entity.tsx";

/** A link to a guard's own page. Without children, it shows the table's name. */
export function GuardLink({ table, children }: { table: string; children?: ComponentChildren }): VNode {
  const nameOf = useLabels();
  return <a href={hashOf({ section: "guards", id: table })}>{children ?? <bdi>{nameOf(table)}</bdi>}</a>;
}
