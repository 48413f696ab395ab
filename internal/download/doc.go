// Package download fetches a file by its URL, shows the progress of downloads, and hides the credentials that a URL may hold.
package download
