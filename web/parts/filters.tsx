import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useState } from "preact/hooks";
import { isUrn } from "../../src/datahub/urn.ts";
import { numeral } from "../format.ts";
import { choiceOf, hashWith, replaceParams, restoreScroll, route } from "../route.ts";
import { type State, wordFor } from "./badge.tsx";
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
  /** It takes a URN, or also a name. An incomplete URN is not applied. */
  urn?: true | "or name";
}

/** A text box for one parameter. */
export function TextFilter({ name, label, urn }: TextFilterProps): VNode {
  const applied = route.value.params[name] ?? "";
  const [typed, setTyped] = useState(applied);
  const hint = useId();
  const wanted = typed.trim();
  const invalid = (urn === true || (urn === "or name" && wanted.startsWith("urn:"))) && wanted !== "" && !isUrn(wanted);
  // This runs before the browser paints. Any later, it could overwrite what was typed after the address changed.
  useLayoutEffect(() => setTyped((now) => (now.trim() === applied ? now : applied)), [applied]);
  useEffect(() => {
    if (invalid || wanted === (route.peek().params[name] ?? "")) return;
    const timer = setTimeout(() => replaceParams({ [name]: wanted }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [name, wanted, invalid]);
  return (
    <div class="text-filter">
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed}
        maxLength={2000}
        spellcheck={false}
        aria-invalid={invalid}
        aria-describedby={invalid ? hint : undefined}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
      {invalid && <small id={hint}>Paste a whole URN, starting with urn:li:</small>}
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
  const step = (label: string, to: number): VNode =>
    to < 1 || (to - 1) * PAGE_SIZE >= total ? (
      <button type="button" disabled>
        {label}
      </button>
    ) : (
      <a
        class="button"
        href={hashWith({ page: to === 1 ? undefined : String(to) })}
        onClick={({ currentTarget }) => currentTarget.closest(".card")?.scrollIntoView()}
      >
        {label}
      </a>
    );
  return (
    <nav class="pager" aria-label="Pages">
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
  useLayoutEffect(restoreScroll, []);
  if (total === 0 && !filtered) return empty;
  if (total === 0) {
    return (
      <Empty title={`No ${label.toLowerCase()} match`}>
        <a href={`#/${route.value.section}`}>Clear the filters</a>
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
