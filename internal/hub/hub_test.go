package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestCacheLayout(t *testing.T) {
	f := newFakeHub(t)
	var last string
	r, err := Open(t.Context(), "a/b", func(file string, done, total int64) { last = fmt.Sprintln(file, done, total) })
	check(t, err)
	equal(t, r.Revision(), commit)
	equal(t, read(t, r, "config.json"), configText)
	equal(t, read(t, r, "sub/a b?.txt"), configText)
	equal(t, read(t, r, "empty"), "")
	equal(t, read(t, r, weightsName), weights)
	equal(t, last, "model.safetensors 10000 10000\n")
	wantMissing(t, r, "absent.json", "absent.json of a/b", "no such file")

	dir := f.cacheDir + "/models--a--b/"
	link, err := os.Readlink(dir + "snapshots/" + commit + "/sub/a b?.txt")
	check(t, err)
	equal(t, link, "../../../blobs/"+configETag)
	for path, want := range map[string]string{
		"refs/main": commit, "blobs/" + weightsETag: weights, ".no_exist/" + commit + "/absent.json": "",
		"../.locks/models--a--b/" + weightsETag + ".lock": "",
	} {
		got, err := os.ReadFile(dir + path)
		check(t, err)
		equal(t, string(got), want)
	}

	f.seen("")
	for _, source := range []string{"a/b", "a/b@main", "a/b@" + commit} {
		r := open(t, source)
		equal(t, read(t, r, weightsName), weights)
		wantMissing(t, r, "absent.json", "no such file")
	}
	equal(t, f.seen(""), nil)
}

func TestSharesCacheWithPython(t *testing.T) {
	python := os.Getenv("LMX_TEST_PYTHON")
	if python == "" {
		t.Skip("set LMX_TEST_PYTHON to an interpreter with huggingface_hub")
	}
	f := newFakeHub(t)
	run := func(script string) {
		command := exec.Command(python, "-c", "from huggingface_hub import *\n"+script)
		command.Env = []string{"HF_HUB_CACHE=" + f.cacheDir, "HF_HOME=" + t.TempDir(), "HF_ENDPOINT=" + f.hub.URL,
			"HF_HUB_DISABLE_XET=1", "HF_HUB_DISABLE_TELEMETRY=1"}
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	run(`hf_hub_download("a/b", "config.json")`)
	f.seen("")
	r := open(t, "a/b")
	equal(t, read(t, r, "config.json"), configText)
	equal(t, f.seen(""), nil)

	read(t, r, weightsName)
	wantMissing(t, r, "absent.json", "no such file")
	run(`assert open(hf_hub_download("a/b", "model.safetensors", local_files_only=True)).read() == "0123456789" * 1000
assert try_to_load_from_cache("a/b", "absent.json") is _CACHED_NO_EXIST
assert not scan_cache_dir().warnings`)
}

func TestListedTreeNeedsNoNetwork(t *testing.T) {
	f := newFakeHub(t)
	write(t, f.cacheDir+"/models--a--b/trees/"+commit+".json", `{"format_version": 1, "files": {"config.json": {"size": 6}}}`)
	r := open(t, "a/b@"+commit)
	wantMissing(t, r, "absent.json", "no such file")
	equal(t, f.seen(""), nil)
	equal(t, read(t, r, "config.json"), configText)
}

func TestRevisionsAndRenames(t *testing.T) {
	f := newFakeHub(t)
	equal(t, open(t, "a/b@refs/pr/1").Revision(), commit)
	equal(t, isFile(f.cacheDir+"/models--a--b/refs/refs/pr/1"), true)
	equal(t, read(t, open(t, "old"), weightsName), weights)
	_, err := Open(t.Context(), "a/b@typo", nil)
	wantError(t, err, `no branch, tag or commit "typo"`)
}

func TestFolders(t *testing.T) {
	f := newFakeHub(t)
	t.Chdir(t.TempDir())
	write(t, "a/b/config.json", "local")
	r := open(t, "a/b")
	equal(t, r.Revision(), "")
	equal(t, read(t, r, "config.json"), "local")
	wantMissing(t, r, "absent.json", "has no absent.json")
	for _, name := range []string{"../b/config.json", "/config.json", ""} {
		_, err := r.File(t.Context(), name)
		wantError(t, err, "inside a model's folder")
	}
	for source, want := range map[string]string{
		"./absent": "no such folder", "/no/such/folder": "no such folder", "a/b/c": "no such folder", "a--b": "no such folder",
		"a/b/config.json": "name the folder", "": "no model is named", "c/d@": "after @", "c/d@../x": "after @",
	} {
		_, err := Open(t.Context(), source, nil)
		wantError(t, err, want)
	}
	equal(t, f.seen(""), nil)
	_, err := Open(t.Context(), "models/typo", nil)
	wantError(t, err, `"models/typo" is not a folder, and`, "no such model", "spelling")
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status              int
		code, message, want string
	}{
		{401, "GatedRepo", "", "gated: ask for access at https://huggingface.co/a/b"},
		{403, "GatedRepo", "", "gated"},
		{401, "", "Invalid credentials in Authorization header", "rejected the access token"},
		{404, "RepoNotFound", "", "no such model"},
		{403, "", "not for " + token, `refused access (HTTP 403 "not for [token]")`},
		{200, "", "", "does not answer as the Hugging Face Hub"},
	} {
		f := newFakeHub(t)
		t.Setenv("HF_TOKEN", token)
		f.on("", 9, func(w http.ResponseWriter, _ *http.Request) { refuse(w, c.status, c.code, c.message) })
		_, err := open(t, "a/b@"+commit).File(t.Context(), weightsName)
		wantError(t, err, c.want)
		equal(t, errors.Is(err, fs.ErrNotExist), false)
		equal(t, len(f.seen("")), 1)
	}
}

