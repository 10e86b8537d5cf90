// Package simulation has only tests. They run a cluster of real nodes on a simulated clock, over a catalog and
// a store that fail before or after they apply a call, stall, tear unfinished writes and flip bits, while nodes
// freeze and crash. Clients write (under keys, with ids, and in transactions), delete, make views and query, and an auditor checks all that they are told.
//
//	go test ./internal/node/simulation -seeds 10000
//	go test ./internal/node/simulation -first 4711 -seeds 1 -v
//
// A seed fixes the clients' choices, and the fate and delay of each node's nth call of each kind. Time moves only when
// every goroutine waits, so those delays fix the order of events. What one node does at the same instant can still
// be ordered otherwise from run to run, so a failing seed may need -count.
package simulation
