// A throwaway Postgres that holds a project's warehouse as it stood on the morning after a given day.
import pg from "pg";
import { type PostgresServer, startPostgres } from "../../test/support/services/postgres.ts";
import { applyDeploys, buildStatements, DATABASE, type Run, sourcesOf } from "./dbt.ts";
import { fetchRows } from "./download.ts";
import { addDays, type Change, named, type Project, type Source, startOf } from "./project.ts";

export const HISTORY_DAYS = 105;

/** No source replaces a row twice within this many days, so snapshots taken this often record every version. */
const SNAPSHOT_INTERVAL_DAYS = 7;

export interface Column {
  name: string;
  type: string;
}

export interface WarehouseSchema {
  /** The columns of each source and node, by its bare name. */
  columns: Record<string, Column[]>;
  /** Each view's definition as Postgres prints it. */
  views: Record<string, string>;
}

type Schemas = Record<"before" | "after", WarehouseSchema>;

export class Warehouse {
  private constructor(
    readonly project: Project,
    readonly url: string,
    private readonly server: PostgresServer,
    private readonly client: pg.Client,
  ) {}

  static async open(project: Project): Promise<Warehouse> {
    const server = await startPostgres();
    const admin = new pg.Client(server.url);
    await admin.connect();
    await admin.query(`create database ${DATABASE}`).finally(() => admin.end());
    const url = new URL(DATABASE, server.url).href;
    const warehouse = new Warehouse(project, url, server, new pg.Client(url));
    await warehouse.loadArchive().catch(async (error) => {
      await warehouse.close();
      throw error;
    });
    return warehouse;
  }

  /**
   * Builds everything as it was just before the change, then loads the remaining days and runs dbt again with the
   * change in place. Incremental models and stalled tables therefore keep what they held before it. Returns the schema
   * before and after the change.
   */
  async build(day: string, change: Change, from = addDays(day, 1 - HISTORY_DAYS)): Promise<Schemas> {
    const { nodes, sources } = this.project;
    const start = startOf(change, day);
    await this.client.query("drop schema if exists raw, analytics cascade; create schema raw; create schema analytics");
    for (const { name } of sources) await this.client.query(`create table raw.${name} (like archive.${name})`);
    await this.takeEarlierSnapshots(from, addDays(start, -1));
    await this.loadSources(sources, from, addDays(start, -1));
    await this.runDbt({ nodes, runDate: start, fullRefresh: true });
    const before = await this.readSchema();

    await this.loadSources(sources, from, day);
    await this.applyEdits(change, "before-build", start);
    const stalled = change.edits.flatMap((edit) => (edit.kind === "stall" ? [named(nodes, edit.node).name] : []));
    await this.runDbt({ nodes: applyDeploys(nodes, change, start), runDate: addDays(day, 1) }, stalled);
    await this.applyEdits(change, "after-build", start);
    return { before, after: await this.readSchema() };
  }

  /** A checksum of each row that a model reads. */
  async inputChecksums(model: string): Promise<string[]> {
    const { table } = named(this.project.models, model);
    const { rows } = await this.client.query(`select md5(t::text) as checksum from analytics.${table} t`);
    return rows.map((row) => row.checksum);
  }

  async close(): Promise<void> {
    await this.client.end();
    await this.server.stop();
  }

  private async readSchema(): Promise<WarehouseSchema> {
    const { rows } = await this.client.query(`
      select c.relname as name, pg_get_viewdef(c.oid) as definition,
        json_agg(json_build_object('name', a.attname, 'type', format_type(a.atttypid, a.atttypmod)) order by a.attnum) as columns
      from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0
      where c.relkind in ('r', 'v')
        and c.relnamespace in ('raw'::regnamespace, 'analytics'::regnamespace, pg_my_temp_schema())
      group by c.oid, c.relname`);
    return {
      columns: Object.fromEntries(rows.map((row) => [row.name, row.columns])),
      views: Object.fromEntries(rows.filter((row) => row.definition).map((row) => [row.name, row.definition])),
    };
  }

  private async loadArchive(): Promise<void> {
    const { timeZone, wheel, files, sources } = this.project;
    await this.client.connect();
    await this.client.query(`set timezone = '${timeZone}'; set jit = off; set work_mem = '64MB';
      create schema files; create schema archive`);
    for (const [name, file] of Object.entries(files)) {
      await this.client.query(`create table files.${name} (${file.columns})`);
      const insert = `insert into files.${name} select * from json_populate_recordset(null::files.${name}, $1)`;
      await this.client.query(insert, [await fetchRows(wheel, file)]);
      await this.client.query(`analyze files.${name}`);
    }
    for (const { name, rows } of sources) {
      await this.client.query(`create table archive.${name} as ${rows}; analyze archive.${name}`);
    }
  }

  private async loadSources(sources: Source[], from: string, to: string): Promise<void> {
    for (const { name, arrival, replacedBy } of sources) {
      const arrived = `archive.${name} where ${arrival} < '${addDays(to, 1)}'`;
      let rows = arrival ? `select * from ${arrived} and ${arrival} >= '${from}'` : `select * from archive.${name}`;
      if (replacedBy)
        rows = `select distinct on (${replacedBy}) * from ${arrived} order by ${replacedBy}, ${arrival} desc`;
      await this.client.query(`truncate raw.${name}; insert into raw.${name} ${rows}; analyze raw.${name}`);
    }
  }

  private async takeEarlierSnapshots(from: string, to: string): Promise<void> {
    const { nodes, sources } = this.project;
    for (const node of nodes.filter(({ materialized }) => materialized === "snapshot")) {
      const inputs = sourcesOf(node).map((name) => named(sources, name));
      for (let day = from; day < to; day = addDays(day, SNAPSHOT_INTERVAL_DAYS)) {
        await this.loadSources(inputs, from, day);
        await this.client.query(buildStatements(node, { nodes, runDate: addDays(day, 1) }));
      }
    }
  }

  private async runDbt(run: Run, skipped: string[] = []): Promise<void> {
    for (const node of run.nodes.filter(({ name }) => !skipped.includes(name))) {
      await this.client.query(buildStatements(node, run)).catch((cause) => {
        throw new Error(`${node.name} did not build: ${cause.message}`, { cause });
      });
    }
  }

  private async applyEdits({ edits }: Change, kind: "before-build" | "after-build", start: string): Promise<void> {
    for (const edit of edits) {
      if (edit.kind === kind) await this.client.query(edit.sql.replaceAll("{start}", start));
    }
  }
}
