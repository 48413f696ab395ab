package ptxsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"lmx/verify/ptxsim/internal/syntax"
)

// A Kernel is one entry of a PTX module, decoded. It can be launched on any number of GPUs at once.
type Kernel struct {
	name          string
	code          []instruction
	parameters    int // that are not tensor maps
	maps          int
	hopper        bool // its target is sm_90 or sm_90a
	clusterBlocks int
	maxThreads    int
	requiredBlock [3]int

	registers      []string // their names
	writtenAtStart []laneMask
	constants      map[uint64]register
	launchSpecials []special
	blockSpecials  []special // the same in every lane

	staticShared      int
	sharedVariables   []sharedVariable
	smallestShared    int  // the bytes of the narrowest access to shared memory
	blocksCommunicate bool // through global atomics or volatile accesses, so they must run in order

	sums map[register]bool // the registers in which a wgmma adds

	idle sync.Pool // of *cluster
}

// A register indexes a warp's registers. Constants and special registers have them too.
type register int32

const noRegister register = -1

type instruction struct {
	execute       execution
	guard         condition
	reads, writes []register
	// participants, if set, returns the lanes that must execute the instruction together with those in mask.
	participants func(w *warp, mask laneMask) laneMask
	line         int
	text         string
}

// An execution carries out an instruction in some lanes of a warp.
type execution func(w *warp, mask laneMask)

// opcodes maps the first word of an instruction to its decoder. Each family of instructions lists its own.
var opcodes = func() map[string]func(*decoder) execution {
	all := map[string]func(*decoder) execution{}
	for _, family := range []map[string]func(*decoder) execution{
		arithmeticOpcodes, bitOpcodes, compareOpcodes, moveOpcodes, memoryOpcodes,
		collectiveOpcodes, matrixOpcodes, controlOpcodes,
	} {
		maps.Copy(all, family)
	}
	return all
}()

// Compile decodes one entry of a PTX module. It refuses, by line, any instruction or modifier that it does not model.
func Compile(ptx, entry string) (k *Kernel, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case syntax.SourceError:
			k, err = nil, fmt.Errorf("ptxsim: kernel %s, line %d: %s", entry, cause.Line, cause.Message)
		default:
			panic(cause)
		}
	}()
	entries := syntax.Parse(ptx)
	e := entries[entry]
	if e == nil {
		return nil, fmt.Errorf("ptxsim: the module has no entry %q, only [%s]",
			entry, strings.Join(slices.Sorted(maps.Keys(entries)), ", "))
	}
	k = &Kernel{
		name: entry, parameters: e.Parameters, maxThreads: e.MaxThreads, requiredBlock: e.RequiredBlock,
		maps: e.Maps, hopper: e.Hopper, clusterBlocks: e.ClusterBlocks, constants: map[uint64]register{}, smallestShared: 16, sums: map[register]bool{},
	}
	d := &decoder{kernel: k, allocated: map[registerKey]register{}, placed: map[*syntax.Symbol]uint64{}}
	for i := range e.Statements {
		k.code = append(k.code, d.decode(&e.Statements[i]))
	}
	k.guardSums()
	k.idle.New = func() any { return newCluster(k) }
	return k, nil
}

func (k *Kernel) newRegister(name string, written laneMask) register {
	k.registers = append(k.registers, name)
	k.writtenAtStart = append(k.writtenAtStart, written)
	return register(len(k.registers) - 1)
}

func (k *Kernel) constant(value uint64) register {
	r, ok := k.constants[value]
	if !ok {
		r = k.newRegister(fmt.Sprint(value), allLanes)
		k.constants[value] = r
	}
	return r
}

func (k *Kernel) isConstant(r register, value uint64) bool {
	held, ok := k.constants[value]
	return ok && held == r
}
