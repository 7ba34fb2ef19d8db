import type { ComponentChildren, VNode } from "preact";
import { nameOf } from "../../src/datahub/urn.ts";
import { hashOf } from "../address.ts";
import { daemon } from "../api.ts";
import { numeral } from "../format.ts";
import { linkTo } from "../links.ts";
import { Icon } from "./badge.tsx";

/** An entity by its name, linked to DataHub's UI. */
export function Entity({ urn, on, children }: { urn: string; on?: string; children?: ComponentChildren }): VNode {
  const href = daemon.value && linkTo(daemon.value.frontendUrl, urn, on);
  const name = children ?? <bdi>{nameOf(urn)}</bdi>;
  if (!href) return <span title={urn}>{name}</span>;
  return (
    <a class="entity" href={href} title={urn} target="_blank" rel="noreferrer">
      {name}
      <span class="visually-hidden"> in DataHub</span>
      <Icon path="M3.5 8.5l5-5m-4 0h4v4" />
    </a>
  );
}

function MemoriesOn({ urn }: { urn: string }): VNode {
  const label = `Memories on ${nameOf(urn)}`;
  return (
    <a
      class="filter-link"
      href={hashOf({ section: "memories", params: { asset: urn } })}
      aria-label={label}
      title={label}
    >
      <Icon path="M1.5 3h9M3.5 6h5M5 9h2" />
    </a>
  );
}

/** A list of entities, or null for none. With `assets`, each also links to the memories that rest on it. */
export function entities(urns: string[], { most = 200, assets = false } = {}): VNode | null {
  if (urns.length === 0) return null;
  return (
    <ul class="entities">
      {urns.slice(0, most).map((urn) => (
        <li key={urn}>
          <Entity urn={urn} />
          {assets && <MemoriesOn urn={urn} />}
        </li>
      ))}
      {urns.length > most && <li class="quiet">and {numeral(urns.length - most)} more</li>}
    </ul>
  );
}
