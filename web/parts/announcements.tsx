import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";

// Says how an action ended, since its button may be gone by then.

const ANNOUNCED_MS = 6000;

interface Failure {
  /** The action's label, and what it acted on. */
  what: string;
  why: string;
  /** The address at which it was asked for. */
  hash: string;
}

const success = signal<{ text: string } | undefined>(undefined);
const failures = signal<Failure[]>([]);

export function announceSuccess(text: string): void {
  success.value = { text };
}

/** It stays until it is dismissed, because the reader has moved on and may not be looking. */
export function announceFailure(failure: Failure): void {
  failures.value = [...failures.value, failure];
}

export function Announcements(): VNode {
  const current = success.value;
  useEffect(() => {
    const timer = setTimeout(() => {
      success.value = undefined;
    }, ANNOUNCED_MS);
    return () => clearTimeout(timer);
  }, [current]);
  const dismiss = (failure: Failure): void => {
    failures.value = failures.value.filter((each) => each !== failure);
  };
  return (
    <div class="announcements">
      {failures.value.map((failure) => (
        <div key={failure} class="notice bad">
          <p role="alert">
            <strong>{failure.what} failed.</strong> {failure.why}
          </p>
          <div class="actions">
            <a class="button" href={failure.hash} onClick={() => dismiss(failure)}>
              Look again
            </a>
            <button type="button" onClick={() => dismiss(failure)}>
              Dismiss
            </button>
          </div>
        </div>
      ))}
      <div role="status">{current && <p class="success">{current.text}</p>}</div>
    </div>
  );
}
