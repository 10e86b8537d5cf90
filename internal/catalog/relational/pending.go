package relational

// A pending is a commit that is being applied. To add something to commits, use exec, changes, find and query:
// they see all that came before in the transaction, except in tenants, tables and totals, and are undone if
// the commit is refused. The first of them takes a savepoint, and all but exec cost a round trip.
type pending struct {
	*batch
	tenant string
	*tenantRow
	own       additions
	ownInline int64
	saved     bool // whether it has a savepoint
}

// settle brings the database up to date for a statement of the commit's own.
func (p *pending) settle() {
	if !p.saved {
		p.added.flush(p.transaction)
		p.queue(do(`SAVEPOINT one`))
		p.saved = true
	}
	p.own.flush(p.transaction)
}

// exec runs a statement whose result is not needed.
func (p *pending) exec(sql string, args ...any) {
	p.settle()
	p.queue(do(sql, args...))
}

// changes runs a statement, and returns how many rows it changed.
func (p *pending) changes(sql string, args ...any) (changed int64) {
	p.settle()
	p.run(Statement{SQL: sql, Args: args, Changed: &changed})
	return changed
}

// query runs a statement, and visits its rows.
func (p *pending) query(visit func(Row) error, sql string, args ...any) {
	p.settle()
	p.run(do(sql, args...).each(visit))
}

// find runs a statement, and reports whether it gave a row to read into dest.
func (p *pending) find(dest []any, sql string, args ...any) bool {
	p.settle()
	return p.peek(dest, sql, args...)
}

// peek is find for a query that changes nothing, and reads none of the additions. It takes no savepoint.
func (p *pending) peek(dest []any, sql string, args ...any) (found bool) {
	p.run(do(sql, args...).each(func(row Row) error {
		found = true
		return row.Scan(dest...)
	}))
	return found && p.err == nil
}

// keep makes the commit a part of its batch.
func (p *pending) keep() {
	p.tenants[p.tenant] = p.tenantRow
	p.added.take(&p.own)
	p.inlineSize += p.ownInline
	if p.saved {
		p.queue(do(`RELEASE SAVEPOINT one`))
	}
}

func (p *pending) undo() {
	if p.saved {
		p.queue(do(`ROLLBACK TO SAVEPOINT one`), do(`RELEASE SAVEPOINT one`))
	}
}
