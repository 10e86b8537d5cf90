//go:build !linux

package folder

import "os"

func evict(*os.File) {}
