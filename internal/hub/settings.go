package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings are huggingface_hub's environment variables, with its order of precedence.
type settings struct {
	cacheDir     string
	endpoint     *url.URL
	token        string
	offline      bool
	replyTimeout time.Duration // for a file's metadata
	stallTimeout time.Duration // between two pieces of a download
	firstPause   time.Duration // before the first retry; it then doubles
}

func settingsFromEnv() (settings, error) {
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	cacheDir, err := expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	if err != nil {
		return settings{}, fmt.Errorf("cannot place the model cache: %w; set HF_HOME to a folder", err)
	}
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return settings{}, errors.New("HF_ENDPOINT must be an address such as https://huggingface.co")
	}
	offline := strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
	return settings{
		cacheDir:     cacheDir,
		endpoint:     endpoint,
		token:        findToken(home),
		offline:      slices.Contains([]string{"1", "ON", "YES", "TRUE"}, offline),
		replyTimeout: seconds("HF_HUB_ETAG_TIMEOUT", 10*time.Second),
		stallTimeout: seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30*time.Second),
		firstPause:   250 * time.Millisecond,
	}, nil
}

func findToken(home string) string {
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token
	}
	// Most users have no token file, and a model that needs one says so.
	path, _ := expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func seconds(variable string, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(os.Getenv(variable) + "s"); err == nil && d > 0 {
		return d
	}
	return fallback
}

// expand replaces environment variables and a leading ~ in a path, as Python does.
func expand(path string) (string, error) {
	return expandHome(os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) }))
}

func expandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}

// quote makes a server's words safe to print.
func (s settings) quote(text string) string {
	if s.token != "" {
		text = strings.ReplaceAll(text, s.token, "[token]")
	}
	return strconv.Quote(text)
}
