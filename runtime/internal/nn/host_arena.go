package nn

import (
	"reflect"

	"lmx/kernels"
)

// A hostArena is host memory of one type, which each pass uses again, so that a step of decoding allocates nothing.
type hostArena[T any] struct{ items []T }

func (p *hostArena[T]) reset() {
	clear(p.items)
	p.items = p.items[:0]
}

// HostSlice returns zeroed host memory that lasts until the next Begin.
func HostSlice[T any](p *Pass, count int) []T {
	mine, ok := p.hostArenas[reflect.TypeFor[T]()].(*hostArena[T])
	if !ok {
		mine = &hostArena[T]{}
		p.hostArenas[reflect.TypeFor[T]()] = mine
	}
	if len(mine.items)+count > cap(mine.items) {
		mine.items = make([]T, 0, 2*cap(mine.items)+count)
	}
	first := len(mine.items)
	mine.items = mine.items[:first+count]
	return mine.items[first : first+count : first+count]
}

// Record is Add for an op that lives in lent memory.
func Record[T any, Op interface {
	*T
	kernels.Op
}](p *Pass, op T) Op {
	kept := Op(&HostSlice[T](p, 1)[0])
	*kept = op
	p.Add(kept)
	return kept
}
