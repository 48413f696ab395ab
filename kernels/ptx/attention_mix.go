package ptx

import (
	"fmt"

	"lmx/kernels"
)

// AttentionMix is attention_mix.ptx.
type AttentionMix struct {
	staticShared
	T kernels.DType
}

func (AttentionMix) file() string   { return "attention_mix.ptx" }
func (k AttentionMix) Name() string { return fmt.Sprintf("attention_mix_%v", k.T) }
func (AttentionMix) Threads() int   { return 64 }
