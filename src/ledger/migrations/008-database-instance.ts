export default `
-- Names this running copy of the database. No backup can carry the name along: a restore of files, a failover and a
-- restart change the server's start time, a restore from a dump writes the row anew, and a clone has another oid.
create function database_instance() returns text language sql stable as $$
  select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), pg_database.oid, migrations.xmin)
  from vigil.migrations, pg_database where version = 1 and datname = current_database()
$$;

-- One row: the instance in which the ledger was last known to have everything that DataHub has.
create table caught_up_instance (instance text not null);
insert into caught_up_instance values (database_instance());
`;
