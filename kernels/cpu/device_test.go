package cpu

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"lmx/kernels"

	"lmx/kernels/cpu/internal/simd"
)

func TestEnvironmentChoosesTheLevel(t *testing.T) {
	numerics := map[string]bool{}
	for _, l := range simd.SupportedLevels() {
		t.Setenv("LMX_CPU", strings.ToUpper(l.Name))
		for _, weights := range []kernels.DType{0, kernels.BF16, kernels.F16} {
			d, err := Open(Options{Threads: 2, Weights: weights})
			if err != nil {
				t.Fatal(err)
			}
			info := d.Info()
			if info.Name != "cpu ("+l.Title+", 2 threads)" || len(info.Warnings) > 0 || info.Memory <= 0 || numerics[info.Numerics] {
				t.Errorf("%s with %v weights: %+v", l.Name, weights, info)
			}
			numerics[info.Numerics] = true
			d.Close()
		}
	}
	t.Setenv("LMX_CPU", "mmx")
	if _, err := Open(Options{}); err == nil || !strings.Contains(err.Error(), `LMX_CPU is "mmx"`) {
		t.Errorf("an unknown level gave %v", err)
	}
}

func TestNumericsIgnoresThreads(t *testing.T) {
	one, many := openLevel(t, &simd.GoLevel, Options{Threads: 1}), openLevel(t, &simd.GoLevel, Options{Threads: 4, Weights: kernels.F32})
	if one.info.Numerics != many.info.Numerics {
		t.Errorf("%s and %s differ", one.info.Numerics, many.info.Numerics)
	}
}

func TestSelfTestReplacesAFaultyLevel(t *testing.T) {
	good := simd.SupportedLevels()[0]
	shallow := func(product func(*simd.Tile)) func(*simd.Tile) {
		return func(t *simd.Tile) {
			t.Depth--
			product(t)
			t.Depth++
		}
	}
	faults := map[string]func(*simd.Level){
		"scatteredProduct": func(l *simd.Level) { l.ScatteredProduct = shallow(good.ScatteredProduct) },
		"laneProducts":     func(l *simd.Level) { l.LaneProducts = func(*[pageSize]float32, []float32, []float32, int) {} },
		"sum":              func(l *simd.Level) { l.Sum = func(x []float32) float32 { return good.Sum(x[1:]) } },
		"sumSquares": func(l *simd.Level) {
			l.SumSquares = func(x []float32, _ float32) float32 { return good.SumSquares(x, 0) }
		},
		"normalize": func(l *simd.Level) {
			l.Normalize = func(dst, x, _, _ []float32, m, s float32) { good.Affine(dst, x, m, s) }
		},
		"affine":    func(l *simd.Level) { l.Affine = func(dst, x []float32, _, s float32) { good.Affine(dst, x, 0, s) } },
		"addScaled": func(l *simd.Level) { l.AddScaled = func(dst, x []float32, _ float32) { good.AddScaled(dst, x, 1) } },
		"rotate":    func(l *simd.Level) { l.Rotate = func(a, b, cos, sin []float32) { good.Rotate(a, b, sin, cos) } },
		"maximum":   func(l *simd.Level) { l.Maximum = func([]float32) float32 { return 0 } },
		"expSum": func(l *simd.Level) {
			l.ExpSum = func(dst, x []float32, m, _ float32) float32 { return good.ExpSum(dst, x, m, 1) }
		},
		"product mxfp4": func(l *simd.Level) { l.PanelProduct[kernels.MXFP4] = func(*simd.Tile) {} },
		"firstAbove":    func(l *simd.Level) { l.FirstAbove = func(x []float32, _ float32) int { return len(x) } },
	}
	for dtype := kernels.F32; dtype <= kernels.F16; dtype++ {
		faults["product "+dtype.String()] = func(l *simd.Level) { l.PanelProduct[dtype] = shallow(good.PanelProduct[dtype]) }
	}
	for f := kernels.SiLU; f <= kernels.ClampedSwiGLU; f++ {
		faults["activation "+string('0'+rune(f))] = func(l *simd.Level) { l.Activate[f] = good.Activate[f%kernels.ClampedSwiGLU+1] }
	}
	for name, spoil := range faults {
		t.Run(name, func(t *testing.T) {
			faulty := *good
			faulty.Title = "faulty"
			spoil(&faulty)
			d, err := open(Options{Threads: 1}, []*simd.Level{&faulty, &simd.GoLevel})
			if err != nil {
				t.Fatal(err)
			}
			defer d.Close()
			info := d.Info()
			if info.Name != "cpu (plain Go, 1 thread)" || len(info.Warnings) != 1 || !strings.Contains(info.Warnings[0], "faulty routines failed") {
				t.Errorf("opened as %+v", info)
			}
			if _, err := open(Options{}, []*simd.Level{&faulty}); err == nil {
				t.Error("opened with no working level")
			}
		})
	}
}

