package access

import (
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"strings"

	"github.com/varve-db/varve/internal/fault"
)

// A secret is varve_ID_RANDOM, in lower-case base 32. The id names its token and may be shown. The rest has 130
// random bits, too many to try, so a plain hash keeps it as safe as a slow one would, and costs a request nothing.
const (
	// SecretPrefix starts every secret, and SecretSize is its length.
	SecretPrefix = "varve_"
	SecretSize   = len(SecretPrefix) + idSize + 1 + randomSize

	idSize, randomSize = 12, 26
)

func newSecret() (id, secret string) {
	id = strings.ToLower(rand.Text()[:idSize])
	return id, SecretPrefix + id + "_" + strings.ToLower(rand.Text()[:randomSize])
}

// IDOf returns the id in a secret, and whether the text has the form of one.
func IDOf(secret string) (string, bool) {
	rest, ok := strings.CutPrefix(secret, SecretPrefix)
	if !ok || len(secret) != SecretSize || rest[idSize] != '_' {
		return "", false
	}
	return rest[:idSize], true
}

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

var secrets = regexp.MustCompile(`(?i)(varve_[a-z2-7]{12}_)[a-z2-7]+`)

// Mask hides the secrets in text that is to be shown or logged, also those that were cut short. It leaves their ids.
func Mask(text string) string { return secrets.ReplaceAllString(text, "${1}…") }

// The codes of the errors for a request that has not shown who it is.
const (
	MissingToken = "missing_token"
	InvalidToken = "invalid_token"
)

// IsUnauthenticated reports whether an error is one of those.
func IsUnauthenticated(e *fault.Error) bool { return e.Code == MissingToken || e.Code == InvalidToken }

func errMissing() error {
	return fault.Forbidden.New(MissingToken, "this server needs a token; varve token create makes one")
}

func errInvalid(why string) error { return fault.Forbidden.New(InvalidToken, "the token %s", why) }
