package sql

import "github.com/varve-db/varve/internal/fault"

// A short text can ask for much planning: BETWEEN and ORDER BY 1 repeat an expression, a view or a grouping set repeats
// a plan, and a name is sought among all the others. So the work is counted, in steps of some nanoseconds.
const (
	maxSteps        = 100_000_000
	stepsPerPart    = 40 // of an expression
	stepsPerName    = 16 // that another is compared with
	stepsPerByte    = 8  // of a constant, each time that it is used
	stepsPerVisit   = 4  // to a part, a token or a key
	stepsPerPattern = 10_000
	stepsPerSelect  = 2_000
)

// The memory of a plan is counted too, roughly.
const (
	bytesPerPart    = 240
	bytesPerPointer = 8
	bytesPerStep    = 512
	bytesPerLetter  = 64 // of a view's text, once it is parsed
)

// Env.Progress is called after this many more steps, or bytes.
const stepsPerReport, bytesPerReport = 1 << 19, 1 << 20

// maxConditionBytes bounds the plan of a condition that outlasts its statement, or has none: a rule's, or a live tail's.
const maxConditionBytes = 64 << 20

// limitCondition is the Env.Progress of such a condition.
func limitCondition(bytes int) error {
	if bytes > maxConditionBytes {
		return fault.Invalid.New("too_complex", "the condition needs more than %d MiB of memory; use fewer or smaller patterns and lists", maxConditionBytes>>20)
	}
	return nil
}

// effort is what a binder has used.
type effort struct{ steps, bytes int }

func (b *binder) spend(steps, at int) {
	if b.used.steps += steps; b.used.steps > maxSteps {
		b.fail(at, "too_complex", "the statement is too complex to plan; split it up")
	} else if b.Progress != nil && (b.used.steps-b.reported.steps >= stepsPerReport || b.used.bytes-b.reported.bytes >= bytesPerReport) {
		b.reported = b.used
		b.check(b.Progress(b.used.bytes), -1)
	}
}

// hold is spend for work whose result stays in memory.
func (b *binder) hold(steps, bytes, at int) {
	b.used.bytes += bytes
	b.spend(steps, at)
}

// build is hold for some parts of expressions.
func (b *binder) build(parts, at int) { b.hold(parts*stepsPerPart, parts*bytesPerPart, at) }

// descend enters an expression or a join. The guard bounds how deep these are in one text, but a view or a
// WITH query is bound where it is used, and so a chain of them could overflow the stack, which ends the process.
func (b *binder) descend(at int) {
	if b.nesting == maxChain {
		b.fail(at, "too_deep", "expressions and joins nest more than %d levels deep, with those of the views and WITH queries that they read", maxChain)
	}
	b.nesting++
}

func (b *binder) ascend() { b.nesting-- }

// measure counts a step's own expressions, and all their parts.
func (s *Step) measure() (exprs, parts int) {
	s.copy().eachExpr(func(e *Expr) *Expr {
		exprs, parts = exprs+1, parts+e.size
		return e
	})
	return exprs, parts
}

// clone is Step.clone, with its cost.
func (b *binder) clone(plan *Step) *Step {
	plan.eachStep(func(s *Step) {
		exprs, _ := s.measure()
		b.hold(stepsPerSelect/4+exprs*stepsPerVisit, bytesPerStep+exprs*bytesPerPointer, b.at)
	})
	return plan.clone()
}
