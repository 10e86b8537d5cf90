package system

// readNodes shows the cluster's nodes as this one last read them. A single node has no rows.
func readNodes(c *Catalog, add func(row)) error {
	if c.Peers == nil {
		return nil
	}
	for _, m := range c.Peers.Members() {
		add(present(row{
			"id": m.ID, "address": m.Address, "roles": m.Roles, "pool": m.Pool, "region": m.Region, "protocol": m.Protocol,
			"state": c.Peers.State(m), "own": m.ID == c.Peers.Self().ID,
		}))
	}
	return nil
}
