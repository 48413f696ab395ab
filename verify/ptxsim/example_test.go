package ptxsim_test

import (
	"fmt"
	"log"

	"lmx/verify/ptxsim"
)

func Example() {
	kernel, err := ptxsim.Compile(`
.visible .entry square(.param .u64 out) {
    .reg .u64 %at;
    .reg .u32 %i;
    ld.param.u64 %at, [out];
    mov.u32 %i, %tid.x;
    mad.wide.u32 %at, %i, 1, %at;
    mul.lo.u32 %i, %i, %i;
    st.global.u8 [%at], %i;
}`, "square")
	if err != nil {
		log.Fatal(err)
	}
	gpu, squares := ptxsim.New(), make([]byte, 5)
	out, err := gpu.Alloc(len(squares))
	if err != nil {
		log.Fatal(err)
	}
	for _, threads := range []int{5, 6} {
		fmt.Println(gpu.Launch(kernel, ptxsim.Call{Grid: [3]int{1, 1, 1}, Block: [3]int{threads, 1, 1}, Args: []uint64{out}}))
	}
	if err := gpu.Download(squares, out); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d\n", squares)
	// Output:
	// <nil>
	// ptxsim: kernel square, line 9, block [0 0 0], thread [5 0 0]: out of bounds: 1 bytes at offset 5 are outside a global allocation of 5 bytes, in `st.global.u8 [%at], %i`
	// [0 1 4 9 16]
}
