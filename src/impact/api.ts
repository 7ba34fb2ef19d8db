import { z } from "zod";
import { urn } from "../memory/fields.ts";

export const MAX_REQUEST_BYTES = 100 * 1024 * 1024;
export const MAX_NODES = 50_000;
export const MAX_PROPOSALS = 500_000;
/** Most items in each list of a report. */
export const MAX_LISTED = 1000;

const name = z.string().max(1000);

const dbtNode = z.strictObject({
  id: name.describe("dbt's unique id"),
  type: z.enum(["model", "snapshot", "seed", "source"]),
  disabled: z.boolean(),
  ephemeral: z.boolean(),
  configuredByTarget: z
    .boolean()
    .describe("The target decides whether it is enabled, its materialization or its alias"),
  database: name.nullable(),
  schema: name,
  name: name.describe("The last part of the name that DataHub gives it"),
  identifier: name.describe("The name of its table"),
  relation: name.nullable().describe("Its table, as compiled SQL names it"),
  literal: z
    .array(z.enum(["database", "schema", "identifier"]))
    .describe("The parts of that name that are the same for every target"),
  dependsOn: z.array(name),
  base: z.enum(["same", "differs"]).optional().describe("How its code compares with the base's. The same is left out"),
  template: z.string().optional().describe("Its SQL as written"),
  compiled: z.string().optional(),
  templating: z
    .enum(["references", "macros", "environment"])
    .describe(
      "What its compiled SQL depends on: other nodes' names, macros and variables too, or where it is compiled",
    ),
  header: z.array(name).optional().describe("A seed's columns"),
  descriptions: z.array(z.tuple([name, z.string()])).describe("Documented columns, each with its description"),
  unique: z.array(z.array(name)).describe("The sets of columns that are tested for uniqueness"),
});

const dbtProject = z.strictObject({
  name: name.describe("The root project"),
  adapter: name,
  nodes: z.array(dbtNode).max(MAX_NODES),
  baseOnly: z.array(name).optional().describe("The nodes that the branch's base builds and the branch does not"),
  env: name.optional(),
  platformInstance: name.optional(),
});

export const proposalSchema = z.strictObject({
  urn,
  aspectName: name,
  changeType: z.enum(["UPSERT", "PATCH", "CREATE", "CREATE_ENTITY"]),
  value: z.unknown().describe("The aspect, or the patch"),
});

const causes = z.array(z.string());

export const IMPACT = {
  input: z
    .strictObject({
      dbt: dbtProject.optional().describe("A manifest, as `vigil impact` reduces it"),
      proposals: z.array(proposalSchema).max(MAX_PROPOSALS).optional().describe("What an ingestion would write"),
    })
    .refine(({ dbt, proposals }) => !dbt !== !proposals, "give either dbt or proposals"),
  output: z.object({
    counts: z
      .object({
        expired: z.number(),
        suspect: z.number(),
        models: z.number(),
        changes: z.number(),
        unchecked: z.number(),
      })
      .describe("Each list holds only its first 1,000 items"),
    memories: z.array(
      z.object({
        urn: z.string(),
        title: z.string(),
        from: z.enum(["VALID", "SUSPECT"]),
        to: z.enum(["SUSPECT", "EXPIRED"]),
        causes: causes.describe("Only those that the branch adds"),
        escalateTo: z.array(z.string()),
      }),
    ),
    models: z.array(
      z.object({
        urn: z.string(),
        through: z.array(
          z.object({
            urn: z.string().describe("A table that the model reads, or a feature or job between them"),
            columns: z.array(z.string()).nullable().describe("Null if any column may be affected"),
            changed: z.array(z.string()).describe("Where the change begins"),
          }),
        ),
      }),
    ),
    changes: z.array(z.object({ urn: z.string(), causes })).describe("The entities whose meaning changes"),
    unchecked: z
      .array(z.object({ name: z.string(), why: z.string() }))
      .describe("What may bear on a memory or a model, and could not be judged"),
  }),
};

export type DbtNode = z.infer<typeof dbtNode>;
export type DbtProject = z.infer<typeof dbtProject>;
export type Proposal = z.infer<typeof proposalSchema>;
export type Branch = z.infer<typeof IMPACT.input>;
export type Report = z.infer<typeof IMPACT.output>;
