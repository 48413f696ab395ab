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
	one, out, most := [3]int{1, 1, 1}, alloc(t, d, 3), d.Properties().MaxSharedBytes
	args := []uint64{out, 40}
	check(t, d.Launch(f, [3]int{3, 1, 1}, one, most, args))
	got := make([]byte, 3)
	check(t, d.Download(got, out))
	if want := []byte{40, 41, 42}; !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	wantError(t, d.Launch(f, one, one, most+1, args), "shared memory")
	wantError(t, d.Launch(f, [3]int{4, 1, 1}, one, 0, args), "count")
	wantError(t, Simulated().Launch(f, one, one, 0, args), "not compiled for this device")
	_, err = d.Compile(countPTX, "absent")
	wantError(t, err, "compiling absent")
}
