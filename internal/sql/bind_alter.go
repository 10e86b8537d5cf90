package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// alter starts an ALTER TABLE. The command has no Definition if the table is missing, and may be.
func (b *binder) alter(v *ast.RangeVar, mayBeMissing bool) *Define {
	d := &Define{tag: "ALTER TABLE"}
	table, err := b.findTable(b.tableName(v))
	if mayBeMissing && fault.Is(err, fault.NotFound) {
		b.warn("%v", err)
		return d
	} else if b.check(err, int(v.Location)); table.Kind() == schema.View {
		b.fail(int(v.Location), "wrong_object_type", "%s is a view, not a table; use CREATE OR REPLACE VIEW", table.Name)
	} else if table.Kind() == schema.Index {
		b.fail(int(v.Location), "wrong_object_type", "%s is an index, and follows its table", table.Name)
	}
	b.checkChangeable(table, int(v.Location))
	d.Table, d.Definition = table, new(table.Clone())
	return d
}

// alteredName reads the column's name in an action that starts at a token. The tree has only its folded form.
func (b *binder) alteredName(token int, mayBeMissing bool) (n name, at int) {
	token += int(column.Bit(b.tokens[token].Token == ast.Token_ASCII_42)) + 1
	token += int(column.Bit(b.tokens[token].Token == ast.Token_COLUMN)) + 2*int(column.Bit(mayBeMissing))
	return b.names(b.tokens[token].Start, 1)[0], int(b.tokens[token].Start)
}

func (b *binder) alterTable(stmt *ast.AlterTableStmt) Command {
	d := b.alter(stmt.Relation, stmt.MissingOk)
	token, behavior := b.tokenAfter(stmt.Relation), ast.DropBehavior_DROP_BEHAVIOR_UNDEFINED
	token += int(column.Bit(b.tokens[token].Token == ast.Token_ASCII_41)) // of ONLY (t)
	for _, node := range stmt.Cmds {
		cmd := node.GetAlterTableCmd()
		switch at := int(b.tokens[token].Start); {
		case d.Definition == nil:
		case cmd.Subtype == ast.AlterTableType_AT_SetRelOptions || cmd.Subtype == ast.AlterTableType_AT_ResetRelOptions:
			b.tableOptions(d.Definition, cmd.Def.GetList().Items, cmd.Subtype == ast.AlterTableType_AT_ResetRelOptions)
			d.AbandonsArchive = b.abandonsArchive
		case b.fieldRetention(d, cmd, token):
		case cmd.Subtype == ast.AlterTableType_AT_AddConstraint:
			b.refuse(true, constraintName(cmd.Def.GetConstraint()), at)
		case d.Table.Kind() == schema.Events && b.alterField(d, cmd, token):
		case d.Table.Kind() == schema.Declared && b.alterColumn(d.Definition, cmd, token):
		default:
			end := b.seek(token, ast.Token_ASCII_44) - 1
			kind := map[schema.Kind]string{schema.Events: "an event table", schema.Declared: "a declared table", schema.Materialized: "a materialized view"}[d.Table.Kind()]
			b.refuse(true, "ALTER TABLE "+fault.Quote(b.text[at:b.tokens[end].End])+" on "+kind, at)
		}
		if token = b.seek(token, ast.Token_ASCII_44) + 1; cmd.Subtype == ast.AlterTableType_AT_DropColumn && behavior != ast.DropBehavior_DROP_RESTRICT {
			behavior = cmd.Behavior // views go only if each DROP says CASCADE
		}
	}
	if d.Definition != nil && d.Table.Kind() == schema.Materialized {
		view, err := b.BindView(d.Table)
		b.check(err, b.at)
		b.checkView(d.Definition, view)
	} else if d.Definition != nil {
		b.checkAdded(d)
		b.checkAggregateTable(d.Definition, b.at)
	}
	b.finishDefine(d, behavior)
	return b.reshape(d, stmt)
}

// alterColumn applies an action to a declared table, if it is one that the table can take.
func (b *binder) alterColumn(d *schema.Definition, cmd *ast.AlterTableCmd, token int) bool {
	switch cmd.Subtype {
	case ast.AlterTableType_AT_AddColumn:
		c, at := b.columnDef(cmd.Def.GetColumnDef()), int(cmd.Def.GetColumnDef().Location)
		if cmd.MissingOk && slices.Contains(d.ColumnNames(), c.Name) {
			b.warn("the column %s already exists, and was left as it is", fault.Quote(c.Name))
			break
		}
		b.refuse(c.NotNull, "ADD COLUMN with NOT NULL", at)
		if c.Default != nil {
			b.fail(at, "unsupported", "ADD COLUMN with a DEFAULT is not supported; add the column, and then SET DEFAULT for the rows to come")
		}
		b.appendColumn(d, c, at)
	case ast.AlterTableType_AT_DropColumn:
		n, at := b.alteredName(token, cmd.MissingOk)
		if cmd.MissingOk && len(n.among(d.ColumnNames())) == 0 {
			b.warn("no column %s", fault.Quote(n.text))
			break
		}
		i := b.columnOf(d, n, at)
		if len(d.Columns) == 1 {
			b.fail(at, "invalid_definition", "%s is the table's only column; drop the table instead", fault.Quote(n.text))
		}
		if d.Aggregate != nil {
			b.dropFromLayout(d, d.Columns[i], at)
		}
		d.SortBy = slices.DeleteFunc(d.SortBy, func(field string) bool { return field == d.Columns[i].Field })
		d.Retention.Fields = withoutField(d.Retention.Fields, d.Columns[i].Field)
		d.Columns = slices.Delete(d.Columns, i, i+1)
	case ast.AlterTableType_AT_AlterColumnType:
		if d.Aggregate == nil {
			return false
		}
		b.changeType(d, cmd.Def.GetColumnDef(), token)
	case ast.AlterTableType_AT_ColumnDefault:
		n, at := b.alteredName(token, false)
		c := &d.Columns[b.columnOf(d, n, at)]
		if c.Default = nil; cmd.Def != nil {
			c.Default = b.columnDefault(c, cmd.Def)
		}
	case ast.AlterTableType_AT_DropNotNull:
		n, at := b.alteredName(token, false)
		c := &d.Columns[b.columnOf(d, n, at)]
		if c.NotNull = false; c.IsTime() {
			b.fail(at, "invalid_definition", "%s is the table's event time, which cannot be NULL", fault.Quote(c.Name))
		} else if d.Aggregate != nil && slices.Contains(d.Aggregate.Keys, c.Field) {
			b.fail(at, "invalid_definition", "%s is in the key, and cannot be NULL", fault.Quote(c.Name))
		}
	default:
		return false
	}
	return true
}