// everyOp has each op at a size that is shared between threads.
func (r rig) everyOp() []kernels.Op {
	x, w := r.tensor(203, 512), r.load(r.matrix(kernels.BF16, 333, 512))
	pairs := r.attentionOp(3, 35, 35, 4, 4)
	pairs.Causal, pairs.Relative = false, kernels.Relative{Keys: r.tensor(256, 99), Queries: r.tensor(256, 99)}
	return append(r.rowOps(40),
		&kernels.MatMul{Out: r.tensor(203, 333), X: x, W: w, Accumulate: true},
		&kernels.MatMul{Out: r.tensor(1, 333), X: x.SliceRows(5, 1), W: w},
		r.attentionOp(2, 50, 70, 6, 2), pairs,
		&kernels.AttentionScores{Attention: *pairs, Chosen: r.ints(2, 0, 3, 2, 34), Scores: r.tensor(2, 4*35)},
		&kernels.AttentionSoftmax{X: r.tensor(2, 4*35), Visible: r.ints(2, 0, 3, 2, 34), Sinks: r.tensor(1, 4), Heads: 4},
		&kernels.AttentionMix{Attention: *pairs, Chosen: r.ints(2, 0, 3, 2, 34), Weights: r.tensor(2, 4*35)},
		&kernels.Hook{X: x, Vectors: r.tensor(1, 512), Table: r.ints(kernels.HookColumns, kernels.HookProject, 1, 0, 512, 0, 0x3f800000)},
	)
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		var want [][]byte
		for _, threads := range []int{1, 2, 16} {
			r := newRig(t, l, Options{Threads: threads})
			r.must(r.Run(r.everyOp()))
			var got [][]byte
			for b := range r.live {
				got = append(got, b.data)
			}
			slices.SortFunc(got, bytes.Compare)
			if want == nil {
				want = got
			} else if !slices.EqualFunc(got, want, bytes.Equal) {
				t.Errorf("%d threads differ from one", threads)
			}
		}
	})
}

func TestRunAllocatesNothing(t *testing.T) {
	r := newRig(t, simd.SupportedLevels()[0], Options{Threads: 2})
	ops := r.everyOp()
	// The average is rounded down, which passes over the growth of each worker's scratch.
	if allocations := testing.AllocsPerRun(50, func() { r.must(r.Run(ops)) }); allocations > 0 {
		t.Errorf("%v allocations for %d ops", allocations, len(ops))
	}
}

// A long X is cut into blocks of rows, which the conformance cases are too small to reach.
func TestBlocksOfRowsMatchSingleRows(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		r := newRig(t, l, Options{Threads: 3})
		for _, cols := range []int{1024, 1031} {
			const rows, outputs = 301, 70
			x, w := r.tensor(rows, cols), r.load(r.matrix(kernels.F16, outputs, cols))
			whole, apart := r.tensor(rows, outputs), r.tensor(rows, outputs)
			ops := []kernels.Op{&kernels.MatMul{Out: whole, X: x, W: w}}
			for row := range rows {
				ops = append(ops, &kernels.MatMul{Out: apart.SliceRows(row, 1), X: x.SliceRows(row, 1), W: w})
			}
			r.must(r.Run(ops))
			if !bytes.Equal(whole.Buffer.(*buffer).data, apart.Buffer.(*buffer).data) {
				t.Errorf("with %d columns, the bits differ", cols)
			}
		}
	})
}

// A batch cuts a deep product into slices and a long sequence into chunks, and a lone row does neither.
func TestCuttingALongSumKeepsItsBits(t *testing.T) {
	eachLevel(t, func(t *testing.T, l *simd.Level) {
		r := newRig(t, l, Options{Threads: 1})
		const rows, outputs, depth = 29, 40, 2*maxSliceDepth + 37
		for _, format := range []kernels.DType{0, kernels.I8, kernels.I4} {
			m := r.matrix(kernels.F16, outputs, depth)
			m.Quantized = format
			batch := kernels.MatMul{Out: r.tensor(rows, outputs), X: r.tensor(rows, depth), W: r.load(m), Bias: r.tensor(1, outputs), Accumulate: true}
			alone, out := batch, r.tensor(rows, outputs)
			r.must(r.Run([]kernels.Op{&kernels.Copy{Dst: out, Src: batch.Out}, &batch}))
			for row := range rows {
				alone.Out, alone.X = out.SliceRows(row, 1), batch.X.SliceRows(row, 1)
				if r.must(r.Run([]kernels.Op{&alone})); !slices.Equal(floatRow(&out, row), floatRow(&batch.Out, row)) {
					t.Fatalf("%v: row %d of a product differs when it is alone", format, row)
				}
			}
		}

		// The first queries have too few keys for chunks, when they are alone.
		const queries, keys = 90, cachedBytes/(8*64) + 45
		batch := r.attentionOp(1, queries, keys, 6, 2)
		r.must(r.Run([]kernels.Op{batch}))
		for query := 0; query < queries; query += 11 {
			alone := *batch
			alone.Out, alone.Sequences = r.tensor(queries, batch.Out.Cols), r.ints(kernels.SequenceColumns, int32(query), 1, int32(keys-queries+query+1), 0)
			if r.must(r.Run([]kernels.Op{&alone})); !slices.Equal(floatRow(&alone.Out, query), floatRow(&batch.Out, query)) {
				t.Fatalf("query %d differs when it is alone", query)
			}
		}
	})
}

