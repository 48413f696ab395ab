package download

import (
	"net/url"
	"regexp"
	"strings"
)

const (
	hidden = "xxxxx"
	// minSecretBytes tells a token from a setting such as format=csv.
	minSecretBytes = 8
)

var (
	// The second form is a password with a slash in it, as against a port and a path.
	userInfo = regexp.MustCompile(`://(?:[^\s"/]*|[^\s"/:]*:\d*[^\s"\d/][^\s"]*)@`)
	// Punctuation at the end belongs to the sentence.
	query = regexp.MustCompile(`(?i)(https?://[^\s"?]*\?)[^\s"\\]*[^\s"\\:,.]`)
)

// Redact hides the user, password and query of each URL in a text, well formed or not, and secrets wherever they are.
func Redact(text string, secrets ...string) string {
	text = userInfo.ReplaceAllString(text, "://"+hidden+"@")
	text = query.ReplaceAllString(text, "${1}"+hidden)
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}

// Secrets returns the parts of a URL to hide even where they stand alone, as in the variables that it was made from:
// its password, and whatever else could be a token.
func Secrets(address *url.URL) (secrets []string) {
	candidates := []string{address.User.Username()}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		value := pair[strings.IndexByte(pair, '=')+1:]
		plain, _ := url.QueryUnescape(value)
		candidates = append(candidates, value, plain)
	}
	for _, candidate := range candidates {
		if len(candidate) >= minSecretBytes {
			secrets = append(secrets, candidate)
		}
	}
	if password, _ := address.User.Password(); password != "" {
		secrets = append(secrets, password, url.User(password).String())
	}
	return secrets
}
