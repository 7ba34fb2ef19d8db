export default `
create table memories (
  urn text collate "C" primary key,
  revision int not null default 1,
  status text not null,
  claim text not null,
  recorded_at timestamptz not null,
  checked_at timestamptz not null default now(),
  body json not null
) with (fillfactor = 70);
create index on memories (claim);
create index on memories (recorded_at desc, urn);
create index on memories (status, recorded_at desc, urn);

create table watches (
  entity text collate "C",
  memory text collate "C" references memories on delete cascade,
  direct boolean not null,
  primary key (entity, memory)
);
create index on watches (memory);

create table snapshots (fingerprint text collate "C" primary key, body json not null);

create table memory_search (
  urn text collate "C" primary key references memories on delete cascade,
  words tsvector not null,
  depends_on text[] not null,
  withheld boolean not null,
  recorded_at timestamptz not null
) with (fillfactor = 80);
create index on memory_search using gin (words) with (gin_pending_list_limit = 256);

create index on memory_search using gin (words) with (gin_pending_list_limit = 256) where withheld;

create table word_counts (word text collate "C" primary key, memories int not null) with (fillfactor = 70);

create table memory_history (
  id bigint generated always as identity primary key,
  memory text collate "C" not null references memories on delete cascade,
  at timestamptz not null,
  body json not null
);
create index on memory_history (memory, id);

create table doubts (
  entity text collate "C",
  incident text,
  body json not null,
  primary key (entity, incident)
);
create index on doubts (incident);

create table forgotten (urn text collate "C" primary key);
`;
