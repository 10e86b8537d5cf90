package bulk

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/varve-db/varve/internal/schema"
)

const (
	year, month, day = `(?:19|20)\d\d`, `(?:0[1-9]|1[0-2])`, `(?:0[1-9]|[12]\d|3[01])`
	hour, week       = `(?:[-_.T]?[0-2]\d)?`, `[wW]?[0-5]\d`
)

var (
	// A year alone is no date: it is as likely a port or a customer.
	date = regexp.MustCompile(`(?:^|[-_.])(?:` + strings.Join([]string{
		year + `[-_.]` + month + `[-_.]` + day + hour, year + month + day + hour, `[0-3]\d[-_.][0-3]\d[-_.]` + year,
		year + `[-_.]` + week, year + month,
	}, "|") + `)($|[-_.])`)
	dateMath = regexp.MustCompile(`[-_.]?\{now.*\}`)
	rollover = regexp.MustCompile(`-0\d{5}$`)
	version  = regexp.MustCompile(`-\d{1,2}\.\d{1,2}\.\d{1,2}(?i:-snapshot)?$`)
	unfit    = regexp.MustCompile(`[^\pL\pN_.-]`)
)

// TableOf returns the table for an index: its name without the parts that change as time passes,
// and made fit to name a table. It is "" if nothing is left.
func TableOf(index string) string {
	const maxSize = 63
	name := strings.TrimPrefix(index, ".ds-") // an index behind a data stream
	if strings.HasPrefix(name, "<") && strings.HasSuffix(name, ">") {
		name = dateMath.ReplaceAllString(name[1:len(name)-1], "")
	}
	name = rollover.ReplaceAllString(name, "")
	name = date.ReplaceAllString(name, "$1")
	name = version.ReplaceAllString(name, "")
	name = strings.Trim(unfit.ReplaceAllString(name, "_"), ".-")
	if len(name) > maxSize { // the checksum keeps apart names that begin alike
		sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
		name = strings.ToValidUTF8(name[:maxSize-len(sum)], "") + sum
	}
	if schema.CheckTableName(name) != nil { // it starts as a schema does
		name = strings.Replace(name, ".", "_", 1)
	}
	return name
}
