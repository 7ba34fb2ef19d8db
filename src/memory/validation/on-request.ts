import { NotFoundError } from "../../base/errors.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import { resolveAsset } from "../assets.ts";
import { type Memory, memoryStatus } from "../model.ts";
import { type Revisions, revisionsOf } from "../store/memories.ts";
import { allDependencies, watchersOf } from "../store/watches.ts";
import { summaryOf } from "../views.ts";
import { Validation } from "./validation.ts";

// The validation that a person or an agent asks for.

const PAGE = 500;
const CHANGES_LISTED = 1000;

async function* selection(services: Services, { urns, asset }: Input<"validate">): AsyncGenerator<Revisions> {
  const { ledger } = services;
  const target = asset ? await resolveAsset(services, asset) : undefined;
  if (target?.problem) throw target.problem;
  if (urns) {
    const named = await revisionsOf(ledger, urns);
    const unknown = urns.find((urn) => !named.has(urn));
    if (unknown) throw new NotFoundError(`${unknown} is not one of Vigil's memories`);
    yield named;
  }
  if (target) yield await watchersOf(ledger, target.entities, true);
  if (urns || asset) return;
  for await (const page of allDependencies(ledger, PAGE)) {
    yield await watchersOf(ledger, page, true);
  }
}

export async function validate(services: Services, input: Input<"validate">): Promise<Output<"validate">> {
  const checked = new Set<string>();
  const changes: Output<"validate">["changes"] = [];
  const onVerdict = (before: Memory, after: Memory): void => {
    const [from, { urn, status, reason }] = [memoryStatus(before), summaryOf(after)];
    checked.add(urn);
    if (from !== status) changes.push({ urn, from, to: status, reason });
  };
  for await (const read of selection(services, input)) {
    const unseen = new Map([...read].filter(([urn]) => !checked.has(urn)));
    await new Validation(services, "retrace").run(unseen, { dryRun: !input.apply, onVerdict });
  }
  const listed = changes.slice(0, CHANGES_LISTED);
  if (input.apply) await services.outbox.publishNow(listed.map(({ urn }) => urn));
  return { applied: input.apply, checked: checked.size, changed: changes.length, changes: listed };
}
