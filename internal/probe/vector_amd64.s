#include "textflag.h"

// for j := range x { result += x[j] * y[j] }
TEXT ·dotAVX2(SB), NOSPLIT, $0-56
	MOVQ   x_base+0(FP), SI
	MOVQ   x_len+8(FP), CX
	MOVQ   y_base+24(FP), DI
	VXORPD Y0, Y0, Y0
	VXORPD Y1, Y1, Y1
	VXORPD Y2, Y2, Y2
	VXORPD Y3, Y3, Y3

sixteen:
	CMPQ        CX, $16
	JLT         four
	VMOVUPD     (SI), Y4
	VMOVUPD     32(SI), Y5
	VMOVUPD     64(SI), Y6
	VMOVUPD     96(SI), Y7
	VFMADD231PD (DI), Y4, Y0
	VFMADD231PD 32(DI), Y5, Y1
	VFMADD231PD 64(DI), Y6, Y2
	VFMADD231PD 96(DI), Y7, Y3
	ADDQ        $128, SI
	ADDQ        $128, DI
	SUBQ        $16, CX
	JMP         sixteen

four:
	CMPQ        CX, $4
	JLT         reduce
	VMOVUPD     (SI), Y4
	VFMADD231PD (DI), Y4, Y0
	ADDQ        $32, SI
	ADDQ        $32, DI
	SUBQ        $4, CX
	JMP         four

reduce:
	VADDPD       Y1, Y0, Y0
	VADDPD       Y3, Y2, Y2
	VADDPD       Y2, Y0, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VHADDPD      X0, X0, X0

one:
	TESTQ       CX, CX
	JEQ         done
	VMOVSD      (SI), X4
	VFMADD231SD (DI), X4, X0
	ADDQ        $8, SI
	ADDQ        $8, DI
	DECQ        CX
	JMP         one

done:
	VZEROUPPER
	MOVSD X0, ret+48(FP)
	RET

#define ADD_SCALED(at, r) \
	VMOVUPD     at(SI), r;     \
	VFMADD213PD at(DI), Y0, r; \
	VMOVUPD     r, at(DI)

// for j := range x { sum[j] += times * x[j] }
TEXT ·addScaledAVX2(SB), NOSPLIT, $0-56
	MOVQ         sum_base+0(FP), DI
	VBROADCASTSD times+24(FP), Y0
	MOVQ         x_base+32(FP), SI
	MOVQ         x_len+40(FP), CX

sixteen:
	CMPQ CX, $16
	JLT  four
	ADD_SCALED(0, Y1)
	ADD_SCALED(32, Y2)
	ADD_SCALED(64, Y3)
	ADD_SCALED(96, Y4)
	ADDQ $128, SI
	ADDQ $128, DI
	SUBQ $16, CX
	JMP  sixteen

four:
	CMPQ CX, $4
	JLT  one
	ADD_SCALED(0, Y1)
	ADDQ $32, SI
	ADDQ $32, DI
	SUBQ $4, CX
	JMP  four

one:
	TESTQ       CX, CX
	JEQ         done
	VMOVSD      (SI), X1
	VFMADD213SD (DI), X0, X1
	VMOVSD      X1, (DI)
	ADDQ        $8, SI
	ADDQ        $8, DI
	DECQ        CX
	JMP         one

done:
	VZEROUPPER
	RET

// for j := range x { sum[j] += times * x[j] * x[j] }
TEXT ·addSquaresAVX2(SB), NOSPLIT, $0-56
	MOVQ         sum_base+0(FP), DI
	VBROADCASTSD times+24(FP), Y0
	MOVQ         x_base+32(FP), SI
	MOVQ         x_len+40(FP), CX

four:
	CMPQ        CX, $4
	JLT         one
	VMOVUPD     (SI), Y1
	VMULPD      Y1, Y1, Y1
	VFMADD213PD (DI), Y0, Y1
	VMOVUPD     Y1, (DI)
	ADDQ        $32, SI
	ADDQ        $32, DI
	SUBQ        $4, CX
	JMP         four

one:
	TESTQ       CX, CX
	JEQ         done
	VMOVSD      (SI), X1
	VMULSD      X1, X1, X1
	VFMADD213SD (DI), X0, X1
	VMOVSD      X1, (DI)
	ADDQ        $8, SI
	ADDQ        $8, DI
	DECQ        CX
	JMP         one

done:
	VZEROUPPER
	RET

#define ROW(x, a, b, c) \
	VMOVUPD     x, Y3     \
	VFMADD231PD Y0, Y3, a \
	VFMADD231PD Y1, Y3, b \
	VFMADD231PD Y2, Y3, c

// TOTALS stores the sum of the lanes of each of four vectors.
#define TOTALS(a, b, c, d, to) \
	VHADDPD    b, a, a         \
	VHADDPD    d, c, c         \
	VPERM2F128 $0x20, c, a, Y0 \
	VPERM2F128 $0x31, c, a, Y1 \
	VADDPD     Y1, Y0, Y0      \
	VMOVUPD    Y0, to

// for a, b := range 4, 3 { sums[a][b] = dot(x[a*stride:][:depth], y[b*stride:][:depth]) }
TEXT ·dotTileAVX2(SB), NOSPLIT, $0-72
	MOVQ   sums+0(FP), AX
	MOVQ   x_base+8(FP), SI
	MOVQ   y_base+32(FP), DI
	MOVQ   stride+56(FP), DX
	MOVQ   depth+64(FP), CX
	SHLQ   $3, DX
	LEAQ   (DX)(DX*2), BX
	VXORPD Y4, Y4, Y4
	VXORPD Y5, Y5, Y5
	VXORPD Y6, Y6, Y6
	VXORPD Y7, Y7, Y7
	VXORPD Y8, Y8, Y8
	VXORPD Y9, Y9, Y9
	VXORPD Y10, Y10, Y10
	VXORPD Y11, Y11, Y11
	VXORPD Y12, Y12, Y12
	VXORPD Y13, Y13, Y13
	VXORPD Y14, Y14, Y14
	VXORPD Y15, Y15, Y15

four:
	SUBQ    $4, CX
	JLT     reduce
	VMOVUPD (DI), Y0
	VMOVUPD (DI)(DX*1), Y1
	VMOVUPD (DI)(DX*2), Y2
	ROW((SI), Y4, Y5, Y6)
	ROW((SI)(DX*1), Y7, Y8, Y9)
	ROW((SI)(DX*2), Y10, Y11, Y12)
	ROW((SI)(BX*1), Y13, Y14, Y15)
	ADDQ    $32, SI
	ADDQ    $32, DI
	JMP     four

reduce:
	TOTALS(Y4, Y5, Y6, Y7, 0(AX))
	TOTALS(Y8, Y9, Y10, Y11, 32(AX))
	TOTALS(Y12, Y13, Y14, Y15, 64(AX))
	VZEROUPPER
	RET
