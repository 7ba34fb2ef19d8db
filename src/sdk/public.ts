// Everything that the package exports.

import { identity } from "es-toolkit";
import type * as jobs from "../jobs/handler.ts";
import type { Context } from "./context.ts";

export { UnavailableError } from "../base/errors.ts";
export type { Config } from "../config/schema.ts";
export type { Entity } from "../datahub/aspects.ts";
export type { Intent } from "../datahub/intent.ts";
export type { Alert, Change, MetricEvent, MetricPoint } from "../events/event.ts";
export type { Context };

export type RunContext = jobs.WithSignal<Context>;
export type Handler = jobs.Handler<Context>;

export const defineHandler: jobs.DefineHandler<Context> = identity;
