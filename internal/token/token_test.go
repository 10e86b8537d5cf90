package token

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestNext(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "",
		"card_declined: x86-64 v2.": "card|declined|x86|64|v2",
		"Größe café, Привет":        "Größe|café|Привет",
		"db数据库ok":                   "db|数|据|库|ok",
		"サーバーok ไทย":                "サ|ー|バ|ー|ok|ไ|ท|ย",
		"नमस्ते 안녕 🙂x":              "नमस्ते|안녕|x",
	} {
		var got []string
		for start, end := Next([]byte(text), 0); start < len(text); start, end = Next([]byte(text), end) {
			got = append(got, text[start:end])
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %s", text, got, want)
		}
	}
}

// Keys are stored in filters, so they must not change without Version.
func TestKey(t *testing.T) {
	if key, ok := Key([]byte("FAILED")); !ok || key != 0x3556c92b27aaba5a {
		t.Errorf("got %#x, %v", key, ok)
	}
	upper, _ := Key([]byte("ΣΊΣΥΦΟΣ"))
	if lower, _ := Key([]byte("σίσυφος")); upper != lower {
		t.Error("the cases of a word have different keys")
	}
	if _, ok := Key([]byte("ssh2")); ok {
		t.Error("a short token with a digit is indexed")
	}
}

func TestCutExample(t *testing.T) {
	var c Cutter
	c.Cut([]byte("blk_-42 from 10.0.3.7 took 12ms, id 0x1f ssh2 beef"))
	if string(c.Template) != "blk_-0 from 0.0.0.0 took 0ms, id 0 ssh0 beef" || string(c.Variables) != "42\n10\n0\n3\n7\n12\n0x1f\n2\n" || len(c.HexSlots) != 1 {
		t.Errorf("got %q, %q, %v", c.Template, c.Variables, c.HexSlots)
	}
}

func TestCutKeepsTextAndKeys(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"0", "17", "12345678", "a", "F", "x", "deadbeef", "word", "Z", " ", "-", "\n", "é", "数", "—"}
	for range 20000 {
		var text []byte
		for range r.IntN(30) {
			text = append(text, pieces[r.IntN(len(pieces))]...)
		}
		var c Cutter
		c.Cut(text)
		for _, slot := range c.HexSlots {
			c.Template[slot] = Hex
		}
		var rebuilt []byte
		variables := bytes.Split(c.Variables, []byte{EndOfVariable})
		for _, b := range c.Template {
			if !IsPlaceholder(b) {
				rebuilt = append(rebuilt, b)
				continue
			}
			if !HasDigit(variables[0]) || slices.ContainsFunc(variables[0], func(v byte) bool { return !Allows(b, v) }) {
				t.Fatalf("%q: the placeholder %c cannot stand for %q", text, b, variables[0])
			}
			rebuilt, variables = append(rebuilt, variables[0]...), variables[1:]
		}
		if !bytes.Equal(rebuilt, text) || len(variables) != 1 {
			t.Fatalf("%q came back as %q", text, rebuilt)
		}
		indexed := AppendFixedKeys(c.Keys, c.Template)
		if slices.ContainsFunc(AppendKeys(nil, text), func(key uint64) bool { return !slices.Contains(indexed, key) }) {
			t.Fatalf("%q has a token that would not be indexed", text)
		}
	}
}
