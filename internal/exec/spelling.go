package exec

import (
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/match"
)

// A pattern tests the text of a value, whatever its type. These say which values need not be turned into text for that.

const finiteAlphabet, timeAlphabet = "+-.e0123456789", "+-.: 0123456789"

// alphabets holds, in lower case, the characters that the text of a word can have.
var alphabets = map[column.Type]string{
	column.Bool: "truefals", column.Int: "-0123456789", column.Float: finiteAlphabet + "nan" + "infinity",
	column.Time: timeAlphabet, column.LocalTime: timeAlphabet, column.Date: timeAlphabet,
}

// mayBeSpelled reports whether the text of some value of a type could match.
func mayBeSpelled(pattern *match.Pattern, t column.Type) bool {
	return !t.IsWord() || pattern.MayBeSpelled(alphabets[t])
}

// isFinite reports whether a column of floats has no NaN or infinity.
func isFinite(c *fragment.Column) bool {
	infinity := column.FloatValue(math.Inf(1)).Word
	return !slices.ContainsFunc(c.Pages, func(p fragment.Page) bool { return p.Min <= -infinity || p.Max >= infinity })
}

// isOwnText reports whether the bytes of a type's values are their text.
func isOwnText(t column.Type) bool {
	return t == column.Text || t == column.JSON || t == column.Numeric
}

// isSearched reports whether a search of every field looks at a value.
func isSearched(name string, t column.Type) bool {
	return name != column.TimeName && name != column.VersionName && name != column.RestoredName && t != column.Sketch && t != column.HLL
}
