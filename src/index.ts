export { UnavailableError } from "./base/errors.ts";
export type { Config } from "./config/schema.ts";
export type { Context } from "./daemon/context.ts";
export type { Entity } from "./datahub/aspects.ts";
export type { Intent } from "./datahub/intent.ts";
export type { Alert, Change, MetricEvent, MetricPoint } from "./events/event.ts";
export { defineHandler, type Handler, type RunContext } from "./jobs/handler.ts";
