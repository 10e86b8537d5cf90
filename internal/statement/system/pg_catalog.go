package system

import (
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

const collationOID = 100

// one returns the reader of a table with a single row.
func one(describe func(c *Catalog) row) reader {
	return func(c *Catalog, add func(row)) error {
		add(describe(c))
		return nil
	}
}

func constantRow(*Catalog) row { return nil }

func eachSchema(describe func(c *Catalog, name string) row) reader {
	return func(c *Catalog, add func(row)) error {
		for _, name := range slices.Sorted(maps.Keys(schemaOIDs)) {
			add(describe(c, name))
		}
		return nil
	}
}

func catalogTables() []*table {
	list := []*table{
		{name: "pg_namespace", columns: `oid oid, nspname name, nspowner oid 10, nspacl text[]`,
			read: eachSchema(func(_ *Catalog, name string) row { return row{"oid": schemaOIDs[name], "nspname": name} })},
		{name: "pg_class", read: readClasses, columns: `oid oid, relname name, relnamespace oid, reltype oid 0, reloftype oid 0,
			relowner oid 10, relam oid, relfilenode oid 0, reltablespace oid 0, relpages int4 0, reltuples float4, relallvisible int4 0,
			reltoastrelid oid 0, relhasindex bool f, relisshared bool f, relpersistence char p, relkind char, relnatts int2, relchecks int2 0,
			relhasrules bool f, relhastriggers bool f, relhassubclass bool f, relrowsecurity bool f, relforcerowsecurity bool f,
			relispopulated bool t, relreplident char d, relispartition bool f, relacl text[], reloptions text[], relpartbound text`},
		{name: "pg_attribute", read: eachAttribute(attributeRow), columns: `attrelid oid, attname name, atttypid oid, attlen int2, attnum int2,
			atttypmod int4, attndims int2, attstorage char p, attcompression char '', attnotnull bool, atthasdef bool, atthasmissing bool f,
			attidentity char '', attgenerated char '', attisdropped bool f, attislocal bool t, attinhcount int2 0, attcollation oid,
			attstattarget int2, attacl text[], attoptions text[], attfdwoptions text[]`},
		{name: "pg_attrdef", columns: `oid oid, adrelid oid, adnum int2, adbin text`, read: eachAttribute(func(_ *Catalog, a attribute) row {
			if a.Default == nil {
				return nil
			}
			return row{"oid": a.of.oid<<16 | int64(a.number), "adrelid": a.of.oid, "adnum": a.number, "adbin": a.Default.SQL}
		})},
		{name: "pg_type", read: readTypes, columns: `oid oid, typname name, typnamespace oid 11, typowner oid 10, typlen int2 -1, typbyval bool f,
			typtype char b, typcategory char A, typispreferred bool f, typisdefined bool t, typdelim char, typrelid oid 0, typelem oid 0,
			typarray oid 0, typinput text array_in, typoutput text array_out, typreceive text array_recv, typsend text array_send,
			typnotnull bool f, typbasetype oid 0, typtypmod int4 -1, typndims int4 0, typcollation oid, typdefault text, typacl text[]`},
		{name: "pg_database", columns: `oid oid 5, datname name, datdba oid 10, encoding int4 6, datlocprovider char c, datistemplate bool f,
			datallowconn bool t, datconnlimit int4 -1, dattablespace oid 1663, datcollate text C, datctype text C, datlocale text,
			daticulocale text, daticurules text, datacl text[]`, read: one(func(c *Catalog) row { return row{"datname": c.Self().Database} })},
		{name: "pg_roles", columns: `oid oid 10, rolname name, rolsuper bool f, rolinherit bool t, rolcreaterole bool f, rolcreatedb bool f,
			rolcanlogin bool t, rolreplication bool f, rolconnlimit int4 -1, rolvaliduntil timestamptz, rolbypassrls bool f, rolconfig text[]`,
			read: one(func(c *Catalog) row { return row{"rolname": c.Self().User} })},
		{name: "pg_user", columns: `usename name, usesysid oid 10, usecreatedb bool f, usesuper bool f, userepl bool f, usebypassrls bool f,
			valuntil timestamptz, useconfig text[]`, read: one(func(c *Catalog) row { return row{"usename": c.Self().User} })},
		{name: "pg_am", columns: `oid oid 2, amname name varve, amtype char t`, read: one(constantRow)},
		{name: "pg_tablespace", columns: `oid oid 1663, spcname name pg_default, spcowner oid 10, spcacl text[], spcoptions text[]`, read: one(constantRow)},
		{name: "pg_collation", columns: `oid oid 100, collname name default, collnamespace oid 11, collowner oid 10, collprovider char d,
			collisdeterministic bool t, collencoding int4 -1, collcollate text, collctype text`, read: one(constantRow)},
		{name: "pg_tables", columns: `schemaname name, tablename name, tableowner name, tablespace name, hasindexes bool f, hasrules bool f,
			hastriggers bool f, rowsecurity bool f`, read: eachRelation(func(c *Catalog, r relation) row {
			return only(r.View == "" && r.Rollup == nil, row{"schemaname": r.schema, "tablename": r.name, "hasindexes": r.Aggregate != nil, "tableowner": c.Self().User})
		})},
		{name: "pg_views", columns: `schemaname name, viewname name, viewowner name, definition text`, read: eachRelation(func(c *Catalog, r relation) row {
			return only(r.View != "", row{"schemaname": r.schema, "viewname": r.name, "viewowner": c.Self().User, "definition": r.View})
		})},
		{name: "pg_matviews", columns: `schemaname name, matviewname name, matviewowner name, ispopulated bool, definition text`, read: eachRelation(func(c *Catalog, r relation) row {
			return only(r.Kind() == schema.Materialized, row{
				"schemaname": r.schema, "matviewname": r.name, "matviewowner": c.Self().User, "ispopulated": r.IsReadable(), "definition": queryOf(&r),
			})
		})},
		{name: "pg_index", read: eachIndex(addIndexRow), columns: `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool,
			indnullsnotdistinct bool f, indisprimary bool, indisexclusion bool f, indimmediate bool t, indisclustered bool f, indisvalid bool,
			indisreplident bool f, indkey int2[], indclass oid[], indoption int2[], indexprs text, indpred text`},
		{name: "pg_indexes", read: eachIndex(addIndexesRow), columns: `schemaname name, tablename name, indexname name, tablespace name, indexdef text`},
		{name: "pg_constraint", read: eachIndex(addConstraintRow), columns: `oid oid, conname name, connamespace oid, contype char p, condeferrable bool f,
			condeferred bool f, convalidated bool t, conrelid oid, contypid oid 0, conindid oid, conparentid oid 0, confrelid oid 0, confupdtype char,
			confdeltype char, confmatchtype char, conislocal bool t, coninhcount int2 0, connoinherit bool t, conperiod bool f, conkey int2[],
			confkey int2[], conbin text`},
		{name: "pg_settings", columns: `name text, setting text, short_desc text, context text, source text, boot_val text, vartype text string`, read: func(c *Catalog, add func(row)) error {
			for _, s := range c.Settings() {
				add(row{"name": s.Name, "setting": s.Value, "short_desc": s.Description, "boot_val": s.Initial,
					"source": choose(s.Value == s.Initial, "default", "session"), "context": choose(s.Fixed, "internal", "user")})
			}
			return nil
		}},
		{name: "pg_stat_activity", read: readActivity, columns: `datid oid 5, datname name, pid int4, usesysid oid 10, usename name,
			application_name text, client_addr text, client_port int4, backend_start timestamptz, query_start timestamptz,
			wait_event_type text, wait_event text, state text, query text, backend_type text 'client backend'`},
	}
	return inSchema(pgCatalog, list)
}

func inSchema(schema string, list []*table) []*table {
	for _, t := range list {
		t.schema = schema
	}
	return list
}

func only(wanted bool, r row) row { return choose(wanted, r, nil) }

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

var relationKinds = map[schema.Kind]string{schema.Events: "r", schema.Declared: "r", schema.View: "v", schema.Materialized: "m", schema.Index: "i"}

func classRow(r relation) row {
	described := row{
		"oid": r.oid, "relname": r.name, "relnamespace": schemaOIDs[r.schema], "reltuples": float64(r.Rows),
		"relkind": relationKinds[r.Kind()], "relam": choose(r.View == "", accessOID, 0), "relnatts": when(len(r.Columns) > 0, len(r.Columns)),
		"relhasindex": r.Aggregate != nil && r.Rollup == nil, "relispopulated": r.IsReadable(),
	}
	if options := optionsOf(r); len(options) > 0 {
		described["reloptions"] = options
	}
	return described
}

func collationOf(t pgtypes.Type) int { return choose(t.Category == "S", collationOID, 0) }

func attributeRow(_ *Catalog, a attribute) row {
	t, isArray := a.pgType(), a.Type.IsArray()
	return row{
		"attrelid": a.of.oid, "attname": a.Name, "atttypid": choose(isArray, t.ArrayOID, t.OID), "attlen": choose(isArray, -1, int(t.Size)),
		"attnum": a.number, "atttypmod": a.typmod(), "attndims": column.Bit(isArray), "attnotnull": a.NotNull, "atthasdef": a.Default != nil,
		"attcollation": collationOf(t),
	}
}

func readTypes(_ *Catalog, add func(row)) error {
	for _, t := range pgtypes.All() {
		stem := t.Name + choose(slices.Contains([]string{"D", "T", "I", "U"}, t.Category) && t.Name != "bytea" || t.Name == "numeric", "_", "")
		add(row{
			"oid": t.OID, "typname": t.Name, "typlen": int(t.Size), "typbyval": t.Size > 0 && t.Size <= 8, "typcategory": t.Category,
			"typdelim": ",", "typarray": t.ArrayOID, "typcollation": collationOf(t),
			"typinput": stem + "in", "typoutput": stem + "out", "typreceive": stem + "recv", "typsend": stem + "send",
		})
		add(row{"oid": t.ArrayOID, "typname": "_" + t.Name, "typdelim": ",", "typelem": t.OID, "typcollation": collationOf(t)})
	}
	return nil
}

func readActivity(c *Catalog, add func(row)) error {
	for _, s := range c.Sessions() {
		state := map[byte]string{'T': "idle in transaction", 'E': "idle in transaction (aborted)"}[s.Status]
		if s.Running || state == "" {
			state = choose(s.Running, "active", "idle")
		}
		host, port, err := net.SplitHostPort(s.Address)
		number, _ := strconv.Atoi(port)
		add(row{
			"datname": s.Database, "pid": s.ID, "usename": s.User, "application_name": s.Application, "client_addr": when(err == nil, host),
			"client_port": when(err == nil, number), "backend_start": s.Opened, "query_start": s.Started, "state": state, "query": s.SQL,
		})
	}
	return nil
}

// emptyTables are those of the things that the engine has none of. Clients join them to the rest.
func emptyTables() []*table {
	return inSchema(pgCatalog, []*table{
		{name: "pg_description", columns: `objoid oid, classoid oid, objsubid int4, description text`},
		{name: "pg_shdescription", columns: `objoid oid, classoid oid, description text`},
		{name: "pg_inherits", columns: `inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool`},
		{name: "pg_partitioned_table", columns: `partrelid oid, partstrat char, partnatts int2, partattrs int2[]`},
		{name: "pg_policy", columns: `oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual text, polwithcheck text`},
		{name: "pg_statistic_ext", columns: `oid oid, stxrelid oid, stxname name, stxnamespace oid, stxkeys int2[], stxstattarget int2, stxkind char[]`},
		{name: "pg_publication", columns: `oid oid, pubname name, pubowner oid, puballtables bool`},
		{name: "pg_publication_namespace", columns: `oid oid, pnpubid oid, pnnspid oid`},
		{name: "pg_publication_rel", columns: `oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2[]`},
		{name: "pg_rewrite", columns: `oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char`},
		{name: "pg_trigger", columns: `oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgenabled char, tgisinternal bool, tgconstraint oid`},
		{name: "pg_extension", columns: `oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text`},
		{name: "pg_proc", columns: `oid oid, proname name, pronamespace oid, proowner oid, prolang oid, prokind char, proretset bool, provolatile char,
			pronargs int2, prorettype oid, proargtypes oid[], proallargtypes oid[], proargmodes char[], proargnames text[], prosrc text, proacl text[]`},
		{name: "pg_enum", columns: `oid oid, enumtypid oid, enumsortorder float4, enumlabel name`},
		{name: "pg_range", columns: `rngtypid oid, rngsubtype oid, rngmultitypid oid`},
		{name: "pg_depend", columns: `classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype char`},
		{name: "pg_auth_members", columns: `oid oid, roleid oid, member oid, grantor oid, admin_option bool`},
		{name: "pg_sequence", columns: `seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool`},
		{name: "pg_foreign_table", columns: `ftrelid oid, ftserver oid, ftoptions text[]`},
	})
}
