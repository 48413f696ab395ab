package hosted

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
)

const (
	openAIBase = "https://api.openai.com/v1"
	example    = openAIBase + "#gpt-4o-mini"
)

// IsSource reports whether a model's source is a URL, and so names a hosted model.
func IsSource(source string) bool {
	lower := strings.ToLower(source)
	return strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://")
}

// parseSource splits BASE#NAME.
func parseSource(source string) (base *url.URL, name string, err error) {
	address, name, _ := strings.Cut(source, "#")
	base, err = parseBase(address)
	switch {
	case err != nil:
		return nil, "", err
	case name == "":
		return nil, "", fmt.Errorf("the URL must end with # and the model's name, as in %s", example)
	case base.User != nil || base.RawQuery != "":
		return nil, "", errors.New("the URL must have no user, password or query, since a key comes from the environment")
	case strings.HasSuffix(base.Path, "/completions"):
		return nil, "", fmt.Errorf("the URL must end before /chat/completions or /completions, as in %s", example)
	}
	return base, name, nil
}

// parseBase gives all spellings of an endpoint one form.
func parseBase(address string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/?"))
	if err != nil || base.Hostname() == "" {
		return nil, fmt.Errorf("it is not a URL such as %s", example) // the parser's error would quote a password
	}
	base.Host = strings.TrimSuffix(strings.ToLower(base.Host), map[string]string{"http": ":80", "https": ":443"}[base.Scheme])
	return base, nil
}

// plainHost matches the names that keyVariable spells in one way only.
var plainHost = regexp.MustCompile(`^([a-z0-9]+(-+[a-z0-9]+)*\.)*[a-z][a-z0-9]*(-+[a-z0-9]+)*$`)

// keyVariable names the variable that holds the key for a host and port. It is empty for a host such as api_example.org,
// which would get the key of api.example.org.
func keyVariable(base *url.URL) string {
	if ip, _ := netip.ParseAddr(base.Hostname()); !ip.Is4() && !plainHost.MatchString(base.Hostname()) {
		return ""
	}
	return "LMX_API_KEY_" + strings.ToUpper(strings.NewReplacer(".", "_", ":", "_", "-", "__").Replace(base.Host))
}

// findKey returns the key that is meant for an endpoint, if there is one, and the variable that has it.
// Only the environment ties a key to an endpoint, so no spec can send a key elsewhere.
func findKey(base *url.URL) (key, variable string, err error) {
	variable = keyVariable(base)
	key = strings.TrimSpace(os.Getenv(variable))
	if key != "" && (base.Scheme == "https" || isLoopback(base.Hostname())) {
		return key, variable, nil
	}
	if paired, err := parseBase(cmp.Or(os.Getenv("OPENAI_BASE_URL"), openAIBase)); err == nil && paired.String() == base.String() {
		return strings.TrimSpace(os.Getenv("OPENAI_API_KEY")), "OPENAI_API_KEY", nil
	}
	if key != "" {
		return "", "", fmt.Errorf("the key in %s would cross the network unencrypted; use https, or allow it with OPENAI_BASE_URL=%s and OPENAI_API_KEY", variable, base)
	}
	return "", cmp.Or(variable, "OPENAI_API_KEY, with OPENAI_BASE_URL="+base.String()), nil
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}
