//go:build !purego

#include "textflag.h"

// UNPACK leaves the group's eight numbers in Y0. SI is the group, BX half its
// width, Y4 the shuffle, Y5 the shifts and Y6 the mask.
#define UNPACK \
	PREFETCHT0  1024(SI);               \
	VMOVDQU     (SI), X0;               \
	VINSERTI128 $1, (SI)(BX*1), Y0, Y0; \
	VPSHUFB     Y4, Y0, Y0;             \
	VPSRLVD     Y5, Y0, Y0;             \
	VPAND       Y6, Y0, Y0

// PLAN sets up UNPACK from the plan at AX, the width in DX and the mask in R8.
#define PLAN \
	VMOVDQU      (AX), Y4;   \
	VMOVDQU      32(AX), Y5; \
	VMOVQ        R8, X6;     \
	VPBROADCASTD X6, Y6;     \
	MOVQ         DX, BX;     \
	SHRQ         $1, BX

// PLACES sets up EMIT: Y6 is the group's first place, Y7 the step, and DX the count so far.
#define PLACES \
	VPXOR        Y6, Y6, Y6; \
	MOVQ         $8, AX;     \
	VMOVQ        AX, X7;     \
	VPBROADCASTD X7, Y7;     \
	XORQ         DX, DX

// EMIT appends to DI the places of the bits set in AX. R8 is the table setBits.
#define EMIT \
	VPMOVZXBD (R8)(AX*8), Y0; \
	VPADDD    Y6, Y0, Y0;     \
	VMOVDQU   Y0, (DI)(DX*4); \
	POPCNTL   AX, AX;         \
	ADDQ      AX, DX;         \
	VPADDD    Y7, Y6, Y6

// OUTSIDE sets a bit in AX for each of the eight words at SI that is outside the range in Y4 and Y5.
#define OUTSIDE \
	VMOVDQU   (SI), Y0;   \
	VMOVDQU   32(SI), Y1; \
	VPSUBQ    Y4, Y0, Y0; \
	VPSUBQ    Y4, Y1, Y1; \
	VPCMPGTQ  Y5, Y0, Y0; \
	VPCMPGTQ  Y5, Y1, Y1; \
	VMOVMSKPD Y0, AX;     \
	VMOVMSKPD Y1, BX;     \
	SHLL      $4, BX;     \
	ORL       BX, AX

// TABLE sets up PERMUTE with the 32 entries at BX.
#define TABLE \
	VMOVDQU (BX), Y8;    \
	VMOVDQU 32(BX), Y9;  \
	VMOVDQU 64(BX), Y10; \
	VMOVDQU 96(BX), Y11

// PERMUTE leaves in Y0 the entries that the low five bits of Y1 pick. Each
// quarter of the table gives a candidate, and bits 3 and 4 choose among them.
#define PERMUTE \
	VPERMD    Y8, Y1, Y0;       \
	VPERMD    Y9, Y1, Y2;       \
	VPERMD    Y10, Y1, Y3;      \
	VPERMD    Y11, Y1, Y12;     \
	VPSLLD    $28, Y1, Y14;     \
	VPSLLD    $27, Y1, Y1;      \
	VBLENDVPS Y14, Y2, Y0, Y0;  \
	VBLENDVPS Y14, Y12, Y3, Y3; \
	VBLENDVPS Y1, Y3, Y0, Y0

TEXT ·unpack32AVX2(SB), NOSPLIT, $0-56
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ groups+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ plan+32(FP), AX
	MOVQ mask+40(FP), R8
	PLAN
	VMOVQ        base+48(FP), X7
	VPBROADCASTD X7, Y7

loop:
	UNPACK
	VPADDD  Y7, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    DX, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     loop
	VZEROUPPER
	RET

TEXT ·unpack64AVX2(SB), NOSPLIT, $0-56
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ groups+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ plan+32(FP), AX
	MOVQ mask+40(FP), R8
	PLAN
	VPBROADCASTQ base+48(FP), Y7

