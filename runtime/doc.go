// Package runtime runs transformer checkpoints on the CPU or a GPU.
//
// Open a [Device] and a [Checkpoint], load the one onto the other, and give the [Model] all the
// requests you have in one call: it batches them and shares what they have in common. To fine-tune a
// model, call [Checkpoint.Train].
//
// A request may read activations with a [Capture], and change them with an [Edit].
//
// On one CPU, results have the same bits whatever the batch size, the number of threads, the
// order of the requests or what was computed before.
package runtime
