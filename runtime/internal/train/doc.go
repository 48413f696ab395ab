// Package train fine-tunes a model: it chooses the parameters, steps them with AdamW, keeps the
// state that a run resumes from, and writes the result as transformers and PEFT name it.
package train