loop:
	UNPACK
	VEXTRACTI128 $1, Y0, X1
	VPMOVZXDQ    X0, Y0
	VPMOVZXDQ    X1, Y1
	VPADDQ       Y7, Y0, Y0
	VPADDQ       Y7, Y1, Y1
	VMOVDQU      Y0, (DI)
	VMOVDQU      Y1, 32(DI)
	ADDQ         DX, SI
	ADDQ         $64, DI
	DECQ         CX
	JNZ          loop
	VZEROUPPER
	RET

// Adding a small integer to the bits of 1.5 * 2^52, and then subtracting that float, converts it. A product
// with the reciprocal, corrected by its exact remainder, is the rounded quotient (Markstein's division).
TEXT ·divideAVX2(SB), NOSPLIT, $0-32
	MOVQ         words+0(FP), DI
	MOVQ         groups+8(FP), CX
	VBROADCASTSD divisor+16(FP), Y2
	VBROADCASTSD reciprocal+24(FP), Y3
	MOVQ         $0x4338000000000000, AX
	VMOVQ        AX, X1
	VPBROADCASTQ X1, Y1

loop:
	VPADDQ       (DI), Y1, Y0
	VSUBPD       Y1, Y0, Y0
	VMULPD       Y3, Y0, Y4
	VFNMADD231PD Y2, Y4, Y0
	VFMADD231PD  Y3, Y0, Y4
	VMOVDQU      Y4, (DI)
	ADDQ         $32, DI
	DECQ         CX
	JNZ          loop
	VZEROUPPER
	RET

TEXT ·selectRangeAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         words+8(FP), SI
	MOVQ         groups+16(FP), CX
	VPBROADCASTQ low+24(FP), Y4
	VPBROADCASTQ span+32(FP), Y5
	MOVQ         places+40(FP), R8
	PLACES

loop:
	OUTSIDE
	XORL      $255, AX
	EMIT
	ADDQ      $64, SI
	DECQ      CX
	JNZ       loop
	MOVQ      DX, ret+48(FP)
	VZEROUPPER
	RET

TEXT ·selectInSetAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         codes+8(FP), SI
	MOVQ         groups+16(FP), CX
	MOVQ         set+24(FP), BX
	VMOVQ        last+32(FP), X4
	VPBROADCASTD X4, Y4
	MOVQ         places+40(FP), R8
	VPCMPEQD     Y5, Y5, Y5
	VPSRLD       $27, Y5, Y5
	TABLE
	PLACES

loop:
	VPMINUD   (SI), Y4, Y13
	VPSRLD    $5, Y13, Y1
	PERMUTE
	VPAND     Y5, Y13, Y13
	VPSLLVD   Y13, Y0, Y0
	VMOVMSKPS Y0, AX
	EMIT
	ADDQ      $32, SI
	DECQ      CX
	JNZ       loop
	MOVQ      DX, ret+48(FP)
	VZEROUPPER
	RET

// Shifting the set left by a code brings that code's bit to the sign.
TEXT ·selectInWordAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         codes+8(FP), SI
	MOVQ         groups+16(FP), CX
	VMOVQ        set+24(FP), X5
	VPBROADCASTD X5, Y5
	VMOVQ        last+32(FP), X4
	VPBROADCASTD X4, Y4
	MOVQ         places+40(FP), R8
	PLACES

loop:
	VPMINUD   (SI), Y4, Y1
	VPSLLVD   Y1, Y5, Y1
	VMOVMSKPS Y1, AX
	EMIT
	ADDQ      $32, SI
	DECQ      CX
	JNZ       loop
	MOVQ      DX, ret+48(FP)
	VZEROUPPER
	RET

TEXT ·maxAVX2(SB), NOSPLIT, $0-24
	MOVQ  codes+0(FP), SI
	MOVQ  groups+8(FP), CX
	MOVQ  lanes+16(FP), DI
	VPXOR Y0, Y0, Y0

loop:
	VMOVDQU (SI), Y1
	VMOVDQU 64(SI), Y2
	VPMAXUD 32(SI), Y1, Y1
	VPMAXUD 96(SI), Y2, Y2
	VPMAXUD Y1, Y2, Y1
	VPMAXUD Y1, Y0, Y0
	ADDQ    $128, SI
	DECQ    CX
	JNZ     loop
	VMOVDQU Y0, (DI)
	VZEROUPPER
	RET

