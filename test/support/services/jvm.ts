/** For a query engine that runs for minutes, and generates classes for every query. */
export const QUERY_ENGINE_JVM = [
  "-Xms1g",
  "-Xmx2g",
  "-XX:+UseSerialGC",
  "-XX:-UsePerfData",
  "-XX:TieredStopAtLevel=1",
  "-XX:ReservedCodeCacheSize=512m",
  "-XX:MetaspaceSize=1g",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:-BytecodeVerificationRemote",
];
