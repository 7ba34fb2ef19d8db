// package.json pins this package, because later versions download GPU libraries as they install, and the newest report
// usage to their maker. This version ships no types, but exports only what its dependency declares.
declare module "onnxruntime-node" {
  export * from "onnxruntime-common";
}
