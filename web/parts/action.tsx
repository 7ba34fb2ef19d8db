import { useMutation } from "@tanstack/preact-query";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { queries, UnreachableError } from "../api.ts";
import { sentence } from "../format.ts";
import { announceFailure, announceSuccess } from "./announcements.tsx";
import { Notice } from "./frame.tsx";

interface ActionProps {
  label: string;
  /** What it acts on, which tells apart the buttons of a list. */
  subject?: string;
  primary?: boolean;
  /** Resolves with what to announce. */
  run(): Promise<string>;
}

function explanationOf(error: Error): string {
  return error instanceof UnreachableError
    ? "Vigil did not answer, so this may not have been done."
    : sentence(error.message);
}

interface Attempt {
  start(): void;
  isPending: boolean;
  error: Error | null;
  /** Shows a failure where it can be seen from any view. */
  announce(error: Error): void;
}

/** A failure is announced unless `isInView`, which says that the component will show it. */
function useAction({ label, subject, run }: ActionProps, isInView: () => boolean, done?: () => void): Attempt {
  const hash = useRef("");
  const announce = (failure: Error): void =>
    announceFailure({ what: subject ? `${label} ${subject}` : label, why: explanationOf(failure), hash: hash.current });
  const { mutate, isPending, error } = useMutation({
    mutationFn: run,
    onSuccess: (text) => {
      announceSuccess(text);
      done?.();
    },
    onError: (failure) => isInView() || announce(failure),
    onSettled: () => void queries.invalidateQueries(),
  });
  const start = (): void => {
    hash.current = location.hash || "#/";
    mutate();
  };
  return { start, isPending, error, announce };
}

function Refusal({ error }: { error: Error }): VNode {
  return (
    <Notice tone="bad" alert>
      {explanationOf(error)}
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
  const isMounted = useRef(true);
  useLayoutEffect(
    () => () => {
      isMounted.current = false;
    },
    [],
  );
  const { start, isPending, error } = useAction(props, () => isMounted.current);
  return (
    <>
      <Trigger {...props} busy={isPending} press={start} />
      {error && <Refusal error={error} />}
    </>
  );
}

type DialogProps = ActionProps & { question: string; children: ComponentChildren; opened?(): void };

function Dialog(props: DialogProps & { closed(): void }): VNode {
  const { label, question, children, closed } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();
  const isOpen = (): boolean => dialog.current?.open === true;
  const attempt = useAction(props, isOpen, close);
  const { start, isPending, error } = attempt;
  const latest = useRef(attempt);
  latest.current = attempt;
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => {
      // What caused a refusal may also take the dialog away, before the refusal has been read.
      const { error: unread, announce } = latest.current;
      if (unread && element?.open) announce(unread);
    };
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={closed}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!isPending) start();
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
