import { median, scaledMad } from "../base/statistics.ts";
import type { MetricSettings } from "../config/metrics.ts";

/** Values beyond these are a regression. */
export interface Limits {
  above: number | null;
  below: number | null;
  source: "rule" | "baseline";
}

export type Direction = "up" | "down" | "both" | "none";

/** How one metric of one model is judged: by fixed limits, or against its own history in some direction. */
export interface Policy {
  fixed: Limits | null;
  direction: Direction;
  recoverAfter: number;
}

export const BASELINE_POINTS = 120;
export const MIN_BASELINE_POINTS = 12;
/** A limit lies at least this many robust standard deviations from the median. */
const SPREADS = 6;
/** Few points understate a spread, so it is widened by this number divided by theirs. */
const SMALL_SAMPLE = 8;
/** However steady a metric is, a move smaller than this share of its level is not worth anyone's time. */
const SMALLEST_MOVE = 0.05;

const words = (text: string): Set<string> => new Set(text.split(/\s+/));
const WORSE_UP = words(`mape smape wape wmape mdape mase mae mse rmse rmsle msle nrmse error errors err loss logloss
  brier perplexity entropy crps pinball deviance wer cer fpr fnr ece drift psi latency`);
const WORSE_DOWN = words(`accuracy acc auc auroc auprc aucpr roc precision recall f1 fbeta r2 ndcg map mrr mcc kappa
  gini lift sensitivity specificity tpr bleu rouge iou dice ctr conversion`);

/** The way in which a well-known metric gets worse. Any other may be worse either way. */
export function directionOf(metric: string): Direction {
  const parts = metric
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z0-9]+/);
  const [up, down] = [WORSE_UP, WORSE_DOWN].map((known) => parts.some((part) => known.has(part)));
  // scikit-learn negates errors to make scores of them, and a mean signed error is bad on both sides of zero.
  if (up === down || parts.includes("signed") || parts.includes("bias")) return "both";
  return up !== parts.includes("neg") ? "up" : "down";
}

export function ruleFor(
  { rules }: MetricSettings,
  model: string,
  metric: string,
): MetricSettings["rules"][number] | undefined {
  const named = rules.filter((rule) => rule.metric.toLowerCase() === metric.toLowerCase());
  return named.findLast((rule) => rule.model === model) ?? named.findLast((rule) => rule.model === undefined);
}

export function policyOf(settings: MetricSettings, model: string, metric: string): Policy {
  const rule = ruleFor(settings, model, metric);
  const recoverAfter = settings.recover_after;
  if (!rule) return { fixed: null, direction: settings.baselines ? directionOf(metric) : "none", recoverAfter };
  const { above = null, below = null, direction } = rule;
  return { fixed: direction ? null : { above, below, source: "rule" }, direction: direction ?? "none", recoverAfter };
}

/** Limits from earlier values. Null while there are too few to know what is normal. */
export function baselineLimits(history: number[], direction: Direction): Limits | null {
  if (direction === "none" || history.length < MIN_BASELINE_POINTS) return null;
  const center = median(history);
  const gaps = history.map((value) => Math.abs(value - center)).sort((a, b) => a - b);
  // The MAD is 0 for a metric that is mostly one value, and misses heavy tails. The 90th percentile of the gaps, which
  // is 1.645 standard deviations in a normal distribution, covers both cases.
  const tailSpread = (gaps[Math.floor(0.9 * (gaps.length - 1))] ?? 0) / 1.645;
  const spread = Math.max(scaledMad(gaps), tailSpread) * (1 + SMALL_SAMPLE / history.length);
  const reach = Math.max(SPREADS * spread, SMALLEST_MOVE * Math.abs(center));
  return {
    above: direction === "down" ? null : Math.max(center + reach, ...history),
    below: direction === "up" ? null : Math.min(center - reach, ...history),
    source: "baseline",
  };
}

/** Whether a value is beyond the limits. `margin` tightens each limit by that share of its size. */
export function breaches({ above, below }: Limits, value: number, margin = 0): boolean {
  return (
    (above !== null && value > above - margin * Math.abs(above)) ||
    (below !== null && value < below + margin * Math.abs(below))
  );
}