// alterField pins or unpins the type of an event table's field, if that is the action.
func (b *binder) alterField(d *Define, cmd *ast.AlterTableCmd, token int) bool {
	options := cmd.Def.GetList().GetItems()
	unpin := cmd.Subtype == ast.AlterTableType_AT_ResetOptions && len(options) == 1 && options[0].GetDefElem().Defname == "type"
	if !unpin && cmd.Subtype != ast.AlterTableType_AT_AlterColumnType {
		return false
	}
	n, at := b.alteredName(token, false)
	t := b.openTable(d.Table, b.newRelation(new(scope), "", at))
	field, known := b.fieldOf(t, n, at)
	if field == column.TimeName || slices.Contains(hiddenNames, field) {
		b.fail(at, "invalid_definition", "the type of %s cannot be changed", field)
	}
	pins := slices.DeleteFunc(d.Definition.Pins, func(p schema.Pin) bool { return p.Field == field })
	if unpin {
		if len(pins) == len(d.Definition.Pins) {
			b.warn("the field %s was not pinned", fault.Quote(field))
		}
		d.Definition.Pins = pins
		return true
	}
	given := cmd.Def.GetColumnDef()
	b.refuse(given.RawDefault != nil, "ALTER COLUMN TYPE with USING", at)
	b.refuse(given.CollClause != nil, "ALTER COLUMN TYPE with COLLATE", at)
	to := b.columnType(given.TypeName)
	if plainTypeNames[to.Type] != to.TypeName || len(to.Modifiers) > 0 || to.Type == column.LocalTime || to.Type == column.Interval {
		b.fail(int(given.TypeName.Location), "unsupported",
			"pinning a field to %s is not supported; there are boolean, bigint, double precision, numeric, text, jsonb, date, timestamptz and sketch", to.Declaration())
	} else if len(pins) == schema.MaxColumns {
		b.fail(at, "too_many_columns", "a table may have %d pinned fields", schema.MaxColumns)
	} else if !known {
		b.warn("%s has no field %s yet%s", d.Table.Name, fault.Quote(field), suggest(field, t.names()))
	}
	d.Definition.Pins = append(pins, schema.Pin{Field: field, Type: to.Type})
	return true
}

// fieldOf returns the field of an event table that a name means. One that the table lacks is spelled as it was typed.
func (b *binder) fieldOf(t *table, n name, at int) (field string, known bool) {
	if t.fields.Find(n.text) != nil {
		return n.text, true
	}
	names := t.names()
	b.spend(len(names)*stepsPerName, at)
	found := n.among(names)
	if len(found) > 1 {
		b.fail(at, "ambiguous_field", "%s could be %s or %s; put the one that you mean in double quotes", fault.Quote(n.text), fault.Quote(names[found[0]]), fault.Quote(names[found[1]]))
	} else if len(found) == 0 {
		return n.text, false
	}
	return names[found[0]], true
}

func (b *binder) renameColumn(stmt *ast.RenameStmt) Command {
	b.refuse(stmt.RenameType == ast.ObjectType_OBJECT_TABCONSTRAINT, "ALTER TABLE RENAME CONSTRAINT", b.at)
	b.refuse(stmt.RenameType != ast.ObjectType_OBJECT_COLUMN, "ALTER TABLE RENAME TO", b.at)
	d := b.alter(stmt.Relation, stmt.MissingOk)
	if d.Definition != nil {
		b.refuse(d.Table.Kind() != schema.Declared, "RENAME COLUMN on an event table or a materialized view", b.at)
		n, at := b.alteredName(b.seek(b.tokenAfter(stmt.Relation), ast.Token_RENAME), false)
		c, last := &d.Definition.Columns[b.columnOf(d.Definition, n, at)], b.tokens[b.lastToken()].Start
		renamed := b.names(last, 1)[0].declared()
		b.checkFree(d.Definition, renamed, int(last))
		c.Name = renamed
	}
	return b.finishDefine(d, ast.DropBehavior_DROP_RESTRICT)
}
