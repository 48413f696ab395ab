// Package metric scores predictions: AUROC, means and accuracies with bootstrap intervals, and SQuAD's
// token F1 and exact match. A value that is undefined is an error that says why, never NaN.
package metric
