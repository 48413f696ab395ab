// Package pickle reads the tensors in a pytorch_model.bin, in torch.save's zip format or its legacy one.
//
// A pickle is a program, but this package runs nothing: it follows the opcodes that build plain data, recognises the
// few names that describe a tensor, and refuses any other. Tensors stay in the mapped file, at their stored width.
package pickle
