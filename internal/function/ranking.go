package function

import "github.com/varve-db/varve/internal/column"

// A Place is where a row stands in its partition of a window, counted from 0.
type Place struct {
	Row, Rows           int64
	FirstPeer, LastPeer int64 // its peers are the rows that sort equal to it
	PeerGroup           int64
}

// A Ranking is a window function of a row's place.
type Ranking struct {
	Result column.Type
	// TakesCount says that it has one argument, a positive constant.
	TakesCount bool
	Rank       func(p Place, count int64) int64
}

var rankings = map[string]*Ranking{
	"row_number": {Result: bigint, Rank: func(p Place, _ int64) int64 { return p.Row + 1 }},
	"rank":       {Result: bigint, Rank: func(p Place, _ int64) int64 { return p.FirstPeer + 1 }},
	"dense_rank": {Result: bigint, Rank: func(p Place, _ int64) int64 { return p.PeerGroup + 1 }},
	"percent_rank": {Result: double, Rank: func(p Place, _ int64) int64 {
		return wordOf(float64(p.FirstPeer) / float64(max(p.Rows-1, 1)))
	}},
	"cume_dist": {Result: double, Rank: func(p Place, _ int64) int64 { return wordOf(float64(p.LastPeer+1) / float64(p.Rows)) }},
	"ntile": {Result: bigint, TakesCount: true, Rank: func(p Place, tiles int64) int64 {
		size, larger := p.Rows/tiles, p.Rows%tiles
		if p.Row < larger*(size+1) {
			return p.Row/(size+1) + 1
		}
		return (p.Row-larger)/size + 1
	}},
}

// RankingOf returns the window function with a name, or nil.
func RankingOf(name string) *Ranking { return rankings[name] }
