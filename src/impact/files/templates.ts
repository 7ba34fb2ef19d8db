import { uniq } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { reach } from "../../diagnosis/lineage/reach.ts";
import type { DbtNode } from "../api.ts";

export interface Macro {
  macro_sql: string;
  depends_on?: { macros?: string[] };
}

const CONFIG = /\{\{[-+]?\s*config\s*\(.*?\)\s*-?\}\}/gs;
const COMMENT = /\{#.*?#\}/gs;
const JINJA = /\{\{.*?\}\}|\{%.*?%\}/gs;
const ARGUMENTS = String.raw`\((?:\s*(?:\w+\s*=\s*)?(?:'[^']*'|"[^"]*"|[\d.]+)\s*,?)+\s*\)`;
const REFERENCE = new RegExp(String.raw`^\{\{[-+]?\s*(?:this|(?:ref|source)\s*${ARGUMENTS})\s*-?\}\}$`);
const STRUCTURE =
  /^\{%[-+]?\s*(?:if\s+(?:not\s+)?is_incremental\(\s*\)|else|endif|snapshot\s+\w+|endsnapshot)\s*-?%\}$/;

/** The type of the target is the same wherever the project is compiled. */
export const READS_TARGET = /\btarget\s*(?:\.(?!type\b)|\[)|\benv_var\s*\(/;
const READS_WAREHOUSE = /\b(?:run_query|statement|get_columns_in_relation|get_relation|this\.(?:schema|database))\b/;

/** The `config` calls of a template. */
export function configIn(template: string): string {
  return template.match(CONFIG)?.join("\n") ?? "";
}

const codeIn = (template: string): string[] => template.replace(COMMENT, "").replace(CONFIG, "").match(JINJA) ?? [];

export interface TemplateFacts {
  templating: DbtNode["templating"];
  readsVariables: boolean;
  /** A digest of the macros that it calls, and of those that they call. */
  macros: string;
}

/** Tells what templates depend on. Each macro is examined once. */
export function templateReader(macros: Record<string, Macro>): (template: string, called: string[]) => TemplateFacts {
  const known = new Map<string, { environment: boolean; variables: boolean; digest: string }>();
  const factsOf = (code: string): { environment: boolean; variables: boolean } => ({
    environment: READS_TARGET.test(code) || READS_WAREHOUSE.test(code),
    variables: /\bvar\s*\(/.test(code),
  });
  const examine = (id: string): NonNullable<ReturnType<typeof known.get>> => {
    const text = macros[id]?.macro_sql ?? "";
    const facts = known.get(id) ?? { ...factsOf(codeIn(text).join("\n")), digest: digest(text) };
    known.set(id, facts);
    return facts;
  };
  return (template, called) => {
    const pieces = codeIn(template);
    const code = pieces.join("\n");
    // After a run, dbt also lists the macros that built the table. `is_incremental` only asks whether the table exists.
    const direct = called.filter(
      (id) => id !== "macro.dbt.is_incremental" && code.includes(id.split(".").at(-1) ?? ""),
    );
    const used = [...reach(direct, (id) => macros[id]?.depends_on?.macros ?? []).keys()].map(examine);
    const all = [factsOf(code), ...used];
    const isPlain = pieces.every((piece) => REFERENCE.test(piece) || STRUCTURE.test(piece));
    return {
      templating: isPlain ? "references" : all.some(({ environment }) => environment) ? "environment" : "macros",
      readsVariables: all.some(({ variables }) => variables),
      macros: digest(uniq(used.map((macro) => macro.digest)).sort()),
    };
  };
}
