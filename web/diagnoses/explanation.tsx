import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { Card } from "../parts/frame.tsx";

/** A language model's account of a diagnosis. It is shown as text, with no links or markup, because catalog text shaped it. */
export function Explanation({ of }: { of: Answer<"explainDiagnosis">["explanation"] }): VNode | null {
  if (!of) return null;
  const { model, text, reason } = of;
  return (
    <Card
      title="Model-written explanation"
      aside={text && `By ${model}. It is not part of the verdict, and may be wrong.`}
    >
      {text ? (
        <p dir="auto">{text}</p>
      ) : (
        <p class="quiet">{reason ? `There is none: ${reason}.` : `Waiting for ${model}…`}</p>
      )}
    </Card>
  );
}
