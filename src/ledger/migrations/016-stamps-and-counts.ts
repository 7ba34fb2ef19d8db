export default `
-- The entity's aspect stamps when the memory was last judged. With null, the memory is judged at the next opportunity.
alter table watches add stamp text;

-- What a sweep compares with: the stamps at which a memory's document was last found intact, or a table's jobs.
create table swept (urn text collate "C" primary key, stamp text not null);
create table full_sweeps (version text not null, at timestamptz not null);

create index on memories using gin (escalate_to) with (gin_pending_list_limit = 256);

-- Listings filter and count by status without reading the wide rows of memories. Triggers keep the copy and the counts,
-- so both stay right while a replica of an earlier version is still writing.
alter table memory_search add status text not null default 'VALID';
update memory_search set status = memories.status from memories
where memories.urn = memory_search.urn and memories.status <> 'VALID';
drop index memories_recorded_at_urn_idx;
create index on memory_search (recorded_at desc, urn);
create index on memory_search (status, recorded_at desc, urn) where status <> 'VALID';
create index on memory_search (recorded_at desc, urn) where withheld and status <> 'EXPIRED';

create function listed_as(status text, withheld boolean) returns text immutable language sql
as $$ select case when withheld and status <> 'EXPIRED' then 'UNPUBLISHED' else status end $$;

create function take_status() returns trigger language plpgsql as $$ begin
  new.status := (select status from vigil.memories where urn = new.urn);
  return new;
end $$;
create trigger take_status before insert on memory_search for each row execute function take_status();

create function pass_status() returns trigger language plpgsql as $$ begin
  update vigil.memory_search set status = new.status where urn = new.urn;
  return null;
end $$;
create trigger pass_status after update of status on memories for each row
when (old.status <> new.status) execute function pass_status();

-- A count is the sum of its rows. A writer merges those that nobody else holds, so it never waits for one.
create table memory_counts (listed text not null, memories int not null);
insert into memory_counts select listed_as(status, withheld), count(*) from memory_search group by 1;

create function count_memories() returns trigger language plpgsql as $$
declare changes vigil.memory_counts[] := '{}';
begin
  if tg_op <> 'DELETE' then
    changes := array(select (vigil.listed_as(status, withheld), count(*))::vigil.memory_counts from added group by status, withheld);
  end if;
  if tg_op <> 'INSERT' then
    changes := changes || array(select (vigil.listed_as(status, withheld), -count(*))::vigil.memory_counts from removed group by status, withheld);
  end if;
  with merged as (
    delete from vigil.memory_counts where ctid = any (array(select ctid from vigil.memory_counts for update skip locked)) returning *)
  insert into vigil.memory_counts
  select listed, sum(memories) from (table merged union all select * from unnest(changes)) counted group by listed;
  return null;
end $$;
create trigger count_added after insert on memory_search referencing new table as added
for each statement execute function count_memories();
create trigger count_changed after update on memory_search referencing old table as removed new table as added
for each statement execute function count_memories();
create trigger count_removed after delete on memory_search referencing old table as removed
for each statement execute function count_memories();
`;
