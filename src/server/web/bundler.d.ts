// What scripts/bundle-page.ts provides.

declare const ROUTES: Record<
  import("../endpoints.ts").Operation,
  Pick<import("../endpoints.ts").Endpoint, "method" | "path">
>;

declare module "*.css";
