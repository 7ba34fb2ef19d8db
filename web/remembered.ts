import { effect, type Signal, signal } from "@preact/signals";

/** A signal whose value this browser keeps. Where storage is forbidden it lasts until the page is closed. */
export function remembered(name: string, initial: string): Signal<string> {
  const value = signal(initial);
  try {
    value.value = localStorage.getItem(`vigil.${name}`) ?? initial;
    effect(() => localStorage.setItem(`vigil.${name}`, value.value));
  } catch {}
  return value;
}
