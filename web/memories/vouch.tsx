import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { ActionWithDialog } from "../parts/action.tsx";
import { remembered } from "../remembered.ts";

const userName = remembered("user", "");

function signatory(): string | undefined {
  const name = userName.value.trim();
  if (name === "") return undefined;
  return name.startsWith("urn:") ? name : `urn:li:corpuser:${name}`;
}

interface VouchProps<Shown> {
  label: string;
  subject?: string;
  primary?: boolean;
  /** The page keeps updating behind the dialog, so the decision is about what this was when the dialog opened. */
  shown: Shown;
  question(shown: Shown): string;
  run(shown: Shown, by: string | undefined): Promise<string>;
  children: ComponentChildren;
}

/** A button that confirms or restores, after asking who is doing so. */
export function Vouch<Shown>({ shown, question, run, children, ...button }: VouchProps<Shown>): VNode {
  const [seen, setSeen] = useState(shown);
  const type = (name: string): void => {
    userName.value = name;
  };
  return (
    <ActionWithDialog
      {...button}
      question={question(seen)}
      run={() => run(seen, signatory())}
      opened={() => setSeen(shown)}
    >
      {children}
      <label>
        Your DataHub user name, for the record (optional)
        <input value={userName.value} spellcheck={false} onInput={({ currentTarget }) => type(currentTarget.value)} />
      </label>
    </ActionWithDialog>
  );
}
