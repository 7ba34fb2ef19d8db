import { signal } from "@preact/signals";
import { type UseMutationResult, useMutation } from "@tanstack/preact-query";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { queries, UnreachableError } from "../api.ts";
import { sentence } from "../format.ts";
import { Notice } from "./frame.tsx";

const ANNOUNCED_MS = 6000;
const announcement = signal<{ text: string } | undefined>(undefined);

/** Says that an action worked, since the row that it was on may be gone. */
export function Announcements(): VNode {
  const current = announcement.value;
  useEffect(() => {
    const timer = setTimeout(() => {
      announcement.value = undefined;
    }, ANNOUNCED_MS);
    return () => clearTimeout(timer);
  }, [current]);
  return (
    <div class="announcements" role="status">
      {current && <p>{current.text}</p>}
    </div>
  );
}

interface ActionProps {
  label: string;
  /** What it acts on, which tells apart the buttons of a list. */
  subject?: string;
  primary?: boolean;
  /** Resolves with what to announce. */
  run(): Promise<string>;
}

function useAction(run: ActionProps["run"], done?: () => void): UseMutationResult<string, Error, void> {
  return useMutation({
    mutationFn: run,
    onSuccess: (text) => {
      announcement.value = { text };
      done?.();
    },
    onSettled: () => void queries.invalidateQueries(),
  });
}

function Refusal({ error }: { error: Error }): VNode {
  return (
    <Notice tone="bad" alert>
      {error instanceof UnreachableError
        ? "Vigil did not answer, so this may not have been done."
        : sentence(error.message)}
    </Notice>
  );
}

function Trigger(props: Omit<ActionProps, "run"> & { busy?: boolean; press(): void }): VNode {
  const { label, subject, primary, busy, press } = props;
  // A disabled button would lose focus.
  return (
    <button
      type="button"
      class={primary ? "primary" : undefined}
      aria-disabled={busy}
      onClick={busy ? undefined : press}
    >
      {label}
      {subject && <span class="visually-hidden"> {subject}</span>}
    </button>
  );
}

/** A button for something that does no harm. */
export function Action(props: ActionProps): VNode {
  const { mutate, isPending, error } = useAction(props.run);
  return (
    <>
      <Trigger {...props} busy={isPending} press={() => mutate()} />
      {error && <Refusal error={error} />}
    </>
  );
}

type DialogProps = ActionProps & { question: string; children: ComponentChildren; opened?(): void };

function Dialog({ label, question, run, children, closed }: DialogProps & { closed(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();
  const { mutate, isPending, error } = useAction(run, close);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={closed}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!isPending) mutate();
        }}
      >
        <h2 id={id}>{question}</h2>
        {children}
        {error && <Refusal error={error} />}
        <div class="actions">
          <button type="button" onClick={close}>
            {isPending || error ? "Close" : "Cancel"}
          </button>
          <button type="submit" class="primary" aria-disabled={isPending}>
            {isPending ? "Working…" : label}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** A button that first says what will happen, and asks. */
export function ActionWithDialog(props: DialogProps): VNode {
  const [asking, setAsking] = useState(false);
  const ask = (): void => {
    props.opened?.();
    setAsking(true);
  };
  return (
    <>
      <Trigger {...props} press={ask} />
      {asking && <Dialog {...props} closed={() => setAsking(false)} />}
    </>
  );
}
