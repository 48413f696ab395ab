// Package chat renders a checkpoint's chat template as transformers does, except that the clock is fixed.
package chat