TEXT ·skipToPairAVX2(SB), NOSPLIT, $0-48
	MOVQ         text+0(FP), SI
	MOVQ         groups+8(FP), CX
	MOVQ         last+16(FP), BX
	VMOVQ        first+24(FP), X4
	VPBROADCASTB X4, Y4
	VMOVQ        final+32(FP), X5
	VPBROADCASTB X5, Y5
	MOVQ         $0x20, AX
	VMOVQ        AX, X6
	VPBROADCASTB X6, Y6
	ADDQ         SI, BX
	XORQ         DX, DX

loop:
	VPOR      (SI)(DX*1), Y6, Y0
	VPOR      (BX)(DX*1), Y6, Y1
	VPCMPEQB  Y4, Y0, Y0
	VPCMPEQB  Y5, Y1, Y1
	VPAND     Y0, Y1, Y0
	VPMOVMSKB Y0, AX
	TESTL     AX, AX
	JNZ       found
	ADDQ      $32, DX
	DECQ      CX
	JNZ       loop
	JMP       done

found:
	BSFL AX, AX
	ADDQ AX, DX

done:
	MOVQ DX, ret+40(FP)
	VZEROUPPER
	RET

// PAIR looks up the two codes at an offset of DI, in place.
#define PAIR(at) \
	MOVL at(DI), AX;     \
	MOVL (at+4)(DI), DX; \
	MOVL (BX)(AX*4), AX; \
	MOVL (BX)(DX*4), DX; \
	ADDL R8, AX;         \
	ADDL R8, DX;         \
	MOVL AX, at(DI);     \
	MOVL DX, (at+4)(DI)

