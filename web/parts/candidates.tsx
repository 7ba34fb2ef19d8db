import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { entityOf, entityTypeOf, isUrn, nameOf, parseUrn } from "../../src/datahub/urn.ts";
import type { RefusedError } from "../api.ts";
import { labelOf, numeral } from "../format.ts";
import { hashWith, route } from "../route.ts";

// The choices for a name that fits several things.

const CANDIDATES_SHOWN = 20;

/** The filters that take only some types of entity. */
const FILTER_OF_TYPE: Record<string, string> = { corpuser: "owner", corpGroup: "owner", domain: "domain" };

/** The parameters of the filters in view that take a name. */
const nameFilters = new Set<string>();

export function useNameFilter(parameter: string | undefined): void {
  useLayoutEffect(() => {
    if (!parameter) return;
    nameFilters.add(parameter);
    return () => void nameFilters.delete(parameter);
  }, [parameter]);
}

/** The parameter whose name a refusal offers candidates for, if it does. The daemon says only what they are. */
export function ambiguousFilter({ message, candidates: [first] }: RefusedError): string | undefined {
  if (!first) return undefined;
  const typed = (parameter: string): string => route.value.params[parameter] ?? "";
  const fitting = [...nameFilters].filter(
    (parameter) =>
      typed(parameter) !== "" &&
      !isUrn(typed(parameter)) &&
      (FILTER_OF_TYPE[entityTypeOf(first)] === parameter || !Object.values(FILTER_OF_TYPE).includes(parameter)),
  );
  return (
    fitting.find((parameter) => FILTER_OF_TYPE[entityTypeOf(first)] === parameter) ??
    fitting.find((parameter) => message.includes(typed(parameter))) ??
    fitting[0]
  );
}

/** An entity's name, with what tells it from its namesakes: its platform and environment, or else its type. */
export function FullName({ urn }: { urn: string }): VNode {
  const [platform = "", , environment] = parseUrn(entityOf(urn))?.parts ?? [];
  const type = entityTypeOf(urn);
  const kind = type === "dataset" || type === "schemaField" ? undefined : labelOf(type.replace(/^corp/, ""));
  const qualifiers = [kind, entityTypeOf(platform) === "dataPlatform" && nameOf(platform), environment];
  return (
    <>
      <bdi>{nameOf(urn)}</bdi> <span class="quiet">{qualifiers.filter(Boolean).join(" · ")}</span>
    </>
  );
}

export function Candidates({ parameter, urns }: { parameter: string; urns: string[] }): VNode {
  const more = urns.length - CANDIDATES_SHOWN;
  return (
    <div class="candidates">
      <p role="status">
        <strong>
          <bdi>{route.value.params[parameter]}</bdi>
        </strong>{" "}
        has {numeral(urns.length)} matches. Which do you mean?
      </p>
      <ul aria-label="Matches">
        {urns.slice(0, CANDIDATES_SHOWN).map((urn) => (
          <li key={urn}>
            <a class="button" href={hashWith({ [parameter]: urn })} title={urn}>
              <FullName urn={urn} />
            </a>
          </li>
        ))}
      </ul>
      {more > 0 && <p class="quiet">Type a fuller name to see the other {numeral(more)}.</p>}
    </div>
  );
}
