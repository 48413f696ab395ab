// Package tokenizer turns text into token ids and back, with the ids, offsets and text of Hugging Face's
// tokenizers library.
//
// Encoding is a pipeline, with a file for each stage: added tokens are cut out (added.go), the rest is normalised
// (normalize.go) and split into words (pretokenize.go), a model breaks each word into tokens (bpe.go, unigram.go,
// wordpiece.go), and special tokens go around the result (postprocess.go). A spec (spec.go) describes the pipeline.
// It is read from tokenizer.json, or converted from an older checkpoint's files (convert.go).
package tokenizer
