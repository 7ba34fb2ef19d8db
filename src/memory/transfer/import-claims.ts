import { InputError } from "../../base/errors.ts";
import type { Wording } from "../../datahub/intent.ts";
import { NameResolver } from "../../datahub/name-resolver.ts";
import type { Services } from "../../services.ts";
import type { Imported, Input } from "../api.ts";
import { amended } from "../checks/prove.ts";
import { claimOf, newMemory } from "../model.ts";
import { requireDependencies } from "../recording/dependencies.ts";
import { resolveDependencies } from "../recording/resolve.ts";
import { selected } from "../store/filters.ts";
import { loadClaim } from "../store/memories.ts";
import { CatalogReader } from "../validation/catalog-reader.ts";
import { atLine, type ImportFile } from "./import-lines.ts";

// Checks the lines of an import that hold only what `record` takes.

type Claim = Input<"record">;

/** Throws what recording would, so that it is found before any line is saved. */
async function checked(
  services: Services,
  input: Claim,
  resolver: NameResolver,
  catalog: CatalogReader,
): Promise<Claim> {
  const dependsOn = await resolveDependencies(resolver, input.dependsOn);
  await requireDependencies(catalog, dependsOn, { isNew: true });
  const claim = { title: input.title, text: input.text, dependsOn };
  if ((input.check || input.expiresAt) && (await loadClaim(services.ledger, claim)).length === 0) {
    const draft = newMemory({ ...claim, urn: "", origin: "recorded", withdraw: true, recordedBy: "" }, Date.now());
    await amended(services, draft, input, catalog.view, { metered: false });
  }
  return { ...input, dependsOn };
}

/** A memory with this title and text, whatever it rests on. The index of words narrows the search. */
async function urnWithWording({ ledger }: Services, wanted: Wording): Promise<string | undefined> {
  const keyOf = ({ title, text }: Wording): string => claimOf({ title, text, dependsOn: [] });
  for await (const page of selected(ledger, { words: `${wanted.title}\n${wanted.text}` })) {
    const same = page.find(({ memory }) => keyOf(memory) === keyOf(wanted));
    if (same) return same.memory.urn;
  }
  return undefined;
}

/** The claims to record, with URNs as their dependencies, and the lines to leave out. */
export async function resolveClaims(
  services: Services,
  lines: ImportFile["claims"],
): Promise<{ claims: Claim[]; skipped: Imported["skipped"] }> {
  const [resolver, catalog] = [new NameResolver(services.datahub), new CatalogReader(services.datahub)];
  const claims: Claim[] = [];
  const skipped: Imported["skipped"] = [];
  for (const { line, input } of lines) {
    try {
      claims.push(await checked(services, input, resolver, catalog));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // A line that an earlier import took may name a column that has since been dropped. It must not block the others.
      const urn = await urnWithWording(services, input);
      if (!urn) throw atLine(line, error);
      skipped.push({ line, urn, reason: `its title and text are here already, and ${error.message}` });
    }
  }
  return { claims, skipped };
}
