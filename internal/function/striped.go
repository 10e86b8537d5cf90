package function

// With few groups, most rows update what the row before did, and must wait for its store.
// So a batch is added up in four stripes, which take turns, and those are then folded into one.

const stripes = 4

// countBits is the part of a word in which sumStriped counts.
const countBits = 14

func isStriped(groups, rows int) bool { return 8*stripes*groups <= rows }

func newStripes(c Context, groups int) []int64 {
	words := c.New(bigint).SetWords(stripes * groups)
	clear(words)
	return words
}

func fold(words []int64) []int64 {
	for g := range len(words) / stripes {
		words[g] = words[stripes*g] + words[stripes*g+1] + words[stripes*g+2] + words[stripes*g+3]
	}
	return words[:len(words)/stripes]
}

// countStriped returns the rows of each group.
func countStriped(c Context, groups int, ids []uint32) []int64 {
	counts := newStripes(c, groups)
	for ; len(ids) >= stripes; ids = ids[stripes:] {
		counts[stripes*int(ids[0])]++
		counts[stripes*int(ids[1])+1]++
		counts[stripes*int(ids[2])+2]++
		counts[stripes*int(ids[3])+3]++
	}
	for _, g := range ids {
		counts[stripes*int(g)]++
	}
	return fold(counts)
}

// sumStriped returns, for each group, the sum of its words above the count of them.
func sumStriped(c Context, groups int, ids []uint32, words []int64) []int64 {
	sums := newStripes(c, groups)
	for ; len(ids) >= stripes && len(words) >= stripes; ids, words = ids[stripes:], words[stripes:] {
		sums[stripes*int(ids[0])] += words[0]<<countBits + 1
		sums[stripes*int(ids[1])+1] += words[1]<<countBits + 1
		sums[stripes*int(ids[2])+2] += words[2]<<countBits + 1
		sums[stripes*int(ids[3])+3] += words[3]<<countBits + 1
	}
	for i, g := range ids {
		sums[stripes*int(g)] += words[i]<<countBits + 1
	}
	return fold(sums)
}
