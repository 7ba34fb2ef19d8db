import type { VNode } from "preact";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

/** Each tone has a shape of its own, so that nothing is told by colour alone. */
const SHAPES: Record<Tone, string> = {
  good: "M2.5 6.5 5 9l4.5-6",
  warn: "M6 1.8 10.8 10H1.2z",
  bad: "M2.8 2.8l6.4 6.4m0-6.4L2.8 9.2",
  info: "M6 1.5 10.5 6 6 10.5 1.5 6z",
  plain: "M6 2a4 4 0 1 0 0 8 4 4 0 0 0 0-8",
};

const STATES = {
  VALID: ["good", "Valid"],
  SUSPECT: ["warn", "Suspect"],
  EXPIRED: ["bad", "Expired"],
  UNPUBLISHED: ["plain", "Unpublished"],
  deleted: ["plain", "Deleted"],
  pipeline_failure: ["bad", "Pipeline failure"],
  real_world_anomaly: ["info", "Real-world anomaly"],
  inconclusive: ["warn", "Inconclusive"],
  open: ["plain", "Open"],
  resolved: ["good", "Resolved"],
  dismissed: ["plain", "Dismissed"],
  culprit: ["bad", "Culprit"],
  symptom: ["warn", "Symptom"],
  sound: ["good", "Sound"],
  unprobed: ["info", "Not probed"],
  boundary: ["plain", "Outside"],
  "pass-through": ["plain", "Passed through"],
  failing: ["bad", "Failing"],
  error: ["warn", "Cannot probe"],
  pending: ["plain", "Pending"],
  passing: ["good", "Passing"],
  live: ["good", "Live"],
  ready: ["good", "Ready"],
  "not-ready": ["warn", "Not ready"],
  degraded: ["warn", "Degraded"],
  answering: ["good", "Answering"],
  untried: ["plain", "Not tried yet"],
  offline: ["bad", "Offline"],
  "signed-out": ["warn", "Signed out"],
} as const satisfies Record<string, [Tone, string]>;

export type State = keyof typeof STATES;

export function wordFor(state: State): string {
  return STATES[state][1];
}

export function Icon({ path }: { path: string }): VNode {
  return (
    <svg class="icon" viewBox="0 0 12 12" aria-hidden="true">
      <path d={path} />
    </svg>
  );
}

export function Badge({ of }: { of: State }): VNode {
  const [tone, word] = STATES[of];
  return (
    <span class={`badge ${tone}`}>
      <Icon path={SHAPES[tone]} />
      {word}
    </span>
  );
}
