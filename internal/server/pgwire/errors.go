package pgwire

import (
	"cmp"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
)

// states gives the SQLSTATE of an error's code.
var states = map[string]string{
	"connection_lost": "08006", "stalled": "08006", "protocol_violation": "08P01",
	"unsupported": "0A000", "result_changed": "0A000", "not_constant": "0A000",
	"too_many_rows": "21000", "value_too_long": "22001", "out_of_range": "22003", "unknown_time_zone": "22023", "division_by_zero": "22012",
	"invalid_pattern": "2201B", "invalid_encoding": "22021", "invalid_argument": "22023", "invalid_option": "22023", "invalid_setting": "22023",
	"unknown_version": "22023", "invalid_value": "22P02", "invalid_binary": "22P03", "malformed": "22P04",
	"not_null_violation": "23502", "key_reused": "23505",
	"in_transaction": "25001", "read_only": "25006", "no_transaction": "25P01", "transaction_failed": "25P02", "idle_in_transaction": "25P03",
	"tls_required": "28000", "wrong_tenant": "28000", access.MissingToken: "28P01", access.InvalidToken: "28P01",
	"unknown_statement": "26000", "dependent_objects": "2BP01", "unknown_cursor": "34000", "unknown_savepoint": "3B001",
	"syntax_error": "42601", "invalid_table_name": "42602", "name_too_long": "42622", "duplicate_column": "42701", "ambiguous_field": "42702",
	"unknown_field": "42703", "unknown_setting": "42704", "unknown_object": "42704", "unknown_rule": "42704", "rule_exists": "42710", "version_exists": "42710", "ambiguous_table": "42712", "not_grouped": "42803",
	"misplaced_function": "42803", "type_mismatch": "42804", "wrong_object_type": "42809", "unknown_function": "42883", "unknown_table": "42P01",
	"missing_parameter": "42P02", "cursor_exists": "42P03", "statement_exists": "42P05", "table_exists": "42P07", "invalid_position": "42P10",
	"invalid_definition": "42P16",
	"disk_full":          "53100", "spill_limit": "53100", "memory_limit": "53200", "too_many_connections": "53300", "session_limit": "54000", "too_deep": "54001", "too_complex": "54001",
	"too_many_columns": "54011", "portal_done": "55000", "fixed_setting": "55P02",
	"time_limit": "57014", "shutting_down": "57P01", "idle": "57P05",
}

// kindStates stands in for the codes that states does not list.
var kindStates = map[fault.Kind]string{
	fault.Internal: "XX000", fault.Invalid: "22000", fault.NotFound: "42704", fault.Forbidden: "42501", fault.TooLarge: "54000",
	fault.Exhausted: "53000", fault.Mismatch: "23505", fault.Conflict: "40001", fault.Unavailable: "53000", fault.Canceled: "57014",
	fault.Corrupt: "XX001",
}

// sendError also logs an error that is the server's own trouble. The client gets its outline.
func (c *conn) sendError(severity string, err error) {
	e := fault.From(err)
	state := cmp.Or(states[e.Code], kindStates[e.Kind])
	if e.Message = access.Mask(e.Message); e.Kind == fault.Internal || e.Kind == fault.Corrupt || e.Kind == fault.Unavailable && states[e.Code] == "" && e.Code != "busy" {
		c.log.Error("statement failed", "client", c.socket.RemoteAddr(), "error", e.Message)
		e.Message = c.access.Outline(e)
	}
	response := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: state, Message: safe(e.Message), Position: int32(e.Position)}
	if e.Code == "result_changed" {
		response.Routine = "RevalidateCachedQuery" // which is how JDBC knows to prepare again
	}
	c.send(response)
}

func (c *conn) sendWarnings() {
	for _, warning := range c.session.Warnings() {
		c.send(&pgproto3.NoticeResponse{Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: "01000", Message: safe(warning)})
	}
}

// safe makes text fit for a message's string, which a NUL would end.
func safe(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", replacement), replacement)
}
