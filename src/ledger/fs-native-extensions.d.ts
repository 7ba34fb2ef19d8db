// package.json pins this package, because its version 1.6 crashes Node 20 as it loads.
declare module "fs-native-extensions" {
  export function tryLock(descriptor: number): boolean;
}
