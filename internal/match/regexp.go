package match

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/token"
)

// A pattern has at most maxPatternSize bytes. With its repeats written out it has at most
// maxProgramSize parts, which bounds its memory and its work on each byte of text.
const maxPatternSize, maxProgramSize = 64 << 10, 100_000

// PartWeight is about the bytes of memory that one part of a Program takes.
const PartWeight = 64

// A Program is a regular expression that package regexp runs.
type Program struct {
	*regexp.Regexp
	// Size is the number of its parts, each of which it may try at each byte of a text.
	Size int
}

// Case says whether a pattern tells upper from lower case.
type Case bool

// The two kinds of pattern.
const (
	ExactCase Case = false
	AnyCase   Case = true
)

// Like returns the pattern of SQL's LIKE or ILIKE, with \ as its escape.
func Like(pattern []byte, c Case) (*Pattern, error) {
	parts := []string{`\A`}
	for rest := string(pattern); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch rest = rest[size:]; {
		case r == '%' && parts[len(parts)-1] == ".*":
		case r == '%':
			parts = append(parts, ".*")
		case r == '_':
			parts = append(parts, ".")
		case r == '\\' && rest == "":
			return nil, fault.Invalid.New("invalid_pattern", "a LIKE pattern must not end with its escape character")
		case r == '\\':
			r, size = utf8.DecodeRuneInString(rest)
			rest = rest[size:]
			fallthrough
		default:
			parts = append(parts, quoted(r))
		}
	}
	if last := len(parts) - 1; parts[last] == ".*" {
		parts = parts[:last]
	} else {
		parts = append(parts, `\z`)
	}
	if len(parts) > 1 && parts[1] == ".*" {
		parts = parts[2:]
	}
	return Regexp([]byte(strings.Join(parts, "")), c)
}

// Compile compiles a regular expression in PostgreSQL's spelling.
func Compile(pattern []byte, c Case) (*Program, error) {
	source, tree, err := parse(pattern, c)
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(source)
	return &Program{compiled, sizeOf(tree)}, err
}

// Size returns that of a pattern's Program, or 0 if it has none.
func Size(pattern []byte) int {
	if _, tree, err := parse(pattern, ExactCase); err == nil {
		return sizeOf(tree)
	}
	return 0
}

func sizeOf(tree *syntax.Regexp) int {
	const runesPerPart = 16 // of the ranges in a class
	size := 1 + len(tree.Rune)/runesPerPart
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpRepeat:
		return size * max(tree.Min, tree.Max, 1)
	}
	return size
}

// spelling rewrites the escapes that RE2 has under other names.
var spelling = strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\Y`, `\B`, `\Z`, `\z`)

func parse(pattern []byte, c Case) (source string, tree *syntax.Regexp, err error) {
	if len(pattern) > maxPatternSize {
		return "", nil, fault.Invalid.New("invalid_pattern", "a pattern may have at most %d bytes", maxPatternSize)
	}
	flags := "(?s)"
	if c == AnyCase {
		flags = "(?si)"
	}
	source = flags + spelling.Replace(string(pattern))
	tree, err = syntax.Parse(source, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		err = fault.Invalid.New("invalid_pattern", "invalid regular expression: %s in %s (back-references and look-around are not supported)",
			bad.Code, fault.Quote(strings.TrimPrefix(bad.Expr, flags)))
	} else if err == nil && sizeOf(tree) > maxProgramSize {
		err = fault.Invalid.New("invalid_pattern", "with its repeats written out, a pattern may have at most %d parts", maxProgramSize)
	}
	return source, tree, err
}

// Regexp returns the pattern of SQL's ~ or ~*.
func Regexp(pattern []byte, c Case) (*Pattern, error) {
	source, tree, err := parse(pattern, c)
	if err != nil {
		return nil, err
	}
	p := new(Pattern)
	p.requireLiterals(tree)
	if machine := newDFA(tree); machine != nil {
		p.test, p.decider = machine.match, machine.decider
		p.Weight = 2 * (len(machine.ascii) + len(machine.ranges))
		if start := opening(tree); len(start) > 0 { // no match begins before it
			p.test = func(text []byte) bool {
				at := simd.IndexFold(text, start)
				return at >= 0 && machine.match(text[at:])
			}
		}
		return p, nil
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	p.test, p.Program = compiled.Match, &Program{compiled, sizeOf(tree)}
	p.Weight = PartWeight * p.Program.Size
	return p, nil
}

// opening returns, in lower case, the ASCII literal that every match starts with, if there is one.
func opening(tree *syntax.Regexp) []byte {
	if tree.Op == syntax.OpConcat {
		tree = tree.Sub[0]
	}
	if tree.Op != syntax.OpLiteral || slices.Max(tree.Rune) >= utf8.RuneSelf {
		return nil
	}
	return needle(bytes.ToLower([]byte(string(tree.Rune))))
}

// requireLiterals records the literals that every match of the expression holds.
func (p *Pattern) requireLiterals(tree *syntax.Regexp) {
	switch tree.Op {
	case syntax.OpLiteral:
		parts := [][]byte{[]byte(string(tree.Rune))}
		if tree.Flags&syntax.FoldCase != 0 {
			parts = caseless(parts[0])
		}
		for _, part := range parts {
			p.require(part)
			p.requireInnerTokens(part)
		}
	case syntax.OpRepeat:
		if tree.Min > 0 {
			p.requireLiterals(tree.Sub[0])
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			p.requireLiterals(sub)
		}
	}
}

// requireInnerTokens records the tokens that touch neither end of a literal, and so are whole.
func (p *Pattern) requireInnerTokens(literal []byte) {
	for start, end := token.Next(literal, 0); end < len(literal); start, end = token.Next(literal, end) {
		if key, ok := token.Key(literal[start:end]); ok && start > 0 {
			p.Keys = append(p.Keys, key)
		}
	}
}

// caseless splits text at the characters beyond ASCII that have other cases, which a search by bytes would miss.
func caseless(text []byte) [][]byte {
	return bytes.FieldsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && (unicode.SimpleFold(r) != r || r == utf8.RuneError) })
}

// asciiCases are the long s and the Kelvin sign. To package regexp, unlike token.Fold, they are cases of ASCII letters.
const asciiCases = "\u017f\u212a"

// quoted returns the expression for one character, which matches it even where case is ignored.
func quoted(r rune) string {
	if strings.ContainsRune(asciiCases, r) {
		return "(?-i:" + string(r) + ")"
	}
	return regexp.QuoteMeta(string(r))
}
