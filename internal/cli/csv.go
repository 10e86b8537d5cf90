package cli

import "github.com/varve-db/varve/internal/intake"

type csvFlags struct {
	Separator   string `placeholder:"SIGN" help:"What separates cells: comma, semicolon, tab, pipe, space, none or one sign (default: found from the content)."`
	Decimal     string `placeholder:"point|comma" help:"The decimal mark, if the file does not show what 1,234 is."`
	Header      string `placeholder:"LINE|none" help:"Line of the header, or none (default: found from the content)."`
	Columns     string `placeholder:"NAME,..." help:"Names for the columns of a file that has no header; with --header, in place of its names."`
	TextColumns string `placeholder:"NAME,..." help:"Columns whose cells stay text, even if they look like numbers."`
}

func (f csvFlags) options() intake.CSVOptions {
	return intake.CSVOptions{Separator: f.Separator, Decimal: f.Decimal, Header: f.Header, Columns: f.Columns, TextColumns: f.TextColumns}
}
