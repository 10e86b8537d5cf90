package system

import (
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// Short names, for signatures.
const (
	boolean = column.Bool
	bigint  = column.Int
	text    = column.Text
)

type args = []column.Value

// A signature is one form of a function. Its body returns what valueOf takes, or an error.
type signature struct {
	result column.Type
	args   []column.Type
	body   func(c *Catalog, a args) any

	takesNulls, volatile bool
}

// Functions implements sql.Env.Functions.
func (c *Catalog) Functions(name string) (scalars []*function.Scalar) {
	for _, s := range signatures()[name] {
		f := function.Define(name, s.result, func(a args) (column.Value, error) {
			result := s.body(c, a)
			if err, failed := result.(error); failed {
				return column.Value{}, err
			}
			return valueOf(result), nil
		}, s.args...)
		f.TakesNulls, f.Volatile = s.takesNulls, s.volatile
		f.Name += "\x00" + c.identity() // names key the result cache, which sessions share
		scalars = append(scalars, f)
	}
	return scalars
}

// identity tells this statement's functions from those of every other.
func (c *Catalog) identity() string {
	self := c.Self()
	return strconv.FormatInt(self.ID, 36) + "." + strconv.FormatInt(self.Started.UnixNano(), 36)
}

type registry map[string][]signature

// add gives each of some functions a signature.
func (r registry) add(names string, result column.Type, body func(*Catalog, args) any, types ...column.Type) {
	for name := range strings.FieldsSeq(names) {
		r[name] = append(r[name], signature{result: result, args: types, body: body})
	}
}

func always(value any) func(*Catalog, args) any { return func(*Catalog, args) any { return value } }

var signatures = sync.OnceValue(func() registry {
	r := registry{}
	r.addSession()
	r.addNames()
	r.addCatalog()
	return r
})

func (r registry) addSession() {
	r.add("version", text, always("PostgreSQL "+Version+" on "+runtime.GOARCH+"-"+runtime.GOOS+", 64-bit"))
	r.add("current_user session_user", text, func(c *Catalog, _ args) any { return c.Self().User })
	r.add("current_database", text, func(c *Catalog, _ args) any { return c.Self().Database })
	r.add("current_schema", text, always(public))
	r.add("current_schemas", text.Array(), func(_ *Catalog, a args) any { return []string{pgCatalog, public}[1-a[0].Word:] }, boolean)
	r.add("pg_backend_pid", bigint, func(c *Catalog, _ args) any { return c.Self().ID })
	r.add("pg_is_in_recovery", boolean, always(false))
	r.add("pg_client_encoding", text, func(c *Catalog, _ args) any { return c.setting("client_encoding", false) })
	r.add("current_setting", text, func(c *Catalog, a args) any { return c.setting(string(a[0].Bytes), false) }, text)
	r.add("current_setting", text, func(c *Catalog, a args) any { return c.setting(string(a[0].Bytes), a[1].Word != 0) }, text, boolean)
	r["pg_cancel_backend"] = []signature{{result: boolean, args: []column.Type{bigint}, volatile: true, body: func(c *Catalog, a args) any { return c.Cancel(a[0].Word) }}}
}

func (c *Catalog) setting(name string, mayLack bool) any {
	for _, s := range c.Settings() {
		if strings.EqualFold(s.Name, name) {
			return s.Value
		}
	}
	return choose[any](mayLack, nil, fault.Invalid.New("unknown_setting", "no setting %s; SHOW ALL lists them", fault.Quote(name)))
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// addNames adds the casts to regclass and its kind. A name gives its OID, and an OID its name.
func (r registry) addNames() {
	kind := func(name, code, what string, toOID func(*Catalog, string) int64, toName func(*Catalog, int64) string) {
		r.add("to_"+name, bigint, func(c *Catalog, a args) any {
			oid := toOID(c, string(a[0].Bytes))
			return when(oid != 0, oid)
		}, text)
		r.add(name, bigint, func(c *Catalog, a args) any {
			if oid, err := strconv.ParseInt(string(a[0].Bytes), 10, 64); err == nil {
				return oid
			}
			oid := toOID(c, string(a[0].Bytes))
			return choose[any](oid != 0, oid, fault.NotFound.New(code, "no %s %s", what, fault.Quote(a[0].Bytes)))
		}, text)
		r.add(name, text, func(c *Catalog, a args) any {
			name := toName(c, a[0].Word)
			return choose(name != "", name, choose(a[0].Word == 0, "-", strconv.FormatInt(a[0].Word, 10)))
		}, bigint)
	}
	kind("regclass", "unknown_table", "table", func(c *Catalog, name string) int64 {
		if found := c.named(name); found != nil {
			return found.oid
		}
		return 0
	}, func(c *Catalog, oid int64) string {
		found := c.relation(oid)
		if found == nil {
			return ""
		}
		return choose(found.isVisible(), "", found.schema+".") + choose(plainName.MatchString(found.name), found.name, `"`+found.name+`"`)
	})
	kind("regtype", "unknown_object", "type", func(_ *Catalog, name string) int64 { return typeNamed(name) },
		func(_ *Catalog, oid int64) string { return strings.Trim(formatType(oid, -1), "?") })
	kind("regnamespace", "unknown_object", "schema", func(_ *Catalog, name string) int64 { return schemaOIDs[strings.Trim(name, `"`)] },
		func(_ *Catalog, oid int64) string {
			for name, other := range schemaOIDs {
				if other == oid {
					return name
				}
			}
			return ""
		})
	kind("regrole", "unknown_object", "role", func(c *Catalog, name string) int64 { return roleOID * column.Bit(name == c.Self().User) },
		func(c *Catalog, oid int64) string { return choose(oid == roleOID, c.Self().User, "") })
	// pg_type has the names of functions, where PostgreSQL has their OIDs.
	r.add("regproc", text, func(_ *Catalog, a args) any { return strings.TrimPrefix(string(a[0].Bytes), pgCatalog+".") }, text)
}

func (r registry) addCatalog() {
	ofRelation := func(names string, result column.Type, describe func(*relation) any, more ...column.Type) {
		r.add(names, result, func(c *Catalog, a args) any {
			found := c.relation(a[0].Word)
			if oid, err := strconv.ParseInt(string(a[0].Bytes), 10, 64); err == nil {
				found = c.relation(oid)
			} else if a[0].Type == text {
				if found = c.named(string(a[0].Bytes)); found == nil {
					return fault.NotFound.New("unknown_table", "no table %s", fault.Quote(a[0].Bytes))
				}
			}
			if found == nil {
				return nil
			}
			return describe(found)
		}, more...)
	}
	for _, t := range []column.Type{bigint, text} {
		viewOf := func(r *relation) any { return when(queryOf(r) != "", queryOf(r)) }
		ofRelation("pg_table_is_visible", boolean, func(r *relation) any { return r.isVisible() }, t)
		ofRelation("pg_table_size pg_relation_size pg_total_relation_size", bigint, func(r *relation) any { return r.Size }, t)
		ofRelation("pg_indexes_size", bigint, func(*relation) any { return 0 }, t)
		ofRelation("pg_relation_is_publishable", boolean, func(*relation) any { return false }, t)
		ofRelation("pg_get_viewdef", text, viewOf, t)
		ofRelation("pg_get_viewdef", text, viewOf, t, boolean)
		r.add("pg_database_size", bigint, func(c *Catalog, _ args) any {
			tables, err := c.Snapshot.Tables(c.Context)
			_, bytes := sizeOf(tables)
			return choose[any](err == nil, bytes, err)
		}, t)
		// A tenant's one role may do everything.
		const privileges = "has_table_privilege has_schema_privilege has_database_privilege has_any_column_privilege pg_has_role"
		r.add(privileges, boolean, always(true), t, text)
		r.add(privileges, boolean, always(true), text, t, text)
		r.add("has_column_privilege", boolean, always(true), t, text, text)
	}
	r["format_type"] = []signature{{result: text, args: []column.Type{bigint, bigint}, takesNulls: true, body: func(_ *Catalog, a args) any {
		return when(!a[0].IsNull(), formatType(a[0].Word, choose(a[1].IsNull(), -1, a[1].Word)))
	}}}
	r.add("pg_get_userbyid", text, func(c *Catalog, a args) any {
		return choose(a[0].Word == roleOID, c.Self().User, "unknown (OID="+strconv.FormatInt(a[0].Word, 10)+")")
	}, bigint)
	r.add("pg_encoding_to_char", text, func(_ *Catalog, a args) any { return choose(a[0].Word == 6, "UTF8", "") }, bigint)
	r.add("pg_type_is_visible", boolean, func(_ *Catalog, a args) any {
		return when(len(strings.Trim(formatType(a[0].Word, -1), "?-")) > 0, true)
	}, bigint)
	r.add("pg_partition_ancestors", bigint, always(nil), bigint)
	for _, more := range [][]column.Type{nil, {boolean}} {
		// pg_attrdef holds an expression's text, where PostgreSQL holds its tree.
		r.add("pg_get_expr", text, func(_ *Catalog, a args) any { return a[0] }, slices.Concat([]column.Type{text, bigint}, more)...)
		r.add("pg_get_constraintdef", text, constraintDefinition, slices.Concat([]column.Type{bigint}, more)...)
		r.add("pg_get_ruledef pg_get_triggerdef", text, always(nil), slices.Concat([]column.Type{bigint}, more)...)
	}
	r.add("pg_get_indexdef", text, indexDefinition, bigint)
	r.add("pg_get_indexdef", text, indexDefinition, bigint, bigint, boolean)
	// These describe things that there are none of, and give what PostgreSQL gives for an unknown OID.
	r.add("obj_description pg_get_statisticsobjdef_columns pg_get_function_result pg_get_function_arguments pg_get_partkeydef", text, always(nil), bigint)
	r.add("obj_description shobj_description", text, always(nil), bigint, text)
	r.add("col_description", text, always(nil), bigint, bigint)
	r.add("pg_get_serial_sequence", text, always(nil), text, text)
	r.add("pg_function_is_visible", boolean, always(nil), bigint)
}
