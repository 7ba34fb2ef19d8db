import { range } from "es-toolkit";
import pMap from "p-map";
import { beforeEach } from "vitest";
import { useStack } from "../support/stack.ts";
import { useBrowser } from "./browser.ts";

export const at = (urn) => `#/memories/${encodeURIComponent(urn)}`;
export const rows = (page, name = "Memories") => page.getByRole("list", { name }).locator("> li:visible");
export const titles = (page) => rows(page).locator(".title").allTextContents();
export const box = (page, name) => page.getByRole("searchbox", { name });
export const counts = (page) =>
  page.getByRole("navigation", { name: "Filter by status" }).getByRole("link").allTextContents();

/** A daemon and a browser. Each test starts with no memories, so that it can run alone or be run again. */
export function useMemories(options) {
  const stack = useStack(options);
  const open = useBrowser(() => stack.daemon);
  beforeEach(async () => {
    const { memories } = await stack.call("list", { limit: 1000 });
    await pMap(memories, ({ urn }) => stack.call("forget", { urn }), { concurrency: 4 });
  });
  const record = async (title, text, ...dependsOn) => (await stack.call("record", { title, text, dependsOn })).urn;
  /** Records "Walrus 0" first, and so lists it last. */
  const recordWalruses = async (count, dependency = stack.table()) => {
    for (const n of range(count)) await record(`Walrus ${n}`, `Orders of kind ${n} count once they ship.`, dependency);
  };
  return { stack, open, record, recordWalruses };
}
