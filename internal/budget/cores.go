package budget

import (
	"os"
	"runtime"
)

// cores is read before Overbook can change what the runtime says.
var cores = runtime.GOMAXPROCS(0)

// Cores returns how many goroutines can do heavy work at once.
func Cores() int { return cores }

// Overbook lets more goroutines run than the heavy work of writes, jobs and one query comes to. While all that may run are busy, Go's
// scheduler looks at the network only every 10 ms, and a look-up then waits its turn. The system's lets a thread that wakes go first.
func Overbook() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2*cores + 2)
	}
}
