// Package passes is what the blocks that run a model share: the model block, prompts, captures, interventions, and jobs that fill the cache.
package passes
