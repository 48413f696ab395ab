package ptxsim_test

import (
	"encoding/binary"
	"math"
	"testing"

	"lmx/verify/ptxsim"
)

// A device is a GPU whose errors fail the test.
type device struct {
	*ptxsim.GPU
	t testing.TB
}

func newDevice(t testing.TB) device { return device{ptxsim.New(), t} }

func (d device) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d device) alloc(bytes int) uint64 {
	d.t.Helper()
	address, err := d.Alloc(bytes)
	d.check(err)
	return address
}

func (d device) upload(values any) uint64 {
	d.t.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, values)
	d.check(err)
	address := d.alloc(len(data))
	d.check(d.Upload(address, data))
	return address
}

func download[T any](d device, address uint64, n int) []T {
	d.t.Helper()
	values := make([]T, n)
	data := make([]byte, binary.Size(values))
	d.check(d.Download(data, address))
	_, err := binary.Decode(data, binary.LittleEndian, values)
	d.check(err)
	return values
}

func expectClose(t *testing.T, got []float32, want []float64, tolerance float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(float64(got[i])-want[i]) <= tolerance) {
			t.Fatalf("element %d is %g, want %g ± %g", i, got[i], want[i], tolerance)
		}
	}
}

// inKernel wraps a body in a kernel "test" with the pointers %in and %out, the thread's number in %t and %lane,
// %mine and %next as the addresses of its word in tile and of its neighbour's, and some free registers.
func inKernel(body string) string {
	return `.version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.visible .entry test(.param .u64 in, .param .u64 out) {
	.shared .align 16 .b8 tile[1024];
	.reg .b64 %in, %out, %d<4>;  .reg .b32 %t, %lane, %mine, %next, %r<10>;  .reg .b16 %h<4>;  .reg .pred %p<4>;
	ld.param.u64 %in, [in];  ld.param.u64 %out, [out];  mov.u32 %t, %tid.x;  mov.u32 %lane, %laneid;
	mov.u32 %mine, tile;  mad.lo.u32 %mine, %t, 4, %mine;  xor.b32 %next, %mine, 4;
` + body + "\n}\n"
}

const firstBodyLine = 10

// runBody runs one block of inKernel(body), with 64 bytes of dynamic shared memory. %in points to the 256 words
// 1000, 1001, …, and %out to 1024 uninitialised bytes.
func (d device) runBody(body string, threads int) (out uint64, err error) {
	d.t.Helper()
	k, err := ptxsim.Compile(inKernel(body), "test")
	d.check(err)
	words := make([]uint32, 256)
	for i := range words {
		words[i] = uint32(1000 + i)
	}
	out = d.alloc(1024)
	return out, d.Launch(k, ptxsim.Call{Grid: [3]int{1, 1, 1}, Block: [3]int{threads, 1, 1}, SharedBytes: 64, Args: []uint64{d.upload(words), out}})
}
