import { fingerprintOf } from "../../sql/equivalence.ts";
import { isRefusal, type Parser } from "../../sql/parse.ts";
import type { SqlDialect } from "../../sql/query.ts";
import type { Respelled, Versions } from "../../sql/respell/respell.ts";
import { fullRefreshOf } from "../../sql/rewrite.ts";
import type { Placed } from "./placement.ts";
import { nameAmong, namesIn, retarget } from "./retarget.ts";

export interface SqlTools {
  parser: Parser;
  respell(versions: Versions): Respelled | undefined;
  dialect: SqlDialect;
}

/** How a node's code on the branch compares with DataHub's. */
export interface CodeComparison {
  /** If it differs: the compiled SQL, with production's tables and in the connector's spelling. */
  sql?: string;
  /** It differs, in a way that is not known. */
  edited?: boolean;
  /** Why the comparison is not the whole story. */
  why?: string;
}

const BASE = "Give the main branch's manifest with --base";
const WHY = {
  python: `DataHub holds no code for it. ${BASE} to show that it is unchanged`,
  editedUncompiled: "It changes, and the manifest has no compiled SQL for it. Run dbt compile, without --select",
  uncompiled:
    "It uses macros or variables, and the manifest has no compiled SQL for it. Run dbt compile, without --select",
  notStored: `It uses macros or variables, and DataHub holds no compiled SQL for it. ${BASE}`,
  environment: `Its SQL depends on the target, the environment or a query, and differs from production's. ${BASE}`,
  partly: "Its SQL depends on the target, the environment or a query, so some differences may not be the branch's",
  spelling: `A macro's SQL differs from DataHub's, perhaps only in how the connector spells it. ${BASE}`,
  unreadable: `Its SQL is too long to compare, or cannot be read. ${BASE}`,
};

const isSameText = (one: string, other = ""): boolean =>
  one.replaceAll("\r", "").trim() === other.replaceAll("\r", "").trim();

/** Whether two queries are the same but for an incremental filter, which a target without the table does not compile. */
function isSameInFull(texts: string[], placed: Placed, { parser, dialect }: SqlTools): boolean {
  const [one, other] = texts.map((text) => {
    const parsed = parser.parse(text, dialect);
    const isSelf = ({ parts }: { parts: string[] }): boolean => nameAmong([parts.join(".")], placed) !== undefined;
    const query = isRefusal(parsed) ? parsed : fullRefreshOf(parsed, { isSelf });
    return isRefusal(query) ? undefined : fingerprintOf(query, () => undefined);
  });
  return one !== undefined && one === other;
}

/** `inputs` are the nodes that its SQL names, with those behind ephemeral models, which have been compared already. */
export function compareCode(placed: Placed, inputs: Placed[], tools: SqlTools): CodeComparison {
  const { template, compiled, templating, base } = placed.node;
  const { viewLogic: storedTemplate, formattedViewLogic: stored } = placed.entity?.aspects.viewProperties ?? {};
  if (base === "same") return {};
  if (template === undefined) return templating === "references" ? {} : { why: WHY.python };

  const storedNames = namesIn(stored ?? "");
  const isAsStored = (input: Placed): boolean => {
    if (!input.node.ephemeral) return stored === undefined || nameAmong(storedNames, input) !== undefined;
    return !input.edited && (stored?.toLowerCase().includes(`cte__${input.node.name.toLowerCase()}`) ?? true);
  };
  const isEdited = !isSameText(template, storedTemplate) || inputs.some(({ node, edited }) => node.ephemeral && edited);
  const isPlain = [placed, ...inputs].every(
    (one) => one.node.templating === "references" || (one !== placed && !one.node.ephemeral),
  );
  const readsTheSame = inputs.every(isAsStored);
  if (!isEdited && isPlain && readsTheSame) return {};
  if (compiled === undefined)
    return isEdited || !readsTheSame ? { edited: true, why: WHY.editedUncompiled } : { why: WHY.uncompiled };

  const sql = retarget(compiled, [placed, ...inputs], storedNames);
  if (stored === undefined) return isEdited ? { sql } : { why: WHY.notStored };
  // The SQL of ephemeral models is compiled into those that select from them.
  const inlined = [placed, ...inputs.filter(({ node }) => node.ephemeral)];
  const versions = {
    compiled: sql,
    stored,
    templates: inlined.map(({ node }) => node.template ?? ""),
    storedTemplates: inlined.map(({ entity }) => entity?.aspects.viewProperties?.viewLogic ?? ""),
  };
  const respelled = tools.respell(versions);
  if (!respelled) return isEdited ? { sql } : { why: WHY.unreadable };

  const doubt = respelled.unsure ? { why: WHY.spelling } : {};
  if (respelled.sql === stored || isSameInFull([respelled.sql, stored], placed, tools)) {
    return isSameText(template, storedTemplate) ? doubt : { sql: stored, ...doubt };
  }
  if (!inlined.some(({ node }) => node.templating === "environment")) return { sql: respelled.sql, ...doubt };
  return isEdited || base === "differs" ? { sql: respelled.sql, why: WHY.partly } : { why: WHY.environment };
}
