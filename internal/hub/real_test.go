package hub

import (
	"os"
	"strings"
	"testing"
)

func TestRealModel(t *testing.T) {
	if os.Getenv("LMX_TEST_MODELS") != "1" {
		t.Skip("set LMX_TEST_MODELS=1 to download a small model")
	}
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	for _, offline := range []string{"0", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		r := open(t, "sentence-transformers/all-MiniLM-L6-v2")
		equal(t, strings.Contains(read(t, r, "config.json"), `"model_type": "bert"`), true)
		equal(t, read(t, r, weightsName)[8], '{')
		wantMissing(t, r, "model.safetensors.index.json", "no such file")
	}
}
