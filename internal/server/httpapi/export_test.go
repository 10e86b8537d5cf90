package httpapi

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Routes returns the method and path of each route.
func Routes() map[string]bool {
	routes := map[string]bool{}
	for pattern := range (&API{Metrics: prometheus.NewRegistry()}).routes() {
		routes[strings.TrimSuffix(pattern, "{$}")] = true
	}
	return routes
}
