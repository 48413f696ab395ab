// Package metric scores predictions and texts. [Bootstrap] gives intervals for AUROC, means, rejection accuracy,
// macro averages and BLEU. A text is compared with others by SQuAD's F1 and exact match, ROUGE-L, METEOR,
// BERTScore, or a diff of their words. A statistic that is undefined is an error that says why, never NaN.
// docs/guides/statistics.md explains the intervals, and gives their coverage.
package metric
