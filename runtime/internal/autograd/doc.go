// Package autograd differentiates an nn.Model in reverse mode. A Tape walks the model over whole
// sequences and records ops in a Pass, as nn does, but keeps what each layer's gradient needs; then
// it unwinds, and records the ops of the gradients. Activations and gradients are F32 on every device.
package autograd
