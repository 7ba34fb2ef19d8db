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
