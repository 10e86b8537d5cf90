package catalog

import (
	"crypto/rand"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// NewID returns a random identifier.
func NewID() string { return strings.ToLower(rand.Text()) }

// NewName returns a name for a fragment whose upload begins in an epoch: tenant/epoch-random.frag.
func NewName(tenant string, epoch int64) string {
	return fmt.Sprintf("%s/%d-%s.frag", tenant, epoch, NewID())
}

var namePattern = regexp.MustCompile(`^(\d+)-[a-z2-7]+\.frag$`)

// EpochOf returns the epoch in a fragment's name, or false if NewName did not make it.
func EpochOf(name string) (int64, bool) {
	parts := namePattern.FindStringSubmatch(path.Base(name))
	if parts == nil {
		return 0, false
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 64)
	return epoch, err == nil
}