func TestETagStaysAFileName(t *testing.T) {
	f := newFakeHub(t)
	r := open(t, "a/b")
	f.on("", 9, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("ETag", `"../outside"`)
	})
	_, err := r.File(t.Context(), weightsName)
	wantError(t, err, "ETag")
}

func TestBare404IsRememberedOnlyFromAMirror(t *testing.T) {
	f := newFakeHub(t)
	r := open(t, "a/b")
	f.on("", 2, http.NotFound) // a wrong endpoint, which has nothing
	wantMissing(t, r, weightsName, "no such file")
	equal(t, read(t, r, weightsName), weights)

	f.on("absent.json", 1, http.NotFound)
	wantMissing(t, r, "absent.json", "no such file")
	equal(t, r.cache.knownMissing(commit, "absent.json"), true)
}

func TestTokenGoesOnlyToTheEndpoint(t *testing.T) {
	f := newFakeHub(t)
	write(t, os.Getenv("HF_HOME")+"/token", "hf_saved\n")
	open(t, "a/b")
	equal(t, f.seen(""), []string{"hub HEAD Bearer hf_saved"})
	t.Setenv("HF_TOKEN", token)
	read(t, open(t, "a/b"), weightsName)
	equal(t, f.seen(""), []string{"hub HEAD Bearer " + token, "hub GET Bearer " + token, "storage GET"})
}

