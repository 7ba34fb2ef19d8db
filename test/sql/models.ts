// Ordinary dbt SQL over orders (id, customer_id, amount, status, day, placed_at) and customers (id, name, region).

const PORTABLE = [
  `with rfm as (select customer_id, max(day) as last_day, count(*) as frequency, sum(amount) as monetary
     from orders where status <> 'void' group by 1) -- one row a customer
   select *, ntile(4) over (order by monetary desc, customer_id) as m from rfm;`,
  `select id, sum(amount) over w as s, lag(amount, 2) over (partition by customer_id order by id) as l from orders
   window w as (partition by customer_id order by id rows between 6 preceding and current row)`,
  `select * from (select o.*, row_number() over (partition by customer_id order by day desc nulls last, id) as rn
   from orders o) ranked where rn = 1`,
  `select customer_id, sum(case when status = 'paid' then amount else 0 end) as paid,
   count(*) filter (where status = 'void') as void, count(distinct day) as days from orders group by customer_id having count(*) > 1`,
  `select c.id, exists (select 1 from orders o where o.customer_id = c.id and o.amount > 50) as label from customers c`,
  `select id, amount / 7 as q, amount % 7 as r, - -amount as n, 1.0 * amount / 7 as f, .5 + 1e2 as e, 2 - (3 - 1) as b from orders`,
  `select 'it''s' as a, 'back\\slash' as b, 'ends\\' as c, '--no' as d, '/* no */' as e, 'é😀;' as f, name || '"' as "odd ""name" from customers`,
  `with recursive n(i) as (select 1 union all select i + 1 from n where i < 5) select i from n`,
  `select id from orders union select id from customers except select 3 order by 1 limit 5`,
  `select c.region, coalesce(sum(o.amount), 0) as total from customers as c left join orders o on o.customer_id = c.id group by 1`,
  `select id, amount from orders join customers using (id) where amount not between 5 and 20 and name not like 'x%'`,
  `select id from orders order by amount desc nulls first, id limit 4 offset 1`,
  `with orders_2 as (select * from orders), c as (select * from customers) select orders_2.id, c.name from orders_2 full join c on c.id = orders_2.id`,
  `select orders.id, nullif(orders.amount, 0) as a, cast(amount as real) as r from orders where customer_id in (select id from customers where region is not null)`,
];

const POSTGRES_STYLE = [
  `select id, (placed_at at time zone 'America/New_York')::date::text as d, extract(dow from day)::int as w,
   date_part('epoch', placed_at) as e, date_trunc('week', day)::date::text as t from orders`,
  `select distinct on (customer_id) customer_id, id from orders order by customer_id, day desc, id`,
  `select id, avg(amount) over (order by day range between interval '7 days' preceding and interval '1 day' preceding) as a from orders`,
  `select s.d::date as d, count(o.id) as n from generate_series(date '2024-01-01', date '2024-01-09', interval '1 day') as s(d)
   left join orders o on o.day = s.d::date group by 1`,
  `select percentile_cont(0.5) within group (order by amount) as p, mode() within group (order by status) as m,
   string_agg(status, ',' order by id) as s, bool_or(amount > 5) as b, stddev_samp(amount) as d from orders`,
  `select c.id, l.amount from customers c left join lateral
   (select amount from orders o where o.customer_id = c.id order by day desc, id limit 1) l on true`,
  `select id from orders where day > date '2024-02-01' - 30 and placed_at < timestamp '2024-01-20 10:00:00' + interval '1' day`,
  `select E'a\\'b\\\\' as a, $$it's$$ as b, $x$ $$ $x$ as c, 2 ^ 3 as p, -2 ^ 2 as q, log(100) as l, mod(7 + 1, 3) * 2 as m /* a /* nested */ comment */`,
  `select status, customer_id, sum(amount) as s, grouping(status) as g from orders group by rollup (status, customer_id)`,
  `select id, day as valid_from, lead(day) over (partition by customer_id order by day, id) as valid_to,
   md5(concat_ws('|', id::text, status)) as scd_id, status is distinct from 'paid' as changed from orders`,
  `(select id from orders order by id limit 2) union all (select id from customers order by id desc limit 1)`,
  `select id from orders union select 100 intersect select id from customers`,
  `select o.id, n from orders o cross join unnest(array[1, 2]) as x(n) where status ilike 'P%' and id = any(array[1, 2, 3])`,
  `select substring(name from 2 for 1) as s, trim(both 'a' from name) as t, position('n' in name) as p, split_part(name, 'n', 1) as q,
   round(id::numeric(10, 2) / 3, 1) as r, greatest(id, 2) as g, v.label from customers join (values (1, 'one')) as v (id, label) using (id)`,
];

export const MODELS = {
  postgres: [
    ...PORTABLE,
    ...POSTGRES_STYLE,
    `select to_char(day, 'IYYY-IW') as w, status ~* '^P' as m, id # 3 as x, '{"a":{"b":1}}'::jsonb #>> '{a,b}' as j,
     '{"a":1}'::jsonb ? 'a' as h, make_interval(days => id)::text as i, 7 * interval '1 day' as v from orders`,
    `select public.orders.id, public.orders.* from public.orders fetch first 100 rows only`,
    `select e.key, e.value from jsonb_each_text('{"a":1}') e, lateral unnest(array[1]) with ordinality u(n, i)`,
    `select id from only orders tablesample bernoulli (100) repeatable (1)`,
  ],
  duckdb: [
    ...PORTABLE,
    ...POSTGRES_STYLE,
    `select * exclude (status) replace (amount // 7 as amount) from orders qualify row_number() over (partition by customer_id order by id) = 1`,
    `select status, arg_max(id, id) as i, median(amount) as m, list_transform(list(id order by id), x -> x + 1) as l from orders group by all`,
    `from orders select id, date_diff('day', day, date '2024-03-01') as age, strftime(day, '%Y') as y, {'a': id}.a as s`,
    `select a.id, b.id as previous from orders a asof left join orders b on a.customer_id = b.customer_id and a.id > b.id`,
    `select * from (select customer_id, status, amount from orders) pivot (sum(amount) for status in ('paid', 'void'))`,
    `select main.orders.id from main.orders anti join customers on customers.id = orders.id`,
  ],
  sqlite: [
    ...PORTABLE,
    `select id, date(day, '-7 days') as d, strftime('%w', day) as w, julianday(day) - julianday('2024-01-01') as j, max(id, 3) as m,
     iif(amount > 5, 1, 0) as i, cast(day as date) as c, [status], \`amount\` from orders`,
    `select main.orders.id, j.value from main.orders, json_each('[1,2]') j`,
  ],
};
