package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"lmx/safetensors"
)

// A shape is the size of a Llama.
type shape struct {
	layers, hidden, intermediate, heads, kvHeads, vocabulary, context int
	tied                                                              bool
}

var shapes = map[string]shape{
	"llama-3.1-8b": {layers: 32, hidden: 4096, intermediate: 14336, heads: 32, kvHeads: 8, vocabulary: 128256, context: 131072},
	"llama-3.2-1b": {layers: 16, hidden: 2048, intermediate: 8192, heads: 32, kvHeads: 8, vocabulary: 128256, context: 131072, tied: true},
	"tiny":         {layers: 1, hidden: 16, intermediate: 24, heads: 2, kvHeads: 1, vocabulary: 32, context: 4},
}

const (
	bf16Bytes  = 2
	noiseSlack = 1 << 20 // elements beyond the largest matrix, so that each can start somewhere else
	writers    = 4
)

func weightsCommand(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("weights", flag.ExitOnError)
	name := flags.String("shape", "llama-3.1-8b", "llama-3.1-8b, llama-3.2-1b or tiny")
	_ = flags.Parse(args) // it exits on an error
	s, known := shapes[*name]
	if !known || flags.NArg() != 1 {
		return errors.New("usage: gpucheck weights [-shape llama-3.1-8b|llama-3.2-1b|tiny] DIR")
	}
	// A new folder only: these files bear the names of a real checkpoint's.
	if err := os.Mkdir(flags.Arg(0), 0o777); err != nil {
		return err
	}
	if err := s.write(flags.Arg(0)); err != nil {
		return err
	}
	fmt.Fprintf(out, "wrote %d random bf16 weights in the shape %s\n", s.parameters(), *name)
	return nil
}

// shards lists the sizes of each file's tensors.
func (s shape) shards() []map[string][]int {
	shards := []map[string][]int{
		{"model.embed_tokens.weight": {s.vocabulary, s.hidden}},
		{"lm_head.weight": {s.vocabulary, s.hidden}, "model.norm.weight": {s.hidden}},
	}
	if s.tied {
		delete(shards[1], "lm_head.weight")
	}
	kv := s.hidden / s.heads * s.kvHeads
	for layer := range s.layers {
		name := func(part string) string { return fmt.Sprintf("model.layers.%d.%s.weight", layer, part) }
		shards = append(shards, map[string][]int{
			name("input_layernorm"):          {s.hidden},
			name("self_attn.q_proj"):         {s.hidden, s.hidden},
			name("self_attn.k_proj"):         {kv, s.hidden},
			name("self_attn.v_proj"):         {kv, s.hidden},
			name("self_attn.o_proj"):         {s.hidden, s.hidden},
			name("post_attention_layernorm"): {s.hidden},
			name("mlp.gate_proj"):            {s.intermediate, s.hidden},
			name("mlp.up_proj"):              {s.intermediate, s.hidden},
			name("mlp.down_proj"):            {s.hidden, s.intermediate},
		})
	}
	return shards
}

func (s shape) parameters() (count int) {
	for _, shard := range s.shards() {
		for _, sizes := range shard {
			count += elements(sizes)
		}
	}
	return count
}

func elements(sizes []int) int {
	count := 1
	for _, size := range sizes {
		count *= size
	}
	return count
}

// write makes every matrix a window on one run of noise, so it needs the memory of the largest alone.
func (s shape) write(dir string) error {
	values := noise(max(s.vocabulary, s.intermediate, s.hidden)*s.hidden + noiseSlack)
	ones := slices.Repeat([]byte{0x80, 0x3f}, s.hidden)
	shards, fileOf := s.shards(), map[string]string{}
	var group errgroup.Group
	group.SetLimit(writers)
	for i, shard := range shards {
		file := fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
		tensors := map[string]safetensors.Tensor{}
		for name, sizes := range shard {
			data := ones
			if len(sizes) == 2 {
				data = values[crc32.ChecksumIEEE([]byte(name))%noiseSlack*bf16Bytes:][:elements(sizes)*bf16Bytes]
			}
			tensors[name], fileOf[name] = safetensors.Tensor{DType: safetensors.BF16, Shape: sizes, Data: data}, file
		}
		group.Go(func() error { return writeShard(filepath.Join(dir, file), tensors) })
	}
	index := map[string]any{"metadata": map[string]int{"total_size": s.parameters() * bf16Bytes}, "weight_map": fileOf}
	return errors.Join(group.Wait(),
		writeJSON(filepath.Join(dir, "model.safetensors.index.json"), index), writeJSON(filepath.Join(dir, "config.json"), s.config()))
}

// noise is bf16 values of either sign from 2⁻⁷ to 2⁻⁵, about the size of trained weights. Zeros would
// run faster than real weights do.
func noise(count int) []byte {
	const randomBits, fixedBits = 0x80ff_80ff_80ff_80ff, 0x3c00_3c00_3c00_3c00
	data, source := make([]byte, (count+3)/4*8), rand.NewPCG(1, 2)
	for at := 0; at < len(data); at += 8 {
		binary.LittleEndian.PutUint64(data[at:], source.Uint64()&randomBits|fixedBits)
	}
	return data
}

func (s shape) config() map[string]any {
	return map[string]any{
		"architectures": []string{"LlamaForCausalLM"}, "model_type": "llama", "torch_dtype": "bfloat16",
		"num_hidden_layers": s.layers, "hidden_size": s.hidden, "intermediate_size": s.intermediate,
		"num_attention_heads": s.heads, "num_key_value_heads": s.kvHeads, "vocab_size": s.vocabulary,
		"max_position_embeddings": s.context, "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 500000,
		"tie_word_embeddings": s.tied, "bos_token_id": 0, "eos_token_id": 1,
	}
}

func writeShard(path string, tensors map[string]safetensors.Tensor) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(safetensors.Write(file, tensors, map[string]string{"format": "pt"}), file.Close())
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