func TestCacheFolderPrecedence(t *testing.T) {
	newFakeHub(t)
	t.Setenv("HF_HOME", "")
	t.Setenv("HF_TOKEN", token)
	t.Setenv("HOME", "/h")
	for _, c := range [][3]string{
		{"HF_HOME", "", "/h/.cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "/x", "/x/huggingface/hub"},
		{"HF_HOME", "~/hf", "/h/hf/hub"},
		{"HF_HUB_CACHE", "$HOME/c", "/h/c"},
	} {
		t.Setenv(c[0], c[1])
		s, err := settingsFromEnv()
		check(t, err)
		equal(t, s.cacheDir, c[2])
	}
	t.Setenv("HF_ENDPOINT", "mirror")
	_, err := settingsFromEnv()
	wantError(t, err, "HF_ENDPOINT must be")
}

func TestWithoutNetwork(t *testing.T) {
	f := newFakeHub(t)
	r := open(t, "a/b")
	read(t, r, "config.json")

	f.seen("")
	t.Setenv("HF_HUB_OFFLINE", "yes")
	offline := open(t, "a/b")
	equal(t, read(t, offline, "config.json"), configText)
	wantMissing(t, offline, weightsName, "HF_HUB_OFFLINE")
	_, err := Open(t.Context(), "c/d", nil)
	wantError(t, err, "not in the cache", "HF_HUB_OFFLINE")
	equal(t, f.seen(""), nil)

	f.on("", 99, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantMissing(t, r, weightsName, "cannot be reached")
	f.seen("")
	wantMissing(t, r, "absent.json", "cannot be reached")
	equal(t, f.seen(""), nil)
	equal(t, r.cache.knownMissing(commit, weightsName), false)
}

// sendPart promises the rest of the weights, and sends 1000 bytes.
func sendPart(w http.ResponseWriter, r *http.Request) {
	from := 0
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
	w.Header().Set("Content-Length", fmt.Sprint(len(weights)-from))
	if from > 0 {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(weights)-1, len(weights)))
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = io.WriteString(w, weights[from:from+1000])
	w.(http.Flusher).Flush()
}

func sendText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func TestDownloadRecovers(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	stall := func(w http.ResponseWriter, r *http.Request) { sendPart(w, r); <-r.Context().Done() }
	for name, c := range map[string]struct {
		part     string // left by an earlier run
		times    int
		serve    http.HandlerFunc
		requests int
		last     string
	}{
		"busy":          {"", maxAttempts - 1, busy, maxAttempts, "storage GET"},
		"often broken":  {"", 8, sendPart, 9, "storage GET bytes=8000-"},
		"stalled":       {"", 1, stall, 2, "storage GET bytes=1000-"},
		"resumed":       {weights[:1234], 0, nil, 1, "storage GET bytes=1234-"},
		"range ignored": {weights[:1234], 1, sendText(weights), 1, "storage GET bytes=1234-"},
		"corrupt part":  {"junk", 0, nil, 2, "storage GET"},
		"overlong part": {weights + "junk", 0, nil, 1, "storage GET"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeHub(t)
			t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
			r := open(t, "a/b")
			write(t, r.cache.blob(weightsETag)+".incomplete", c.part)
			f.on("/blob", c.times, c.serve)
			equal(t, read(t, r, weightsName), weights)
			seen := f.seen("storage")
			equal(t, len(seen), c.requests)
			equal(t, seen[len(seen)-1], c.last)
		})
	}
}

func TestDownloadFails(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"checksum":              sendText("x" + weights[1:]),
		"run again to continue": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		f := newFakeHub(t)
		r := open(t, "a/b")
		f.on("/blob", 99, serve)
		_, err := r.File(t.Context(), weightsName)
		wantError(t, err, want)
		equal(t, errors.Is(err, fs.ErrNotExist), false)
		equal(t, strings.Contains(err.Error(), "secret"), false)
		equal(t, isFile(r.cache.blob(weightsETag)), false)
	}
}

func TestCancellingKeepsThePart(t *testing.T) {
	f := newFakeHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := Open(ctx, "a/b", func(_ string, done, _ int64) {
		if done == 1000 {
			cancel()
		}
	})
	check(t, err)
	f.on("/blob", 1, func(w http.ResponseWriter, r *http.Request) { sendPart(w, r); <-r.Context().Done() })
	_, err = r.File(ctx, weightsName)
	equal(t, errors.Is(err, context.Canceled), true)
	equal(t, read(t, r, weightsName), weights)
	equal(t, f.seen("storage"), []string{"storage GET", "storage GET bytes=1000-"})
}

// A damaged file's error tells the user to delete it, which may remove only the link or only the blob.
func TestDeletingADamagedFileRepairsIt(t *testing.T) {
	newFakeHub(t)
	r := open(t, "a/b")
	read(t, r, weightsName)
	for _, path := range []string{r.cache.snapshot(commit, weightsName), r.cache.blob(weightsETag)} {
		check(t, os.Truncate(path, 10))
		check(t, os.Remove(path))
		equal(t, read(t, r, weightsName), weights)
	}
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	f := newFakeHub(t)
	var group sync.WaitGroup
	for range 4 {
		r := open(t, "a/b")
		group.Go(func() {
			if _, err := r.File(t.Context(), weightsName); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, f.seen("storage"), []string{"storage GET"})
}

func open(t *testing.T, source string) *Repo {
	t.Helper()
	r, err := Open(t.Context(), source, nil)
	check(t, err)
	if r.client != nil {
		r.client.firstPause = time.Millisecond
	}
	return r
}

func read(t *testing.T, r *Repo, name string) string {
	t.Helper()
	path, err := r.File(t.Context(), name)
	check(t, err)
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o666))
}

func wantMissing(t *testing.T, r *Repo, name string, parts ...string) {
	t.Helper()
	_, err := r.File(t.Context(), name)
	wantError(t, err, parts...)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v does not wrap fs.ErrNotExist", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
