import { uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError, messageOf, NotFoundError } from "../base/errors.ts";
import { readText } from "../config/files.ts";
import { loadConfig } from "../config/load.ts";
import { DataHub } from "../datahub/client.ts";
import type { MetricPoint } from "../events/event.ts";
import { validate } from "../events/input.ts";
import { parseMetricPoint } from "../events/metrics.ts";
import { DIAGNOSIS_OPERATIONS, type Input, type Output } from "../incidents/api.ts";
import { chooseMetric, replay } from "../incidents/replay.ts";
import { ModelNames } from "../metrics/model-names.ts";
import { openWarehouses } from "../warehouse/warehouses.ts";
import { connect } from "./options.ts";
import type { ReplayFlags } from "./replay.ts";

type Series = Output<"metricPoints">;

const DAEMON_TIMEOUT_MS = 5000;
const MAX_POINTS_BYTES = 100 * 2 ** 20;

/** The same JSON as `POST /api/metrics` takes, as a list or one point on each line. */
function readPoints(file: string): MetricPoint[] {
  const text = readText(file, MAX_POINTS_BYTES);
  const within = <Result>(place: string, read: () => Result): Result => {
    try {
      return read();
    } catch (error) {
      const cause =
        error instanceof SyntaxError ? "not JSON: give a list of points, or one on each line" : messageOf(error);
      throw new InputError(`${place}: ${cause}`);
    }
  };
  if (text.trimStart().startsWith("[")) {
    const list = within(file, () => JSON.parse(text) as unknown[]);
    return list.map((point, n) => within(`${file}, point ${n + 1}`, () => parseMetricPoint(point)));
  }
  return text
    .split(/\r\n?|\n/)
    .flatMap((line, n) =>
      line.trim() ? within(`${file}, line ${n + 1}`, () => parseMetricPoint(JSON.parse(line))) : [],
    );
}

async function seriesIn(file: string, { model, metric: named }: Input<"replay">, names: ModelNames): Promise<Series> {
  const all = readPoints(file);
  const spellings = new Set<string>();
  for (const sent of uniq(all.map(({ modelUrn }) => modelUrn))) {
    // The file may also hold the points of models that DataHub no longer has.
    const urn = await names.urnOf(sent).catch((error: unknown) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
    if (urn === model) spellings.add(sent);
  }
  const own = all.filter(({ modelUrn }) => spellings.has(modelUrn));
  const metrics = uniq(own.map((point) => point.metric)).sort();
  const metric = named ?? chooseMetric(await names.settingsFor(model), model, metrics);
  const points = own
    .filter((point) => point.metric === metric)
    .map(({ timestamp, value, asOf = null }) => ({ timestamp: new Date(timestamp).toISOString(), value, asOf }));
  if (points.length === 0) throw new InputError(`${file} has no ${named ?? "metric"} points for ${model}`);
  return { metric, points };
}

/** Asks the daemon for the metric. Without `--url`, the replay goes on without the metric if the daemon does not answer. */
async function daemonSeries(flags: ReplayFlags, { model, metric, to }: Input<"replay">): Promise<Series> {
  const asked = (await connect(flags))("metricPoints", { model, metric, to });
  if (flags.url) return asked;
  return pTimeout(asked, { milliseconds: DAEMON_TIMEOUT_MS }).catch((error: unknown) => {
    console.error(`vigil: replaying without the model's metric, because ${messageOf(error)}`);
    return { metric: metric ?? null, points: [] };
  });
}

export async function runReplay(model: string, flags: ReplayFlags): Promise<Output<"replay">> {
  const given = validate(DIAGNOSIS_OPERATIONS.replay.input, {
    model,
    from: flags.from,
    to: flags.to,
    metric: flags.metric,
  });
  if (flags.url && !flags.config && !flags.metrics) return (await connect(flags))("replay", given);
  const config = loadConfig(flags.config);
  const datahub = new DataHub(config);
  const modelNames = new ModelNames(datahub, config.metrics);
  const sources = { datahub, warehouses: openWarehouses(config), config, modelNames };
  try {
    const input = { ...given, model: await modelNames.urnOf(given.model) };
    const series = await (flags.metrics ? seriesIn(flags.metrics, input, modelNames) : daemonSeries(flags, input));
    return await replay(sources, input, series);
  } finally {
    await Promise.all([sources.datahub.close(), sources.warehouses.close()]);
  }
}
