package function

import (
	"fmt"

	"github.com/varve-db/varve/internal/column"
)

// expandSets has the function by which JDBC reads the columns of an index. PostgreSQL's gives a record, where this gives an object.
func expandSets() []*Set {
	return []*Set{setOf("_pg_expandarray", jsonb, func(args []column.Value, yield func(column.Value) bool) error {
		for i := range args[0].Len() {
			if !yield(column.Value{Type: jsonb, Bytes: fmt.Appendf(nil, `{"n":%d,"x":%s}`, i+1, args[0].At(i).AppendJSON(nil))}) {
				break
			}
		}
		return nil
	}, bigint.Array())}
}
