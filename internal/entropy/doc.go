// Package entropy measures how uncertain a model is about the meaning of its answers.
//
// A [Clustering] groups sampled answers by bidirectional entailment. It runs no judge itself: it asks for
// pairs, so that a caller can batch the pairs of many questions. [Discrete] and [Weighted] turn
// clusters and likelihoods into entropies, in nats, and [BestSplit] divides entropies into low and high.
// Finite input never gives NaN.
package entropy
