package sql

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
)

// Every write to a table pays for its rules, and every version lists them.
const maxRuleSize, maxRedactedFields, maxReplacementSize = 16 << 10, 64, 256

var ruleName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_ .-]*$`)

func (b *binder) rule(stmt *ruleStmt) Command {
	d := &Define{tag: "CREATE RULE"}
	table, err := b.findTable(stmt.table.parts)
	if stmt.drop {
		d.tag = "DROP RULE"
	} else if err != nil {
		err = fmt.Errorf("%w (to have rules before the first event, CREATE TABLE with no columns)", err)
	}
	if stmt.ifExists && err != nil {
		d.Warnings = []string{err.Error()}
		return d
	}
	b.check(err, stmt.table.at)
	b.checkTakesRules(table, stmt.table.at)
	d.Table, d.Definition = table, new(table.Clone())
	place := table.RuleNamed(stmt.Name)
	switch {
	case stmt.drop && place < 0 && stmt.ifExists:
		d.Definition = nil
		b.warn("%v", errNoRule(table, stmt.Name))
	case stmt.drop && place < 0:
		b.check(errNoRule(table, stmt.Name), stmt.nameAt)
	case stmt.drop:
		d.Definition.Rules = slices.Delete(d.Definition.Rules, place, place+1)
	case place >= 0 && !stmt.replace:
		b.fail(stmt.nameAt, "rule_exists", "%s has a rule %s already; use CREATE OR REPLACE RULE", table.Name, fault.Quote(stmt.Name))
	default:
		b.placeRule(d, stmt, place)
	}
	d.Warnings = b.warnings
	return d
}

func errNoRule(table schema.Table, wanted string) error {
	var names []string
	for _, rule := range table.Rules {
		names = append(names, rule.Name)
	}
	return fault.NotFound.New("unknown_rule", "%s has no rule %s%s", table.Name, fault.Quote(wanted), suggest(wanted, names))
}

func (b *binder) checkTakesRules(table schema.Table, at int) {
	if b.checkChangeable(table, at); table.Kind() != schema.Events {
		b.fail(at, "wrong_object_type", "%s is not an event table, and rules are only for those", table.Name)
	}
}

// checkChangeable refuses a table of excluded events.
func (b *binder) checkChangeable(table schema.Table, at int) {
	if name, excluded := table.ExcludedFrom(); excluded {
		b.fail(at, "wrong_object_type", "%s can only be read; it holds what %s did not take, and is dropped with that table", table.Name, name)
	}
}

// placeRule adds a rule, in place of another unless that is -1.
func (b *binder) placeRule(d *Define, stmt *ruleStmt, place int) {
	rule, rules := stmt.Rule, d.Definition.Rules
	switch {
	case len(rule.Name) > 63 || !ruleName.MatchString(rule.Name) || rule.Name == schema.ByQuota || rule.Name == schema.ByRetention:
		b.fail(stmt.nameAt, "invalid_definition", "%s cannot name a rule: use up to 63 bytes of letters, digits, spaces and _ . -, other than quota and retention", fault.Quote(rule.Name))
	case len(rule.Where)+len(rule.Text) > maxRuleSize:
		b.fail(b.at, "too_complex", "a rule may be %d bytes long", maxRuleSize)
	case place < 0 && len(rules) == schema.MaxRules:
		b.fail(b.at, "too_complex", "a table may have %d rules", schema.MaxRules)
	}
	b.checkRuleFields(d.Table, stmt)
	switch rule.Action {
	case schema.Route:
		rule.To = b.routeTarget(d, stmt.to)
	case schema.Redact:
		b.checkRedaction(stmt)
	}
	d.Definition.LastRule++
	if rule.ID = d.Definition.LastRule; place >= 0 {
		rules = slices.Delete(rules, place, place+1)
	} else {
		place = len(rules)
	}
	if d.Definition.Rules = rules; stmt.before.parts != nil {
		other := stmt.before.parts[0].declared()
		if place = d.Definition.RuleNamed(other); other == rule.Name {
			b.fail(stmt.before.at, "invalid_definition", "a rule cannot stand before itself")
		} else if place < 0 {
			b.check(errNoRule(d.Table, other), stmt.before.at)
		}
	}
	decidesAll := func(r schema.Rule) bool { return r.Where == "" && r.Action != schema.Redact }
	if i := slices.IndexFunc(rules[:place], decidesAll); i >= 0 && rule.Action != schema.Redact {
		b.warn("no event will reach this rule, since %s decides for all; use BEFORE", fault.Quote(rules[i].Name))
	}
	d.Definition.Rules = slices.Insert(rules, place, rule)
}

// checkRuleFields binds the condition. A field that the table lacks may yet come, and so gets only a warning.
func (b *binder) checkRuleFields(table schema.Table, stmt *ruleStmt) {
	t, asks := b.openTable(table, b.newRelation(new(scope), "", b.at)), new(asking)
	if stmt.condition != nil {
		q, err := newCondition(b.source, table, stmt.condition)
		b.check(err, b.at)
		if _, err := q.bind(t.fields.List, asks); err != nil {
			b.warn("the condition does not suit what %s has held so far: %v", table.Name, err)
		}
	}
	for i, f := range stmt.Fields {
		if f.Is(column.TimeName) || slices.ContainsFunc(hiddenNames, f.Is) || f.Name == "" {
			b.fail(stmt.fieldsAt[i], "invalid_definition", "%s cannot be given to %s", fault.Quote(f.Name), strings.ToUpper(string(stmt.Action)))
		} else if !slices.ContainsFunc(t.names(), f.Covers) {
			asks.absent = append(asks.absent, f.Name)
		}
	}
	for i := 0; i < len(asks.absent) && len(t.fields.List) > 0; i++ {
		b.warn("%s has no field %s yet%s", table.Name, fault.Quote(asks.absent[i]), suggest(asks.absent[i], t.names()))
	}
}

func (b *binder) checkRedaction(stmt *ruleStmt) {
	if len(stmt.Fields) > maxRedactedFields {
		b.fail(stmt.fieldsAt[maxRedactedFields], "too_many_columns", "a rule may redact %d fields", maxRedactedFields)
	} else if stmt.With != nil && len(*stmt.With) > maxReplacementSize {
		b.fail(stmt.withAt, "invalid_value", "WITH takes up to %d bytes", maxReplacementSize)
	} else if stmt.matchingAt > 0 {
		_, err := match.NewReplacer(stmt.Matching, *stmt.With)
		b.check(err, stmt.matchingAt)
	}
}

// routeTarget returns the name of the table that a rule routes to, which is created if need be.
func (b *binder) routeTarget(d *Define, to located) string {
	target, err := b.findTable(to.parts)
	if err != nil {
		target = schema.Table{Name: b.freeName(to.parts, to.at)}
		d.Create = append(d.Create, target)
		b.warn("the event table %s was created", target.Name)
	}
	b.checkTakesRules(target, to.at)
	after := map[string]int{}
	length := b.longestRoute(target.Name, after, func(from, to string) (string, string) { return from, to })
	if _, reached := after[d.Table.Name]; reached {
		b.fail(to.at, "invalid_definition", "routes from %s would lead back to it", d.Table.Name)
	} else if length+1+b.longestRoute(d.Table.Name, map[string]int{}, func(from, to string) (string, string) { return to, from }) > schema.MaxRoutes {
		b.fail(to.at, "invalid_definition", "an event may be routed %d times", schema.MaxRoutes)
	}
	return target.Name
}

// longestRoute counts the rules of the longest way from a table, along routes or against them. It notes the tables that it reaches.
func (b *binder) longestRoute(start string, reached map[string]int, way func(from, to string) (string, string)) (length int) {
	if known, ok := reached[start]; ok {
		return known
	}
	reached[start] = 0
	for _, t := range b.Tables {
		b.spend(1+len(t.Rules), b.at)
		for _, rule := range t.Rules {
			if from, to := way(t.Name, rule.To); rule.Action == schema.Route && from == start {
				length = max(length, 1+b.longestRoute(to, reached, way))
			}
		}
	}
	reached[start] = length
	return length
}

// checkRoutes refuses to drop a table that another, which stays, routes to.
func (b *binder) checkRoutes(dropped []schema.Table) {
	for _, t := range b.Tables {
		for _, rule := range t.Rules {
			if !holds(dropped, t) && slices.ContainsFunc(dropped, func(target schema.Table) bool { return target.Name == rule.To }) {
				b.fail(b.at, "dependent_objects", "the rule %s on %s routes events to %s; drop the rule first", fault.Quote(rule.Name), t.Name, rule.To)
			}
		}
	}
}

var eventsForm = regexp.MustCompile(`^(?i)(\d+(?:[,_]\d{3})*)\s*events?$`)

func (b *binder) dailyQuota(d *schema.Definition, text string, at int) {
	if d.Quota = (schema.Quota{Text: text}); text == "" {
		return
	}
	b.refuse(d.Kind() != schema.Events, "daily_quota on a declared table", at)
	var err error
	if parts := eventsForm.FindStringSubmatch(text); parts != nil {
		d.Quota.Events, err = strconv.ParseInt(strings.NewReplacer(",", "", "_", "").Replace(parts[1]), 10, 64)
	} else {
		err = attempt(func() { d.Quota.Bytes = b.size(text, at) })
	}
	if err != nil || d.Quota.Limit() == 0 {
		b.fail(at, "invalid_value", "daily_quota takes a size such as '10 GB', or a number such as '5000000 events', not %s", fault.Quote(text))
	}
}

// RuleDefinition returns the statement that makes a rule.
func RuleDefinition(table string, rule schema.Rule) string {
	where := ""
	if rule.Where != "" {
		where = " WHERE " + rule.Where
	}
	return "CREATE RULE " + inQuotes(rule.Name) + " ON " + inQuotes(table) + where + " DO " + rule.Text
}
