package sqlite

import (
	"context"
	"net/url"
	"path/filepath"

	"github.com/varve-db/varve/internal/fault"
)

// Check reads the whole of a catalog that no process has open, and changes nothing.
// An error of the kind Corrupt says that it is damaged; any other, that it could not be told.
func Check(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	db, err := openDatabase((&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro"}).String(), 1)
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // it was only read
	var verdict string
	var id int
	err = db.row(ctx, `SELECT integrity_check, application_id FROM pragma_integrity_check, pragma_application_id LIMIT 1`).Scan(&verdict, &id)
	switch {
	case isDamage(err):
		return fault.Corruption("%v", err)
	case err == nil && verdict != "ok":
		return fault.Corruption("%s", verdict)
	case err == nil && id != applicationID:
		return fault.Corruption("it is not a Varve catalog")
	}
	return err
}
