package system

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

func informationTables() []*table {
	const constraint = `constraint_catalog name, constraint_schema name, constraint_name name, table_catalog name, table_schema name, table_name name`
	return inSchema(information, []*table{
		{name: "schemata", columns: `catalog_name name, schema_name name, schema_owner name`, read: eachSchema(func(c *Catalog, name string) row {
			return row{"catalog_name": c.Self().Database, "schema_name": name, "schema_owner": c.Self().User}
		})},
		{name: "tables", columns: `table_catalog name, table_schema name, table_name name, table_type text, is_insertable_into text, is_typed text NO`,
			read: eachRelation(func(c *Catalog, r relation) row {
				return only(r.Kind() != schema.Index, row{
					"table_catalog": c.Self().Database, "table_schema": r.schema, "table_name": r.name,
					"table_type":         choose(r.View == "" && r.Rollup == nil, "BASE TABLE", "VIEW"),
					"is_insertable_into": choose(r.View == "" && r.Rollup == nil && r.system == nil, "YES", "NO"),
				})
			})},
		{name: "views", columns: `table_catalog name, table_schema name, table_name name, view_definition text, check_option text NONE,
			is_updatable text NO, is_insertable_into text NO`, read: eachRelation(func(c *Catalog, r relation) row {
			return only(r.View != "", row{"table_catalog": c.Self().Database, "table_schema": r.schema, "table_name": r.name, "view_definition": r.View})
		})},
		{name: "columns", read: eachAttribute(columnRow), columns: `table_catalog name, table_schema name, table_name name, column_name name,
			ordinal_position int4, column_default text, is_nullable text, data_type text, character_maximum_length int4, numeric_precision int4,
			numeric_precision_radix int4, numeric_scale int4, datetime_precision int4, collation_name name, domain_name name, udt_catalog name,
			udt_schema name pg_catalog, udt_name name, is_identity text NO, is_generated text NEVER, generation_expression text, is_updatable text NO`},
		{name: "table_constraints", read: eachIndex(addKeyRows(false)), columns: constraint + `, constraint_type text, is_deferrable text NO, initially_deferred text NO`},
		{name: "key_column_usage", read: eachIndex(addKeyRows(true)), columns: constraint + `, column_name name, ordinal_position int4, position_in_unique_constraint int4`},
		{name: "constraint_column_usage", read: eachIndex(addKeyRows(true)), columns: constraint + `, column_name name`},
		{name: "referential_constraints", columns: `constraint_catalog name, constraint_schema name, constraint_name name,
			unique_constraint_catalog name, unique_constraint_schema name, unique_constraint_name name, update_rule text, delete_rule text`},
		{name: "routines", columns: `routine_catalog name, routine_schema name, routine_name name, specific_name name, routine_type text, data_type text`},
	})
}

func columnRow(c *Catalog, a attribute) row {
	if a.of.Kind() == schema.Index {
		return nil
	}
	t, database := a.pgType(), c.Self().Database
	r := row{
		"table_catalog": database, "table_schema": a.of.schema, "table_name": a.of.name, "column_name": a.Name, "ordinal_position": a.number,
		"is_nullable": choose(a.NotNull, "NO", "YES"), "data_type": t.SQLName, "udt_catalog": database, "udt_name": t.Name,
	}
	if a.Default != nil {
		r["column_default"] = a.Default.SQL
	}
	var size [2]int
	sized := copy(size[:], a.Modifiers) > 0
	switch a.Type {
	case column.Text:
		r["character_maximum_length"] = when(sized, size[0])
	case column.Int:
		r["numeric_precision"], r["numeric_precision_radix"], r["numeric_scale"] = 8*int(t.Size), 2, 0
	case column.Float:
		r["numeric_precision"], r["numeric_precision_radix"] = choose(t.Size == 4, 24, 53), 2
	case column.Numeric:
		r["numeric_precision"], r["numeric_precision_radix"], r["numeric_scale"] = when(sized, size[0]), 10, when(sized, size[1])
	case column.Time, column.LocalTime, column.Interval:
		r["datetime_precision"] = choose(sized, size[0], 6)
	case column.Date:
		r["datetime_precision"] = 0
	}
	if a.Type.IsArray() {
		r["data_type"], r["udt_name"] = "ARRAY", "_"+t.Name
	}
	return r
}
