package httpapi

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Routes returns the method and path of each route.
func Routes() map[string]bool {
	routes := map[string]bool{}
	a := &API{Metrics: prometheus.NewRegistry()}
	for _, table := range []map[string]route{a.routes(), a.indexRoutes()} {
		for pattern := range table {
			routes[strings.NewReplacer("{$}", "", "...}", "}").Replace(pattern)] = true
		}
	}
	return routes
}
