package httpapi

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Routes returns the method and path of each route, and what it needs.
func Routes() map[string]string {
	routes := map[string]string{}
	a := &API{Metrics: prometheus.NewRegistry()}
	for _, s := range append(a.sections(), a.indexSection()) {
		for pattern := range s.routes {
			routes[strings.NewReplacer("{$}", "", "...}", "}").Replace(pattern)] = string(s.needs)
		}
	}
	return routes
}
