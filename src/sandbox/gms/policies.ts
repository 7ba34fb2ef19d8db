import { SYSTEM_ACTOR } from "../../base/metadata/aspect.ts";
import { type Aspect, valuesAt } from "../model/registry.ts";
import { typeOf } from "../model/urn.ts";
import type { Store } from "./store.ts";

/** The user that the sandbox's token belongs to, unless another is named. */
export const TOKEN_ACTOR = "urn:li:corpuser:sandbox";

const ADMINISTRATORS = [SYSTEM_ACTOR, "urn:li:corpuser:datahub", TOKEN_ACTOR];

function meets({ field, condition, values }: Aspect, urn: string): boolean {
  const actual = { URN: urn, RESOURCE_URN: urn, TYPE: typeOf(urn), RESOURCE_TYPE: typeOf(urn) }[String(field)];
  if (actual === undefined) return false;
  const listed = values as string[];
  if (condition === "STARTS_WITH") return listed.some((prefix) => actual.startsWith(prefix));
  return listed.includes(actual) !== (condition === "NOT_EQUALS");
}

function grants(policy: Aspect | undefined, actor: string, privilege: string, urn: string): boolean {
  const has = (path: string, value: unknown): boolean => valuesAt(policy, path).includes(value);
  return (
    has("state", "ACTIVE") &&
    has("privileges", privilege) &&
    (has("actors.users", actor) || has("actors.allUsers", true)) &&
    valuesAt(policy, "resources.filter.criteria").every((criterion) => meets(criterion as Aspect, urn))
  );
}

/** Whether the actor is an administrator, or a stored policy grants the privilege. A platform privilege has no URN. */
export function isGranted(store: Store, actor: string, privilege: string, urn = ""): boolean {
  if (ADMINISTRATORS.includes(actor)) return true;
  const policies = store.urns("dataHubPolicy").map((policy) => store.latest(policy, "dataHubPolicyInfo")?.value);
  return policies.some((policy) => grants(policy, actor, privilege, urn));
}
