/** Why GMS turned a request down. Each API has its own status and body for the same kind. */
export type RefusalKind = "argument" | "validation" | "precondition" | "forbidden" | "internal";

export class Refusal extends Error {
  override name = "Refusal";
  readonly kind: RefusalKind;

  constructor(kind: RefusalKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

interface RefusedItem {
  urn: string;
  aspectName: string;
  changeType: string;
  value: unknown;
  auditStamp?: object;
  systemMetadata?: object;
}

/** A value as Java prints maps and lists. */
function printed(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(printed).join(", ")}]`;
  if (typeof value !== "object" || value === null) return String(value);
  const present = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${present.map(([name, field]) => `${name}=${printed(field)}`).join(", ")}}`;
}

/** A validator's refusal, laid out as GMS does it: the whole aspect comes first, and the cause last. */
export function itemRefusal(kind: "validation" | "precondition", refused: RefusedItem, cause: string): Refusal {
  const { urn, aspectName, changeType, value: recordTemplate, auditStamp, systemMetadata } = refused;
  const item = printed({ changeType, auditStamp, systemMetadata, recordTemplate, aspectName: `'${aspectName}'`, urn });
  const verdict = printed({ changeType, entityUrn: urn, aspectName, subType: kind.toUpperCase(), msg: cause });
  const exception = `AspectValidationException(item=ChangeItemImpl${item}, ${verdict.slice(1, -1)})`;
  const message = `ValidationExceptionCollection{EntityAspect:(${urn},${aspectName}) Exceptions: [${exception}]}`;
  return new Refusal(kind, message);
}
