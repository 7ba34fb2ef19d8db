import { memoize } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { InputError } from "../../base/errors.ts";
import type { DbtNode, DbtProject } from "../api.ts";
import type { Manifest } from "./manifest.ts";

/** A digest of all that a node's compiled SQL is made from, whatever the target. Undefined if that cannot be told. */
function signaturesOf({ nodes }: Manifest): (id: string) => string | undefined {
  const addressOf = (node: DbtNode): unknown => [node.id, node.ephemeral, node.literal.map((part) => node[part])];
  const signatureOf = memoize((id: string): string | undefined => {
    const read = nodes.get(id);
    if (!read || read.node.disabled) return undefined;
    const { node, checksum, macros, readsVariables } = read;
    const inputs = node.dependsOn.flatMap((input) => nodes.get(input)?.node ?? []);
    const inlined = inputs.filter(({ ephemeral }) => ephemeral).map((input) => signatureOf(input.id));
    // A manifest does not hold the values of variables, so only compiled SQL shows that one has changed.
    if (inlined.includes(undefined) || (readsVariables && node.compiled === undefined)) return undefined;
    const compiled = [node, ...inputs].reduce(
      (sql, { relation, id: name }) => (relation ? sql.replaceAll(relation, name) : sql),
      readsVariables ? (node.compiled ?? "") : "",
    );
    return digest([node.template ?? checksum, macros, compiled, [node, ...inputs].map(addressOf), inlined]);
  });
  return signatureOf;
}

/** The branch's nodes, without the code and descriptions that its base has too: those are not the branch's doing. */
export function againstBase(branch: Manifest, base: Manifest): Pick<DbtProject, "nodes" | "baseOnly"> {
  if (base.name !== branch.name)
    throw new InputError(`--base is a manifest of the project "${base.name}", not of "${branch.name}"`);
  const [is, was] = [signaturesOf(branch), signaturesOf(base)];
  const nodes = [...branch.nodes.values()].map(({ node }): DbtNode => {
    const old = new Map(base.nodes.get(node.id)?.node.descriptions);
    const descriptions = node.descriptions.filter(([name, text]) => old.get(name) !== text);
    const [now, then] = [is(node.id), was(node.id)];
    if (now === undefined || then === undefined) return { ...node, descriptions };
    if (now !== then) return { ...node, descriptions, base: "differs" };
    // An ephemeral model's template also helps to compare the models that select from it.
    return {
      ...node,
      descriptions,
      base: "same",
      compiled: undefined,
      template: node.ephemeral ? node.template : undefined,
    };
  });
  const isBuilt = ({ nodes }: Manifest, id: string): boolean => nodes.get(id)?.node.disabled === false;
  const isOffForTarget = (id: string): boolean => {
    const [now, then] = [branch.nodes.get(id), base.nodes.get(id)];
    return Boolean(now?.node.configuredByTarget && then?.node.configuredByTarget && now.checksum === then.checksum);
  };
  return {
    nodes,
    baseOnly: [...base.nodes.keys()].filter((id) => isBuilt(base, id) && !isBuilt(branch, id) && !isOffForTarget(id)),
  };
}
