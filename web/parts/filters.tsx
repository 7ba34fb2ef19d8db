import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isUrn } from "../../src/datahub/urn.ts";
import { hashOf } from "../address.ts";
import { numeral } from "../format.ts";
import { choiceOf, hashWith, replaceParams, route } from "../route.ts";
import { type State, wordFor } from "./badge.tsx";
import { FullName, useNameFilter } from "./candidates.tsx";
import { Empty } from "./frame.tsx";

// Filters and paging, which keep their state in the page's address.

const PAGE_SIZE = 25;
const TYPING_PAUSE_MS = 250;

interface ChoicesProps<Choice extends State> {
  name: string;
  choices: readonly Choice[];
  counts?: Record<Choice, number>;
}

export function Choices<Choice extends State>({ name, choices, counts }: ChoicesProps<Choice>): VNode {
  const chosen = choiceOf(name, choices);
  const all = counts && choices.reduce((sum, choice) => sum + counts[choice], 0);
  return (
    <nav class="choices" aria-label={`Filter by ${name}`}>
      {[undefined, ...choices].map((choice) => (
        <a key={choice} href={hashWith({ [name]: choice })} aria-current={choice === chosen ? "true" : undefined}>
          {choice ? wordFor(choice) : "All"}{" "}
          {counts && <span class="count">{numeral(choice ? counts[choice] : (all ?? 0))}</span>}
        </a>
      ))}
    </nav>
  );
}

interface TextFilterProps {
  name: string;
  label: string;
  /** It takes any words. Otherwise it takes an entity's name or URN, and an incomplete URN is not applied. */
  words?: boolean;
}

/** A text box for one parameter. */
export function TextFilter({ name, label, words }: TextFilterProps): VNode {
  const applied = route.value.params[name] ?? "";
  const [typed, setTyped] = useState(applied);
  const hint = useId();
  const wanted = typed.trim();
  const invalid = !words && wanted.startsWith("urn:") && !isUrn(wanted);
  // This runs before the browser paints. Any later, it could overwrite what was typed after the address changed.
  useLayoutEffect(() => setTyped((now) => (now.trim() === applied ? now : applied)), [applied]);
  const apply = (): void => {
    // The box also loses focus when Back takes it away, and by then the address is another view's.
    const isCurrent = applied === (route.peek().params[name] ?? "");
    if (isCurrent && !invalid && wanted !== applied) replaceParams({ [name]: wanted });
  };
  // The timer is cleared as the box leaves the page. Any later, it could add its parameter to the next view's address.
  useLayoutEffect(() => {
    const timer = setTimeout(apply, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [name, wanted, applied, invalid]);
  useNameFilter(words ? undefined : name);
  return (
    <div class="text-filter">
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed}
        maxLength={2000}
        spellcheck={false}
        dir="auto"
        aria-invalid={invalid}
        aria-describedby={invalid ? hint : undefined}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onBlur={apply}
      />
      {invalid && <small id={hint}>Paste a whole URN, or type a name</small>}
      {!words && wanted === applied && isUrn(applied) && (
        <small class="named">
          <FullName urn={applied} />
        </small>
      )}
    </div>
  );
}

function pageNumber(): number {
  const { page = "" } = route.value.params;
  return /^[1-9]\d{0,6}$/.test(page) ? Number(page) : 1;
}

/** The part of a list that the address asks for. */
export function paging(): { limit: number; offset: number } {
  return { limit: PAGE_SIZE, offset: (pageNumber() - 1) * PAGE_SIZE };
}

function Pager({ total }: { total: number }): VNode {
  const [page, { offset }] = [pageNumber(), paging()];
  const pager = useRef<HTMLElement>(null);
  const drawnFor = useRef(page);
  useLayoutEffect(() => {
    if (drawnFor.current !== page) pager.current?.closest(".card")?.scrollIntoView();
    drawnFor.current = page;
  }, [page]);
  // A step that leads nowhere is still the same element, so that it keeps focus.
  const step = (label: string, to: number): VNode => {
    const isPastEnd = to < 1 || (to - 1) * PAGE_SIZE >= total;
    const target = isPastEnd ? page : to;
    return (
      <a
        class="button"
        href={hashWith({ page: target === 1 ? undefined : String(target) })}
        aria-disabled={isPastEnd}
        onClick={(event) => isPastEnd && event.preventDefault()}
      >
        {label}
      </a>
    );
  };
  return (
    <nav ref={pager} class="pager" aria-label="Pages">
      <span class="quiet">
        {numeral(offset + 1)}–{numeral(Math.min(offset + PAGE_SIZE, total))} of {numeral(total)}
      </span>
      {step("Previous", page - 1)}
      {step("Next", page + 1)}
    </nav>
  );
}

interface PagedProps {
  label: string;
  total: number;
  /** Whether a filter may be why the list is empty. */
  filtered?: boolean;
  /** What to say when there is nothing at all. */
  empty: VNode;
  children: ComponentChildren;
}

/** One page of rows. */
export function Paged({ label, total, filtered, empty, children }: PagedProps): VNode {
  const { section, params } = route.value;
  if (total === 0 && !filtered) return empty;
  if (total === 0) {
    return (
      <Empty title={`No ${label.toLowerCase()} match`}>
        <a href={hashOf({ section, params: { view: params.view } })}>Clear the filters</a>
      </Empty>
    );
  }
  if (paging().offset >= total) {
    return (
      <Empty title="The list ends before this page">
        <a href={hashWith({})}>Go to the first page</a>
      </Empty>
    );
  }
  return (
    <>
      <ul class="rows" aria-label={label}>
        {children}
      </ul>
      {total > PAGE_SIZE && <Pager total={total} />}
    </>
  );
}
