// Package sqltest has only tests: it fuzzes SQL from text to result, and holds SQL to its limits.
package sqltest
