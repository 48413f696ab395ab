package driver

import (
	"bytes"
	"testing"
)

// Block b stores the byte first + b at out[b].
const countPTX = `.version 8.0
.target sm_80
.address_size 64
.visible .entry count(.param .u64 out, .param .u32 first)
{
	.reg .u32 %block, %value;
	.reg .u64 %out, %offset;
	ld.param.u64 %out, [out];
	ld.param.u32 %value, [first];
	mov.u32 %block, %ctaid.x;
	add.u32 %value, %value, %block;
	cvt.u64.u32 %offset, %block;
	add.u64 %out, %out, %offset;
	st.global.u8 [%out], %value;
	ret;
}`

func TestSimulatedMemory(t *testing.T) {
	d := Simulated()
	checkCopies(t, d)
	_, err := d.Alloc(d.Properties().FreeMemory + 1)
	wantError(t, err, "free")
	checkClose(t, d)
}

func TestSimulatedLaunch(t *testing.T) {
	d := Simulated()
	f, err := d.Compile(countPTX, "count")
	check(t, err)
	const most = 163 << 10 // an A100's shared memory
	out := alloc(t, d, 3)
	launch := func(blocks, shared int, first uint64) []Launch {
		return []Launch{{Function: f, Grid: [3]int{blocks, 1, 1}, Threads: 1, SharedBytes: shared, Args: []uint64{out, first}}}
	}
	check(t, d.Launch(launch(3, most, 40)))
	if got, want := download(t, d, out, 3), []byte{40, 41, 42}; !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	checkGraph(t, d, launch(1, 0, 9), func() bool { return download(t, d, out, 1)[0] == 9 })

	wantError(t, d.Launch(launch(1, most+1, 0)), "shared memory")
	wantError(t, d.Launch(launch(4, 0, 0)), "count")
	wantError(t, Simulated().Launch(launch(1, 0, 0)), "not compiled for this device")
	_, err = d.Compile(countPTX, "absent")
	wantError(t, err, "compiling absent")
}