// VPGATHERDD is slower than plain loads, on AMD's processors and on Intel's with current microcode.
TEXT ·gatherAVX2(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         codes+8(FP), SI
	MOVQ         groups+16(FP), CX
	MOVQ         table+24(FP), BX
	VMOVQ        last+32(FP), X4
	VPBROADCASTD X4, Y4
	MOVQ         add+40(FP), R8

loop:
	VPMINUD (SI), Y4, Y1
	VMOVDQU Y1, (DI)
	PAIR(0)
	PAIR(8)
	PAIR(16)
	PAIR(24)
	ADDQ    $32, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     loop
	VZEROUPPER
	RET

TEXT ·permuteAVX2(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         codes+8(FP), SI
	MOVQ         groups+16(FP), CX
	MOVQ         table+24(FP), BX
	VMOVQ        last+32(FP), X4
	VPBROADCASTD X4, Y4
	VMOVQ        add+40(FP), X5
	VPBROADCASTD X5, Y5
	TABLE

loop:
	VPMINUD (SI), Y4, Y1
	PERMUTE
	VPADDD  Y5, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     loop
	VZEROUPPER
	RET

TEXT ·offsetsAVX2(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         words+8(FP), SI
	MOVQ         groups+16(FP), CX
	VPBROADCASTQ base+24(FP), Y4
	VPXOR        Y5, Y5, Y5
	VPCMPEQD     Y6, Y6, Y6

loop:
	VMOVDQU   (SI), Y0
	VMOVDQU   32(SI), Y1
	VPSUBQ    Y4, Y0, Y0
	VPSUBQ    Y4, Y1, Y1
	VSHUFPS   $0x88, Y1, Y0, Y2 // the low halves
	VSHUFPS   $0xdd, Y1, Y0, Y3 // the high halves
	VPCMPEQD  Y5, Y3, Y3
	VBLENDVPS Y3, Y2, Y6, Y2
	VPERMQ    $0xd8, Y2, Y2
	VMOVDQU   Y2, (DI)
	ADDQ      $64, SI
	ADDQ      $32, DI
	DECQ      CX
	JNZ       loop
	VZEROUPPER
	RET

TEXT ·pairAVX2(SB), NOSPLIT, $0-40
	MOVQ         dst+0(FP), DI
	MOVQ         firsts+8(FP), SI
	MOVQ         seconds+16(FP), BX
	MOVQ         groups+24(FP), CX
	VPBROADCASTQ width+32(FP), Y4
	XORQ         DX, DX

loop:
	VPMOVZXDQ (SI)(DX*4), Y0
	VPMOVZXDQ (BX)(DX*4), Y1
	VPSLLVQ   Y4, Y0, Y0
	VPOR      Y1, Y0, Y0
	VMOVDQU   Y0, (DI)(DX*8)
	ADDQ      $4, DX
	DECQ      CX
	JNZ       loop
	VZEROUPPER
	RET

TEXT ·selectCodesAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         codes+8(FP), SI
	MOVQ         groups+16(FP), CX
	VMOVQ        low+24(FP), X4
	VPBROADCASTD X4, Y4
	VMOVQ        span+32(FP), X5
	VPBROADCASTD X5, Y5
	MOVQ         places+40(FP), R8
	PLACES

loop:
	VMOVDQU   (SI), Y1
	VPSUBD    Y4, Y1, Y1
	VPMINUD   Y5, Y1, Y2
	VPCMPEQD  Y1, Y2, Y2
	VMOVMSKPS Y2, AX
	EMIT
	ADDQ      $32, SI
	DECQ      CX
	JNZ       loop
	MOVQ      DX, ret+48(FP)
	VZEROUPPER
	RET

TEXT ·leadingAVX2(SB), NOSPLIT, $0-40
	MOVQ         words+0(FP), SI
	MOVQ         groups+8(FP), CX
	VPBROADCASTQ low+16(FP), Y4
	VPBROADCASTQ span+24(FP), Y5
	XORQ         DX, DX

loop:
	OUTSIDE
	TESTL AX, AX
	JNZ   found
	ADDQ  $64, SI
	ADDQ  $8, DX
	DECQ  CX
	JNZ   loop
	JMP   done

found:
	BSFL AX, AX
	ADDQ AX, DX

done:
	MOVQ DX, ret+32(FP)
	VZEROUPPER
	RET

TEXT ·accumulateAVX2(SB), NOSPLIT, $0-40
	MOVQ         words+0(FP), DI
	MOVQ         groups+8(FP), CX
	VPBROADCASTQ start+16(FP), Y4
	VPBROADCASTQ step+24(FP), Y5
	VPCMPEQD     Y6, Y6, Y6
	VPSLLQ       $32, Y6, Y6
	XORQ         DX, DX

loop:
	VMOVDQU    (DI)(DX*8), Y0
	VPTEST     Y6, Y0
	JNZ        done
	VPMULUDQ   Y5, Y0, Y0
	VPSLLDQ    $8, Y0, Y1
	VPADDQ     Y1, Y0, Y0         // sums within each half
	VPUNPCKHQDQ Y0, Y0, Y1
	VPERM2I128 $0x08, Y1, Y1, Y1
	VPADDQ     Y1, Y0, Y0         // and across them
	VPERMQ     $0xff, Y0, Y2
	VPADDQ     Y4, Y0, Y0
	VPADDQ     Y2, Y4, Y4
	VMOVDQU    Y0, (DI)(DX*8)
	ADDQ       $4, DX
	DECQ       CX
	JNZ        loop

done:
	MOVQ DX, ret+32(FP)
	VZEROUPPER
	RET

TEXT ·accumulateCodesAVX2(SB), NOSPLIT, $0-32
	MOVQ         codes+0(FP), DI
	MOVQ         groups+8(FP), CX
	VMOVQ        start+16(FP), X4
	VPBROADCASTD X4, Y4
	VMOVQ        step+24(FP), X5
	VPBROADCASTD X5, Y5
	VPCMPEQD     Y6, Y6, Y6

loop:
	VPMULLD    (DI), Y5, Y0
	VPSLLDQ    $4, Y0, Y1
	VPADDD     Y1, Y0, Y0
	VPSLLDQ    $8, Y0, Y1
	VPADDD     Y1, Y0, Y0
	VPSHUFD    $0xff, Y0, Y1
	VPERM2I128 $0x08, Y1, Y1, Y1
	VPADDD     Y1, Y0, Y0
	VPERMD     Y0, Y6, Y2
	VPADDD     Y4, Y0, Y0
	VPADDD     Y2, Y4, Y4
	VMOVDQU    Y0, (DI)
	ADDQ       $32, DI
	DECQ       CX
	JNZ        loop
	VZEROUPPER
	RET

#define EMIT_BYTE \
	MOVBLZX BX, AX; \
	SHRL    $8, BX; \
	EMIT

TEXT ·selectByteAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         text+8(FP), SI
	MOVQ         groups+16(FP), CX
	VMOVQ        c+24(FP), X4
	VPBROADCASTB X4, Y4
	MOVQ         places+40(FP), R8
	PLACES
	VMOVQ        base+32(FP), X6
	VPBROADCASTD X6, Y6

loop:
	VPCMPEQB  (SI), Y4, Y1
	VPMOVMSKB Y1, BX
	EMIT_BYTE
	EMIT_BYTE
	EMIT_BYTE
	EMIT_BYTE
	ADDQ      $32, SI
	DECQ      CX
	JNZ       loop
	MOVQ      DX, ret+48(FP)
	VZEROUPPER
	RET

// A run is filled in whole strides of 32, and the next overwrites the excess.
TEXT ·fillRunsAVX2(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ ends+8(FP), SI
	MOVQ values+16(FP), BX
	MOVQ runs+24(FP), CX
	XORQ DX, DX

run:
	MOVL         (SI), AX
	VPBROADCASTD (BX), Y0

stride:
	VMOVDQU Y0, (DI)(DX*4)
	VMOVDQU Y0, 32(DI)(DX*4)
	VMOVDQU Y0, 64(DI)(DX*4)
	VMOVDQU Y0, 96(DI)(DX*4)
	ADDQ    $32, DX
	CMPQ    DX, AX
	JB      stride
	MOVQ    AX, DX
	ADDQ    $4, SI
	ADDQ    $4, BX
	DECQ    CX
	JNZ     run
	VZEROUPPER
	RET

// The rows of lanes are the least, the greatest, the repeats and the falls.
TEXT ·surveyAVX2(SB), NOSPLIT, $0-24
	MOVQ         words+0(FP), SI
	MOVQ         groups+8(FP), CX
	MOVQ         lanes+16(FP), DI
	VPBROADCASTQ (SI), Y4
	VMOVDQU      Y4, Y5
	VPXOR        Y6, Y6, Y6
	VPXOR        Y7, Y7, Y7

loop:
	VMOVDQU   (SI), Y0
	VMOVDQU   8(SI), Y1
	VPCMPGTQ  Y1, Y4, Y2
	VPCMPGTQ  Y5, Y1, Y3
	VBLENDVPD Y2, Y1, Y4, Y4
	VBLENDVPD Y3, Y1, Y5, Y5
	VPCMPEQQ  Y1, Y0, Y2
	VPCMPGTQ  Y1, Y0, Y3
	VPSUBQ    Y2, Y6, Y6
	VPSUBQ    Y3, Y7, Y7
	ADDQ      $32, SI
	DECQ      CX
	JNZ       loop
	VMOVDQU   Y4, (DI)
	VMOVDQU   Y5, 32(DI)
	VMOVDQU   Y6, 64(DI)
	VMOVDQU   Y7, 96(DI)
	VZEROUPPER
	RET

// TALLY adds float number i and a 1 to stripe i of its group.
#define TALLY(i) \
	MOVL    (4*i)(SI), AX;            \
	SHLQ    $6, AX;                   \
	VMOVLPD (8*i)(BX), X1, X0;        \
	VADDPD  (16*i)(DI)(AX*1), X0, X0; \
	VMOVUPD X0, (16*i)(DI)(AX*1)

TEXT ·tallyAVX2(SB), NOSPLIT, $0-32
	MOVQ     stripes+0(FP), DI
	MOVQ     ids+8(FP), SI
	MOVQ     floats+16(FP), BX
	MOVQ     groups+24(FP), CX
	MOVQ     $0x3ff0000000000000, AX
	VMOVQ    AX, X1
	VMOVDDUP X1, X1

loop:
	TALLY(0)
	TALLY(1)
	TALLY(2)
	TALLY(3)
	ADDQ $16, SI
	ADDQ $32, BX
	DECQ CX
	JNZ  loop
	RET
