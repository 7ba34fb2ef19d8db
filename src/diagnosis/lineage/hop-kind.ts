import type { DiagnosisSettings, TableSettings } from "../../config/diagnosis.ts";
import { entityTypeOf, parseDatasetUrn } from "../../datahub/urn.ts";
import { matchesPattern } from "../../warehouse/columns.ts";

/**
 * Platforms whose datasets only describe data that is stored elsewhere. Such a dataset is the real table's twin. Feast's
 * connector puts a source that it does not recognise on `unknown`.
 */
const TWINS = new Set(
  `dbt sqlmesh mlflow vertexai sagemaker feast unknown
  looker tableau powerbi superset preset mode metabase sigma`.split(/\s+/),
);

/** Streams, files and SaaS sources. Any other platform is taken for a database, which ought to be probed. */
const OUTSIDE = new Set(
  `kafka kafka-connect confluent pulsar kinesis pubsub eventhub eventhubs rabbitmq sqs flink
  file s3 gcs abs adlsgen1 adlsgen2 hdfs ftp sftp excel csv google_sheets google-sheets gsheets
  salesforce hubspot stripe zendesk shopify netsuite workday marketo segment jira servicenow airtable notion slack
  google_analytics google-analytics github openapi http request external`.split(/\s+/),
);

export type HopKind = "table" | "boundary" | "pass-through";

function matchesDataset(pattern: string, urn: string): boolean {
  const name = parseDatasetUrn(urn)?.name ?? urn;
  return pattern === urn || matchesPattern(pattern, name) || matchesPattern(`*.${pattern}`, name);
}

export function kindOf(urn: string, settings: DiagnosisSettings, served: (urn: string) => boolean): HopKind {
  if (entityTypeOf(urn) !== "dataset") return "pass-through";
  const platform = parseDatasetUrn(urn)?.platform.toLowerCase() ?? "";
  if (settings.boundaries.some((pattern) => pattern.toLowerCase() === platform || matchesDataset(pattern, urn)))
    return "boundary";
  if (served(urn)) return "table";
  if (TWINS.has(platform)) return "pass-through";
  return OUTSIDE.has(platform) ? "boundary" : "table";
}

/** Merges the entries of `diagnosis.tables` that match a table. A later entry wins. */
export function settingsOf(urn: string, { tables }: DiagnosisSettings): TableSettings {
  return Object.assign({}, ...tables.filter(({ match }) => matchesDataset(match, urn)));
}
