import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { labelsAmong } from "../../src/datahub/labels.ts";
import { hashOf } from "../address.ts";
import { daemon } from "../api.ts";
import { numeral } from "../format.ts";
import { linkTo } from "../links.ts";
import { Icon } from "./badge.tsx";

const InView = createContext({ urns: new Set<string>(), nameOf: labelsAmong([]) });

/** Gives a function that names an entity so that it differs from the others in view. */
export function useLabels(): (urn: string) => string {
  return useContext(InView).nameOf;
}

/** Says which entities its children show, besides those that are in view already. */
export function Labelled({ among, children }: { among: string[]; children: ComponentChildren }): VNode {
  const outer = useContext(InView);
  const added = among.filter((urn) => !outer.urns.has(urn));
  const inView = useMemo(() => {
    if (added.length === 0) return outer;
    const urns = new Set([...outer.urns, ...added]);
    return { urns, nameOf: labelsAmong([...urns]) };
  }, [outer, added.join("\n")]);
  return <InView.Provider value={inView}>{children}</InView.Provider>;
}

/** An entity by its name, linked to DataHub's UI. */
export function Entity({ urn, on, children }: { urn: string; on?: string; children?: ComponentChildren }): VNode {
  const nameOf = useLabels();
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
  const label = `Memories on ${useLabels()(urn)}`;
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

interface ListOptions {
  /** Those beyond this many are shown on request. */
  most?: number;
  /** Each also links to the memories that rest on it. */
  assets?: boolean;
  /** What to call those whose URN has no name in it. */
  titles?: Map<string, string>;
}

function EntityList({ urns, most = 200, assets, titles }: ListOptions & { urns: string[] }): VNode {
  const [all, setAll] = useState(false);
  const hidden = urns.length - most;
  return (
    <ul class="entities">
      {(all ? urns : urns.slice(0, most)).map((urn) => (
        <li key={urn}>
          <Entity urn={urn}>{titles?.has(urn) ? <bdi>{titles.get(urn)}</bdi> : undefined}</Entity>
          {assets && <MemoriesOn urn={urn} />}
        </li>
      ))}
      {hidden > 0 && (
        <li key="more">
          <button type="button" class="more" aria-expanded={all} onClick={() => setAll(!all)}>
            {all ? "Show fewer" : `and ${numeral(hidden)} more`}
          </button>
        </li>
      )}
    </ul>
  );
}

/** A list of entities, or null for none. */
export function entities(urns: string[], options: ListOptions = {}): VNode | null {
  if (urns.length === 0) return null;
  return (
    <Labelled among={urns}>
      <EntityList urns={urns} {...options} />
    </Labelled>
  );
}
