package system

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

// The OIDs of the things that there is one of are PostgreSQL's, where it fixes them.
const (
	roleOID       = 10
	accessOID     = 2
	firstTableOID = 16384
)

var schemaOIDs = map[string]int64{pgCatalog: 11, public: 2200, information: 11998, varve: 11999}

// A relation is a table or view of the tenant's, or a system table.
type relation struct {
	oid          int64
	schema, name string
	catalog.Table
	system *table
}

func (c *Catalog) relations() ([]relation, error) {
	own, err := c.Snapshot.Tables(c.Context)
	var all []relation
	for _, t := range tables() {
		all = append(all, relation{oid: t.oid, schema: t.schema, name: t.name, system: t})
	}
	for _, t := range own {
		if !t.IsHidden() {
			all = append(all, relation{oid: firstTableOID + t.ID, schema: public, name: t.Name, Table: t})
		}
	}
	return all, err
}

// eachRelation returns the reader of a table that has at most a row for each relation.
func eachRelation(describe func(c *Catalog, r relation) row) reader {
	return func(c *Catalog, add func(row)) error {
		all, err := c.relations()
		for _, r := range all {
			if described := describe(c, r); described != nil {
				add(described)
			}
		}
		return err
	}
}

// relation returns the one with an OID, or nil.
func (c *Catalog) relation(oid int64) *relation {
	c.listed.Do(func() {
		all, _ := c.withPrimaryKeys() // the snapshot has read its tables already, to bind the statement
		c.byOID = map[int64]*relation{}
		for i := range all {
			c.byOID[all[i].oid] = &all[i]
		}
	})
	return c.byOID[oid]
}

func (r *relation) isVisible() bool { return r.schema == public || r.schema == pgCatalog }

// named returns the relation that some text names, as it would in a query, or nil.
func (c *Catalog) named(text string) *relation {
	all, _ := c.relations()
	bare := strings.ReplaceAll(text, `"`, "")
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, func(a, b string) bool { return bare == text && strings.EqualFold(a, b) }} {
		for _, r := range slices.Backward(all) {
			if same(r.schema+"."+r.name, bare) || r.isVisible() && same(r.name, bare) {
				return &r
			}
		}
	}
	return nil
}

// An attribute is a column of a relation.
type attribute struct {
	of     *relation
	number int
	schema.Column
}

// eachAttribute returns the reader of a table that has at most a row for each attribute.
func eachAttribute(describe func(c *Catalog, a attribute) row) reader {
	return func(c *Catalog, add func(row)) error {
		all, err := c.withPrimaryKeys()
		if err != nil {
			return err
		}
		for i := range all {
			columns, err := c.columns(&all[i])
			if err != nil {
				return err
			}
			for n, definition := range columns {
				if described := describe(c, attribute{&all[i], n + 1, definition}); described != nil {
					add(described)
				}
			}
		}
		return nil
	}
}

// columns returns a relation's columns. A view that no longer fits its tables has none.
func (c *Catalog) columns(r *relation) (columns []schema.Column, err error) {
	var headings []column.Heading
	if r.system != nil {
		headings = r.system.headings
	} else if x := c.index(r.oid); x != nil {
		return x.keys, nil
	} else if len(r.Columns) > 0 {
		return r.Columns, nil
	} else if headings, err = c.Env.Headings(r.Table.Table); err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	for _, h := range headings {
		columns = append(columns, schema.Column{Name: h.Name, SQLType: schema.SQLType{Type: h.Type}, NotNull: r.system == nil && r.View == "" && h.Name == column.TimeName})
	}
	return columns, nil
}

// pgType returns the type that the attribute was declared with, or that of its elements.
func (a attribute) pgType() pgtypes.Type {
	if t, declared := pgtypes.Find(func(t pgtypes.Type) bool { return t.Name == a.TypeName }); declared {
		return t
	}
	return pgtypes.Of(a.Type)
}

// header is what PostgreSQL adds to the modifier of a type whose size varies.
const header = 4

// typmod packs the modifiers as PostgreSQL does.
func (a attribute) typmod() int {
	switch m := append(slices.Clone(a.Modifiers), 0); {
	case len(a.Modifiers) == 0:
		return -1
	case a.Type == column.Numeric:
		return (m[0]<<16 | m[1]&0x7ff) + header
	case a.Type == column.Text:
		return m[0] + header
	}
	return a.Modifiers[0]
}

func formatType(oid, typmod int64) string {
	t, isArray, found := pgtypes.ByOID(uint32(oid))
	name := t.SQLName
	switch {
	case oid == 0:
		return "-"
	case !found:
		return "???"
	case typmod < 0:
	case t.Type == column.Numeric:
		name += fmt.Sprintf("(%d,%d)", (typmod-header)>>16, ((typmod-header)&0x7ff^0x400)-0x400)
	case t.Type == column.Text:
		name += fmt.Sprintf("(%d)", typmod-header)
	case t.Type == column.Time || t.Type == column.LocalTime:
		name = strings.Replace(name, " ", fmt.Sprintf("(%d) ", typmod), 1)
	}
	if isArray {
		name += "[]"
	}
	return name
}

// typeNamed returns the OID of a type, or 0.
func typeNamed(name string) int64 {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), pgCatalog+".")
	name, isArray := strings.CutSuffix(name, "[]")
	name, isSpelledSo := strings.CutPrefix(name, "_")
	if other, has := map[string]string{"int": "int4", "decimal": "numeric", "float": "float8"}[name]; has {
		name = other
	}
	t, _ := pgtypes.Find(func(t pgtypes.Type) bool { return t.Name == strings.Trim(name, `"`) || t.SQLName == name })
	if isArray || isSpelledSo {
		return int64(t.ArrayOID)
	}
	return int64(t.OID)
}
