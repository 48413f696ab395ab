// Package ptxsim interprets PTX for compute capability 8.0, so that kernels can be tested where there is no GPU.
package ptxsim
