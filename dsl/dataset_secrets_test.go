package dsl_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// secret is part of every made-up credential.
const secret = "S3CRET"

// keepsSecrets runs a spec, and looks for a credential in its progress, its error and its results.
func (l *lab) keepsSecrets(spec string, vars ...string) error {
	l.Helper()
	var progress bytes.Buffer
	l.Progress = &progress
	r, err := l.try(l.spec(spec), vars...)
	shown := map[string]string{"the progress": progress.String(), "the error": fmt.Sprint(err)}
	if err == nil {
		for _, name := range must(fs.Glob(os.DirFS(r.dir), "*.*")) {
			shown[name] = string(r.file(name))
		}
	}
	for place, text := range shown {
		for line := range strings.Lines(text) {
			if strings.Contains(line, secret) {
				l.Errorf("%s has %.200q, for:\n%s", place, line, spec)
			}
		}
	}
	return err
}

// elsewhere serves a file to which other servers redirect, and must be sent no credential.
func elsewhere(t *testing.T) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || strings.Contains(fmt.Sprint(r.URL, r.Header), secret) {
			t.Errorf("a redirect carried %v %v", r.URL, r.Header)
		}
		fmt.Fprint(w, "word\none\n")
	}))
	t.Cleanup(server.Close)
	trust(t, server)
	return server
}

func TestURLCredentialsStayPrivate(t *testing.T) {
	other := elsewhere(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "p"+secret || r.FormValue("token") != "query"+secret:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/words.csv":
			http.Redirect(w, r, other.URL, http.StatusFound)
		case r.URL.Path == "/insecure.csv":
			http.Redirect(w, r, "http://"+r.Host+"/?"+r.URL.RawQuery, http.StatusFound)
		case r.URL.Path == "/empty.csv":
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	const password, token = "p" + secret, "query" + secret
	address := func(password, file, token string) string {
		return fmt.Sprintf("https://user%s:%s@%s/%s?token=%s", secret, password, server.Listener.Addr(), file, token)
	}
	for file, message := range map[string]string{
		"words.csv": "<nil>", "absent.csv": "404 Not Found", "insecure.csv": "not https", "empty.csv": "no header", "%zz.csv": "well formed",
	} {
		whole := address(password, file, token)
		for spec, vars := range map[string][]string{
			fmt.Sprintf("dataset \"d\" { source = %q }", whole):                                                                                            nil,
			"variable \"url\" {}\ndataset \"d\" { source = var.url }":                                                                                      {"url=" + whole},
			fmt.Sprintf("variable \"v\" { default = { a = [%q] } }\ndataset \"d\" { source = var.v.a[0] }", whole):                                         nil,
			fmt.Sprintf("variable \"p\" {}\nvariable \"t\" { default = %q }\ndataset \"d\" { source = %q }", token, address("${var.p}", file, "${var.t}")): {"p=" + password},
		} {
			if err := newLab(t).keepsSecrets(spec, vars...); !strings.Contains(fmt.Sprint(err), message) {
				t.Errorf("got %v, want %s, for:\n%s", err, message, spec)
			}
		}
	}
}

func TestHubCredentialsStayPrivate(t *testing.T) {
	other := elsewhere(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/words.csv") || r.Header.Get("Authorization") != "Bearer hf_"+secret {
			w.Header().Set("X-Error-Message", "not for "+r.Header.Get("Authorization"))
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
		w.Header().Set("X-Linked-Etag", "words")
		http.Redirect(w, r, other.URL, http.StatusFound)
	}))
	defer server.Close()
	l := newLab(t)
	t.Setenv("HF_ENDPOINT", fmt.Sprintf("https://user:%s@%s", secret, server.Listener.Addr()))
	t.Setenv("HF_TOKEN", "hf_"+secret)
	t.Setenv("HF_HUB_CACHE", l.dir)
	t.Setenv("HF_HUB_OFFLINE", "0")
	mentions(t, l.keepsSecrets(`model "m" { source = "a/b" }`), "refused access")
	mentions(t, l.keepsSecrets(`dataset "d" { source = "hf://datasets/a/b/other.csv" }`), "refused access")
	if err := l.keepsSecrets(`dataset "d" { source = "hf://datasets/a/b/words.csv" }`); err != nil {
		t.Error(err)
	}
}
