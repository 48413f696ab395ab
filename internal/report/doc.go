// Package report writes an experiment's results as one HTML page that needs no network or other
// file. A [Page] is plain data, and every string in it is shown as text, never read as markup.
package report
