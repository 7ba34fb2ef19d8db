import type { AspectName, Aspects } from "../datahub/aspects.ts";

/** Gives an aspect as the branch would leave it, from the aspect as it is and whether its entity exists. */
export type Edit<Value = unknown> = (current: Value | undefined, exists: boolean) => Value | undefined;

/** Something that the branch may change, in a way that its files do not show. */
export interface Unchecked {
  name: string;
  why: string;
  /** The entities that it would change. With none, it may bear on anything. */
  urns: string[];
}

/** What a branch would write to DataHub. */
export class Overlay {
  readonly edits = new Map<string, Map<string, Edit>>();
  readonly unchecked: Unchecked[] = [];

  /** Adds an edit after those that the aspect already has. */
  editAny(urn: string, aspect: string, edit: Edit): void {
    const edits = this.edits.get(urn) ?? new Map<string, Edit>();
    const earlier = edits.get(aspect);
    edits.set(aspect, earlier ? (current, exists) => edit(earlier(current, exists), exists) : edit);
    this.edits.set(urn, edits);
  }

  edit<Name extends AspectName>(urn: string, aspect: Name, edit: Edit<Aspects[Name]>): void {
    this.editAny(urn, aspect, edit as Edit);
  }

  softDelete(urn: string): void {
    this.edit(urn, "status", (_, exists) => (exists ? { removed: true } : undefined));
  }
}