func TestWeightsAreRoundedAtLoad(t *testing.T) {
	const value = 1 + 0x1p-7 + 0x1p-8 + 0x1p-11 + 0x1p-20
	for dtype, want := range map[kernels.DType]float32{
		0: value, kernels.F32: value, kernels.BF16: 1 + 0x1p-6, kernels.F16: 1 + 0x1p-7 + 0x1p-8 + 0x1p-10,
	} {
		r := newRig(t, simd.SupportedLevels()[0], Options{Weights: dtype})
		parts := []kernels.Part{{Data: kernels.Bytes([]float32{value}), DType: kernels.F32, Rows: 1, Cols: 1, RowStride: 1, ColStride: 1}}
		packed, lookup := r.load(kernels.Matrix{Parts: parts}), r.load(kernels.Matrix{Parts: parts, LookupOnly: true})
		one, out := r.tensor(1, 1), r.tensor(3, 1)
		r.must(r.Upload(one, kernels.Bytes([]float32{1})))
		r.must(r.Run([]kernels.Op{
			&kernels.MatMul{Out: out.SliceRows(0, 1), X: one, W: packed},
			&kernels.Embed{Out: out.SliceRows(1, 1), Table: packed, IDs: r.ints(1, 0), Scale: 1},
			&kernels.Embed{Out: out.SliceRows(2, 1), Table: lookup, IDs: r.ints(1, 0), Scale: 1},
		}))
		var got [3]float32
		r.must(r.Download(kernels.Bytes(got[:]), out))
		if got != [3]float32{want, want, want} {
			t.Errorf("%v weights gave %v, want %v", dtype, got, want)
		}
	}
}

func TestMistakesAreErrors(t *testing.T) {
	r := newRig(t, simd.SupportedLevels()[0], Options{})
	x, freed, m := r.tensor(2, 8), r.tensor(2, 8), r.matrix(kernels.F32, 8, 8)
	w, freedWeight, lookup := r.load(m), r.load(m), r.load(kernels.Matrix{Parts: m.Parts, LookupOnly: true})
	r.Free(freed.Buffer)
	r.Free(freedWeight.Buffer)
	beyond := x
	beyond.Offset = 4
	lostPage := r.attentionOp(1, 1, 20, 1, 1)
	lostPage.Pages = r.ints(1, 0, 2)
	shortBias := r.attentionOp(1, 1, 20, 1, 1)
	shortBias.Relative.Bias = r.tensor(1, 37)
	for message, op := range map[string]kernels.Op{
		"IDs holds 8":                &kernels.Embed{Out: x, Table: w, IDs: r.ints(1, 0, 8)},
		"Out is f32 [1, 8]":          &kernels.MatMul{Out: x.SliceRows(0, 1), X: x, W: w},
		"a live weight":              &kernels.MatMul{Out: x, X: x, W: freedWeight},
		"not for lookups":            &kernels.MatMul{Out: x, X: x, W: lookup},
		"Src does not lie within":    &kernels.Add{Dst: x, Src: freed},
		"Dst does not lie within":    &kernels.Add{Dst: beyond, Src: x},
		"DstRows holds -1":           &kernels.Copy{Dst: x, Src: x, DstRows: r.ints(1, -1)},
		"a known function":           &kernels.Activate{Out: x, X: x},
		"Pages holds 2":              lostPage,
		"bias that covers every":     shortBias,
		"an entry's column holds 5":  &kernels.Hook{X: x, Table: r.ints(kernels.HookColumns, kernels.HookScale, 0, 5, 4, 0, 0)},
		"number to select holds 9, ": &kernels.TopK{X: x, Values: r.tensor(2, 9), Indices: r.ints(9, counting(18)...)},
	} {
		if err := r.Run([]kernels.Op{op}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want an error with %q", err, message)
		}
	}
	m.Parts[0].Rows++
	if _, err := r.Load(m); err == nil {
		t.Error("loaded a matrix larger than its data")
	}
	if _, err := r.Alloc(kernels.F32, 1<<40, 1<<40); err == nil {
		t.Error("allocated a size that overflows")
	}
	if err := r.Upload(x, make([]byte, 60)); err == nil {
		t.Error("uploaded too few bytes")
	}
	if _, err := Open(Options{Threads: -1}); err == nil {
		t.Error("opened with -1 threads")
	}
}

func TestWeightsShareASlabUntilTheLastIsFreed(t *testing.T) {
	r := newRig(t, &simd.GoLevel, Options{})
	m := r.matrix(kernels.F32, 256, 256)
	first, second := r.load(m), r.load(m)
	panels := second.Buffer.(*weight).panels
	if r.slab == nil || r.slab.users != 2 {
		t.Fatal("the weights do not share a slab")
	}
	before := bytes.Clone(panels.data)
	r.Free(first.Buffer)
	if !bytes.Equal(panels.data, before) {
		t.Error("freeing one weight changed the other")
	}
	if r.Free(second.Buffer); r.slab != nil {
		t.Error("the slab outlived its weights")
	}
}
