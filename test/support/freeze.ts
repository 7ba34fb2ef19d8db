import { vi } from "vitest";

/** Holds back the answer to the next call of a method, until something else has happened. */
export function freezeAfter(target, method, meanwhile) {
  const original = target[method].bind(target);
  vi.spyOn(target, method).mockImplementationOnce(async (...args) => {
    const answer = await original(...args);
    await meanwhile();
    return answer;
  });
}
