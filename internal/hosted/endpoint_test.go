package hosted

import (
	"strings"
	"testing"
)

// Open sends nothing, so no host that is named here is reached.
func TestAKeyGoesOnlyToItsEndpoint(t *testing.T) {
	for name, key := range map[string]string{
		"OPENAI_API_KEY": "openai", "LMX_API_KEY_API_EXAMPLE_ORG": " dots\n", "LMX_API_KEY_API__EXAMPLE_ORG": "dash",
		"LMX_API_KEY_LOCALHOST_8080": "local", "LMX_API_KEY_NODE_EXAMPLE_8443": "node", "LMX_API_KEY_192_0_2_1_81": "address",
	} {
		t.Setenv(name, key)
	}
	for _, c := range []struct{ paired, base, want string }{
		{"", "https://api.openai.com/v1", "openai"},
		{"", "HTTPS://API.OpenAI.com:443/v1/", "openai"},
		{"", "http://api.openai.com/v1", ""},
		{"", "https://api.openai.com.example.org/v1", ""},
		{"", "https://api.openai.com:8443/v1", ""},
		{"", "http://localhost:8000/v1", ""},
		{"http://node.example:8000/v1/", "http://node.example:8000/v1", "openai"},
		{"http://node.example:8000/v1", "https://api.openai.com/v1", ""},
		{"https://gate.example/mine", "https://gate.example/theirs", ""},
		{"not a URL", "https://api.openai.com/v1", ""},
		{"", "https://api.example.org/v1", "dots"},
		{"", "https://api-example.org/v1", "dash"},
		{"", "https://api_example.org/v1", ""},
		{"", "https://api..example.org/v1", ""},
		{"", "https://api.example.org:444/v1", ""},
		{"", "http://localhost:8080/v1", "local"},
		{"", "https://node.example:8443/v1", "node"},
		{"", "https://node.example.8443/v1", ""},
		{"", "https://192.0.2.1:81/v1", "address"},
		{"", "https://192.0.2.1.81/v1", ""},
	} {
		t.Setenv("OPENAI_BASE_URL", c.paired)
		if m, err := Open(Settings{Source: c.base + "#m"}); err != nil {
			t.Errorf("%s: %v", c.base, err)
		} else if m.key != c.want {
			t.Errorf("with OPENAI_BASE_URL=%s, %s gets the key %q, want %q", c.paired, c.base, m.key, c.want)
		}
	}
}

func TestSourcesThatAreRefused(t *testing.T) {
	t.Setenv("LMX_API_KEY_API_EXAMPLE_ORG", "hunter2")
	for source, want := range map[string]string{
		"https://example.org/v1":                    "# and the model's name",
		"https://me:hunter2@example.org/v1#m":       "no user, password or query",
		"https://example.org/v1?key=hunter2#m":      "no user, password or query",
		"https://me:hunter2@example.org:x/v1#m":     "not a URL",
		"https:///v1#m":                             "not a URL",
		"https://example.org/v1/chat/completions#m": "must end before",
		"http://api.example.org/v1#m":               "LMX_API_KEY_API_EXAMPLE_ORG would cross the network unencrypted",
	} {
		if _, err := Open(Settings{Source: source}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no key", source, err, want)
		}
	}
}
