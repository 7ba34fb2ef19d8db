export * from "./sdk/public.ts";
