export default `
-- Rows in an earlier format stay searchable until the update-search-index handler has rewritten them.
alter table memory_search add format smallint not null default 1;
create index on memory_search (format);

-- The empty word counts all memories.
insert into word_counts select '', count(*) from memory_search;

-- A row with no model is waiting for its vector. One with a model and no vector is a text that the model refused.
create table memory_vectors (
  urn text collate "C" primary key references memory_search on delete cascade,
  recorded_at timestamptz not null,
  model text collate "C",
  id bigint unique,
  signature bytea,
  vector bytea,
  word_signatures bytea
);
create index on memory_vectors (recorded_at desc) where model is null;
create index on memory_vectors (model);
`;
