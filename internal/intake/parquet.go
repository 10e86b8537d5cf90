package intake

import "github.com/varve-db/varve/internal/intake/parquetjson"

// Parquet is the one format that is not text. It has no line in formats: it is turned into JSON first, by package parquetjson.
const Parquet = "parquet"

// IsParquet reports whether data that has this start is to be read as Parquet. No other format could make sense of that.
func (o Options) IsParquet(head []byte) bool { return o.Format == Parquet || parquetjson.Detect(head) }

// ForParquetRows returns the options with which to read what a Parquet file was turned into.
func (o Options) ForParquetRows() Options {
	o.Format, o.Records, o.Pattern = "ndjson", NoRecords, ""
	return o
}
