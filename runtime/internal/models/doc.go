// Package models turns a checkpoint's config and weights into an nn.Model. A family is one
// function that reads its settings, with transformers' defaults, and names its weights.
package models
