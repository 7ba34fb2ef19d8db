// What scripts/bundle-page.mjs provides.

declare const ROUTES: Record<
  import("../src/api/endpoints.ts").Operation,
  Pick<import("../src/api/endpoints.ts").Endpoint, "method" | "path">
>;

declare module "*.css";
