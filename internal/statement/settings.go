package statement

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement/system"
)

// settings are a session's settings at one moment. They never change, so a transaction can go back to them.
type settings struct {
	changed map[string]string // by name in lower case

	// These are worked out from the text.
	zone                                     *time.Location
	version                                  int64
	timeout, idleTimeout, idleInTransaction  time.Duration
	bypassCache, readOnly, repeatable, quiet bool
	withoutRollups                           bool
}

func (s *settings) get(name string) string {
	if value, ok := s.changed[name]; ok {
		return value
	} else if strings.HasPrefix(name, "transaction_") {
		return s.get("default_" + name)
	}
	return definitions()[name].initial
}

// with returns the settings with a value that has been checked.
func (s *settings) with(name, value string) *settings {
	next := &settings{changed: map[string]string{}, zone: s.zone, version: sql.Latest}
	maps.Copy(next.changed, s.changed)
	if next.changed[name] = value; name == zoneSetting {
		next.zone, _, _ = parseZone(value)
	}
	if version, err := strconv.ParseInt(next.get(versionSetting), 10, 64); err == nil {
		next.version = version
	}
	next.timeout, _ = parseTimeout(next.get("statement_timeout"))
	next.idleTimeout, _ = parseTimeout(next.get("idle_session_timeout"))
	next.idleInTransaction, _ = parseTimeout(next.get("idle_in_transaction_session_timeout"))
	next.bypassCache, next.quiet = next.get(cacheSetting) == "off", next.get("client_min_messages") == "error"
	next.withoutRollups = next.get(rollupsSetting) == "off"
	next.readOnly, next.repeatable = next.get(readOnlySetting) == "on", next.get(isolationSetting) == "repeatable read"
	return next
}

func define(name string) (*definition, error) {
	if d := definitions()[strings.ToLower(name)]; d != nil {
		return d, nil
	}
	return nil, fault.Invalid.New("unknown_setting", "the setting %s is not supported; SHOW ALL lists those that are", fault.Quote(name))
}

// checked returns a value as SHOW spells it.
func checked(name, value string) (string, error) {
	const longest = 1024
	d, err := define(name)
	if err != nil {
		return "", err
	} else if d.check == nil {
		return "", fault.Invalid.New("fixed_setting", "%s cannot be changed", d.name)
	} else if len(value) > longest {
		return "", fault.Invalid.New("invalid_setting", "the value of %s can have %d bytes", d.name, longest)
	}
	spelled, ok := d.check(value)
	if !ok {
		return "", fault.Invalid.New("invalid_setting", "%s cannot be %s; it takes %s", d.name, fault.Quote(value), d.takes)
	}
	return spelled, nil
}

// Configure gives a setting the value that the session begins with.
func (s *Session) Configure(name, value string) (err error) {
	name = strings.ToLower(name)
	if value, err = checked(name, value); err != nil {
		return err
	}
	if name == batchSetting {
		s.batchID = value
	} else {
		s.initial = s.initial.with(name, value)
		s.settings, s.lasting = s.initial, s.initial
	}
	return nil
}

func (s *Session) set(ctx context.Context, c *sql.Set) error {
	if c.ResetAll {
		kept := s.settings
		if s.settings, s.lasting, s.batchID = s.initial, s.initial, ""; s.tx != nil {
			s.settings = s.initial.with(isolationSetting, kept.get(isolationSetting)).with(readOnlySetting, kept.get(readOnlySetting))
		}
	}
	for _, a := range c.Assignments {
		if err := s.assign(ctx, a, c.Local || strings.HasPrefix(a.Name, "transaction_")); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) assign(ctx context.Context, a sql.Assignment, local bool) error {
	value := strings.Join(a.Values, ", ")
	if d, err := define(a.Name); err != nil {
		return err
	} else if len(a.Values) > 1 && !d.list {
		return fault.Invalid.New("invalid_setting", "%s takes one value", d.name)
	} else if a.Reset {
		value = s.initial.get(a.Name)
	}
	value, err := checked(a.Name, value)
	switch {
	case err != nil:
		return err
	case a.Name == batchSetting && local && s.tx == nil:
		return fault.Invalid.New("no_transaction", "SET LOCAL %s needs a transaction; send BEGIN first, or leave LOCAL out", batchSetting)
	case a.Name == batchSetting:
		if s.batchID = value; s.tx != nil {
			s.tx.namedBatch = true
		}
		return nil
	case a.Name == isolationSetting && s.tx != nil && s.tx.hasRead && value != s.settings.get(a.Name):
		return fault.Invalid.New("in_transaction", "the isolation level must be set before the transaction's first query")
	}
	next := s.settings.with(a.Name, value)
	if s.tx != nil && strings.HasPrefix(a.Name, "default_transaction_") { // which is for later transactions
		own := strings.TrimPrefix(a.Name, "default_")
		next = next.with(own, s.settings.get(own))
	}
	if a.Name == versionSetting {
		if err := s.checkSetVersion(ctx, next); err != nil {
			return err
		}
	}
	if s.settings, s.localUnused = next, local && s.tx == nil; !local {
		s.lasting = s.lasting.with(a.Name, value)
	}
	return nil
}

// list returns the settings by name, as a session with these sees them.
func (s *settings) list(client Client, batchID string) (list []system.Setting) {
	for _, d := range definitionList() {
		name := strings.ToLower(d.name)
		value := s.get(name)
		switch name {
		case batchSetting:
			value = batchID
		case "session_authorization":
			value = client.user()
		}
		list = append(list, system.Setting{Name: d.name, Value: value, Initial: d.initial, Description: d.description, Fixed: d.check == nil, Reported: d.reported})
	}
	return list
}

func (c Client) user() string { return cmp.Or(c.User, "varve") }

// Reported returns the settings that a PostgreSQL client must be told of, or nil if there has been no change since the last call.
func (s *Session) Reported() (reported []system.Setting) {
	if s.reported == s.settings {
		return nil
	}
	s.reported = s.settings
	for _, setting := range s.settings.list(s.Client, s.batchID) {
		if setting.Reported {
			reported = append(reported, setting)
		}
	}
	return reported
}

// Zone returns the session's time zone.
func (s *Session) Zone() *time.Location { return s.settings.zone }

// IdleTimeout returns how long the client has asked to be waited for now, or 0.
func (s *Session) IdleTimeout() time.Duration {
	if s.tx != nil {
		return s.settings.idleInTransaction
	}
	return s.settings.idleTimeout
}

func (s *Session) show(name string) (*cursor, error) {
	names, values, descriptions := column.New(column.Text), column.New(column.Text), column.New(column.Text)
	for _, setting := range s.settings.list(s.Client, s.batchID) {
		if strings.EqualFold(setting.Name, name) {
			return fixedRows([]column.Heading{{Name: setting.Name, Type: column.Text}}, column.Of(column.Text, column.TextValue(setting.Value))), nil
		}
		names.Append(column.TextValue(setting.Name))
		values.Append(column.TextValue(setting.Value))
		descriptions.Append(column.TextValue(setting.Description))
	}
	if _, err := define(name); name != "all" {
		return nil, err
	}
	headings := []column.Heading{{Name: "name", Type: column.Text}, {Name: "setting", Type: column.Text}, {Name: "description", Type: column.Text}}
	return fixedRows(headings, names, values, descriptions), nil
}
