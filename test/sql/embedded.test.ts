import fc from "fast-check";
import { expect, test } from "vitest";
import { queriesIn } from "../../src/sql/embedded.ts";
import { usedColumns } from "../../src/sql/used-columns.ts";
import "../support/seed.ts";

const TABLES = { orders: ["id", "user_id", "total", "status", "placed_at"], users: ["id", "name", "country"] };
const resolve = ({ parts }) => TABLES[parts.at(-1)] && { id: parts.at(-1), columns: TABLES[parts.at(-1)] };

async function used(text: string): Promise<string> {
  const usages = (await queriesIn(text)).flatMap(({ query }) => usedColumns(query, resolve));
  const listed = ({ table, columns, readsAll, unlisted }) =>
    `${table}(${[...columns, ...(readsAll ? ["*"] : []), ...unlisted.map((name) => `${name}?`)].join(" ")})`;
  return usages.map(listed).join(" ");
}

// biome-ignore format: a table
test.each([
  ["SELECT sum(total) FROM orders WHERE status = 'paid'", "orders(status total)"],
  ["Use:\n```sql\nselect total\n\nfrom shop.orders -- it's fine. Really\nwhere status = 'a; b. c'\n```\nDone.", "orders(status total)"],
  ["Run `select name from users` or `select total from orders`.", "users(name) orders(total)"],
  ["Revenue is SELECT sum(total) FROM orders WHERE status = 'paid', which doesn't count refunds. Ask first.", "orders(status total)"],
  ["Revenue (select sum(total) from orders) is net.", "orders(total)"],
  ["select total from orders\n\nIt's in cents, as the finance team says", "orders(total)"],
  ["Count with select count(*) from orders; then halve it.", "orders()"],
  ["with paid as (select * from orders where status = 'paid') select total from paid", "orders(status total)"],
  ["select u.name from orders o left join users u on u.id = o.user_id order by o.placed_at", "orders(placed_at user_id) users(id name)"],
  ["select max(id) as total from orders order by total", "orders(id)"],
  ["select * from orders where STATUS = 'paid'", "orders(status *)"],
  ["select `total` from `my-project.shop.orders` where _PARTITIONTIME > current_date", "orders(total)"],
  ["select total from orders where placed_at > :start and id = $1", "orders(id placed_at total)"],
  ["select date_trunc(month, placed_at), totl from orders", "orders(placed_at totl?)"],
  ["Select the rows from orders that you need.", ""],
  ["We select carefully, and learn from it.", ""],
  ["select 1", ""],
  ["select total from {{ ref('orders') }}", ""],
])("%j uses %s", async (text, expected) => {
  expect(await used(text)).toBe(expected);
});

test("no mixture of SQL and prose throws", async () => {
  const piece = fc.constantFrom(
    ..."select with x as ( ) from orders users join on total , . ; ' \" ` ``` * -- /* \n é where =".split(" "),
  );
  const texts = fc.array(piece, { maxLength: 30 }).map((pieces) => `select ${pieces.join(" ")} from orders`);
  await fc.assert(
    fc.asyncProperty(texts, async (text) => typeof (await used(text)) === "string"),
    { numRuns: 100 },
  );
  expect(await used("select (total from ".repeat(1500))).toBe("");
});
