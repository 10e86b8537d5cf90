//go:build !amd64 || purego

package simd

func fastUnpack32([]uint32, []byte, int, uint32) int                { return 0 }
func fastUnpack64([]int64, []byte, int, int64) int                  { return 0 }
func fastDivide([]int64, float64) int                               { return 0 }
func fastSelectRange([]uint32, []int64, int64, int64) (done, n int) { return 0, 0 }
func fastSelectMarked([]uint32, []uint32, []int64) (done, n int)    { return 0, 0 }
func fastMax([]uint32) (done int, most uint32)                      { return 0, 0 }
func fastSkipToPair(_, _ []byte) int                                { return 0 }
func fastLookup(_, _, _ []uint32, _ uint32) int                     { return 0 }
func fastOffsets([]uint32, []int64, int64) int                      { return 0 }
func fastPair([]int64, []uint32, []uint32, uint) int                { return 0 }
func fastSelectCodes(_, _ []uint32, _, _ uint32) (done, n int)      { return 0, 0 }
func fastLeading([]int64, int64, int64) int                         { return 0 }
func fastAccumulate([]int64, int64, int64) int                      { return 0 }
func fastSelectByte([]uint32, []byte, byte, uint32) (done, n int)   { return 0, 0 }
func fastAccumulateCodes([]uint32, uint32, uint32) int              { return 0 }
func fastTally([]float64, []uint32, []float64) int                  { return 0 }
func fastFillRuns(_, _, _ []uint32) int                             { return 0 }

func fastSurvey(words []int64) (done int, s Survey) { return 0, Survey{Low: words[0], High: words[0]} }
