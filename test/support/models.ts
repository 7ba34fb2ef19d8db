import { entry } from "./catalog.ts";

// Models as DataHub's MLflow connector writes them.

const urnOf = (type, name, platform = "mlflow", env = "PROD") =>
  `urn:li:${type}:(urn:li:dataPlatform:${platform},${name},${env})`;
export const groupUrn = (name, ...where) => urnOf("mlModelGroup", name, ...where);
export const modelUrn = (name, ...where) => urnOf("mlModel", name, ...where);
export const deploymentUrn = (name, platform = "sagemaker") => urnOf("mlModelDeployment", name, platform);

/** A registered model, and one of its versions. Any other option is a field of the version's properties. */
export function version(name, number, { aliases = [], stage = "none", ...properties } = {}) {
  const urn = modelUrn(`${name}_${number}`);
  return [
    entry(groupUrn(name), "mlModelGroupProperties", {}),
    entry(urn, "mlModelProperties", { groups: [groupUrn(name)], created: { time: number * 1000 }, ...properties }),
    entry(urn, "versionProperties", {
      versionSet: `urn:li:versionSet:(${name},mlModel)`,
      version: { versionTag: String(number) },
      sortId: String(number).padStart(10, "0"),
      aliases: aliases.map((versionTag) => ({ versionTag })),
    }),
    entry(urn, "globalTags", { tags: [{ tag: `urn:li:tag:mlflow_${stage}` }] }),
  ];
}
