// Package sampler chooses next tokens from logits on a device: temperature, then top-k, then top-p.
package sampler
