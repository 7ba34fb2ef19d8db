import { isSetOperation, type Node } from "../syntax-tree.ts";

// The library does not rank every operator as the warehouses do: it reads `a UNION b INTERSECT c` from left to right,
// for example. So the same tree, with and without brackets, means the same only for the pairs below.

type Rank = "arithmetic" | "comparison" | "logic" | "set" | "other";

const RANKS: [RegExp, Rank][] = [
  [/^(?:add|sub|mul|div|mod)$/, "arithmetic"],
  [/^(?:eq|neq|lt|lte|gt|gte|between|in|is_null|like|i_like)$/, "comparison"],
  [/^(?:and|or|not)$/, "logic"],
  [/^(?:neg|bitwise_not|is_\w+|at_time_zone|collation|power|int_div|xor|interval|any|all)$/, "other"],
  [/^(?:regexp_\w+|similar_to|json_extract\w*|j_s_o_n\w*)$/, "other"],
];
const TIGHTER_THAN_COMPARISON = /^(?:concat|json_extract\w*|power|int_div)$/;
const TIGHTER_THAN_ARITHMETIC = /^(?:neg|interval|at_time_zone)$/;

function rankOf(node: Node): Rank | undefined {
  if (isSetOperation(node)) return "set";
  return RANKS.find(([pattern]) => pattern.test(node.type))?.[1] ?? (node.fields.left ? "other" : undefined);
}

/** Whether the tree alone shows how an operand groups, so that brackets round it can be ignored. */
export function groupingIsCertain(parent: Node, operand: Node): boolean {
  const [outer, inner] = [rankOf(parent), rankOf(operand)];
  if (!outer || !inner) return true;
  const isTight = inner === "arithmetic" || TIGHTER_THAN_ARITHMETIC.test(operand.type);
  switch (outer) {
    case "logic":
      return operand.type !== "xor";
    case "comparison":
      return isTight || inner === "set" || TIGHTER_THAN_COMPARISON.test(operand.type);
    case "arithmetic":
      return isTight;
    default:
      return operand.type === parent.type && (outer === "set" || parent.type === "concat");
  }
}
