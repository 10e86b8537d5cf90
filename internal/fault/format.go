package fault

// NewerFormat is the code of the error that Newer gives.
const NewerFormat = "newer_format"

// Newer refuses what a later release has stored. That is not Corrupt, which would let it be passed over, replaced or deleted.
func Newer(what string, found, known int) error {
	return Invalid.New(NewerFormat, "%s has format %d, and this release reads format %d; run a newer release", what, found, known)
}
