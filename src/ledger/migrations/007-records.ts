export default `
create table records (
  urn text collate "C" primary key,
  key text collate "C" not null,
  revisions bigint[] not null,
  written boolean not null default false,
  lost_at timestamptz
) with (fillfactor = 80);
create index on records (key);
create index on records (key) where lost_at is not null;

-- Records from before this migration are at revision 0. An entry's record is its first intent. It is found as text,
-- because json operators refuse some strings that a catalog can hold.
insert into records (urn, key, revisions, written)
select urn, key, '{0}', published
from outbox, substring(intents::text from '^.."urn":"(urn:li:platformResource:vigil-(?:memory|guard|case|metrics)-[^"]+)"') urn
where urn is not null on conflict do nothing;

create table installation_tokens (id bigint generated always as identity primary key, token text not null unique);
create table takeovers (id bigint generated always as identity primary key, at timestamptz not null default now(), caught_up boolean not null default false);

-- Changes to what earlier versions wrote to DataHub. The sweep makes each once, and deletes its row.
create table pending_upgrades (name text primary key);
insert into pending_upgrades values ('detach-audits'), ('delete-resolved-notes');
`;
