// Postgres cannot look inside JSON that holds NUL or half a surrogate pair, as the text of an adopted document may.
export default String.raw`
alter table memories add escalate_to text[] not null default '{}', add superseded boolean not null default false;

update memories set (escalate_to, superseded) = (
  select array(select jsonb_array_elements_text(readable -> 'escalateTo')), readable @> '{"findings": [{"kind": "superseded"}]}'
  from cast(regexp_replace(body::text, '\\u(0000|d[89a-f][0-9a-f]{2})', '\\u0020', 'gi') as jsonb) readable
);
create index on memories (urn) where superseded;

-- A digest of the title and text, kept only for a memory to which a query in its text added dependencies.
alter table memories add wording text;
create index on memories (wording) where wording is not null;
`;
