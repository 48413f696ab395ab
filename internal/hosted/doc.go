// Package hosted asks a model that runs behind an OpenAI-compatible endpoint.
//
// It finds the key that the environment holds for that endpoint, sends requests in parallel at the pace that the server
// allows, and says of each reply whether it is whole. It keeps nothing: caching is the caller's.
package hosted
