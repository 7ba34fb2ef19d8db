// What scripts/bundle-page.mjs provides.

declare const ROUTES: Record<
  import("../endpoints.ts").Operation,
  Pick<import("../endpoints.ts").Endpoint, "method" | "path">
>;

declare module "*.css";
