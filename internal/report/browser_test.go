package report

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const hostile = `</td></span></text></script>"><img src=x onerror="document.title='run'"><script>document.title='run'</script>`

// browse opens a page in a narrow window, and checks that it is self-contained, runs no text, and fits.
func browse(t *testing.T, page Page) context.Context {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on the PATH")
	}
	page.Title = "Calm"
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(render(t, page)), 0o666); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	// The sandbox cannot start under root, and the page is the test's own.
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.NoSandbox, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(360, 740), chromedp.Navigate("file://"+path)); err != nil {
		t.Fatal(err)
	}
	expect(ctx, t, `document.title`, "Calm")
	expect(ctx, t, `performance.getEntriesByType("resource").length + document.querySelectorAll("[src], [href]").length`, 0)
	expect(ctx, t, `document.documentElement.scrollWidth <= 360`, true)
	return ctx
}

func expect[T comparable](ctx context.Context, t *testing.T, script string, want T) {
	t.Helper()
	if got, err := chromedp.Run(ctx, chromedp.Evaluate[T](script)); err != nil || got != want {
		t.Errorf("%s gives %v, not %v; %v", script, got, want, err)
	}
}

func TestTokensInABrowser(t *testing.T) {
	attention := &Attention{Layers: []int{3, 7}, Heads: []int{0, 1}, Queries: []int{1, 2}, Keys: []int{0, 1, 2}, Weights: make([]byte, 24)}
	attention.Weights[9], attention.Weights[10] = PackWeight(0.25), PackWeight(0.75) // token 1, layer 7, head 1
	ctx := browse(t, Page{
		Outputs: []Headline{{Name: hostile, Value: map[string]any{hostile: []any{1.5}}}},
		Sections: []Section{{Reading: &Reading{Colors: []string{hostile, "Size"}, Texts: []TokenText{{
			Tokens: []Token{{Text: "<b>", InPrompt: true}, {Text: hostile, Note: hostile}, {Text: "\n"}},
			Values: [][]any{{nil, -2.0, 1.0}, {1.0, 2.0, 4.0}}, Attention: attention,
		}}}}},
	})
	const (
		shades  = `[...document.querySelectorAll(".text > span")].map((token) => token.style.background.match(/below|above|[\d.]+%/g)?.join(" ")).join()`
		readout = `document.querySelector("output").textContent`
	)
	choose := func(menu, value string) {
		expect(ctx, t, fmt.Sprintf(`{ const menu = document.querySelector("[name=%s]"); menu.value = %q; menu.dispatchEvent(new Event("change", { bubbles: true })) }`, menu, value), true)
	}
	expect(ctx, t, `document.querySelector(".text").textContent`, "<b>"+hostile+"\n")
	expect(ctx, t, shades, ",below 100%,above 50%")
	choose("Colour", "Size")
	expect(ctx, t, shades, "above 25%,above 50%,above 100%")
	choose("Colour", "Attention")
	choose("Layer", "7")
	choose("Head", "1")
	if err := chromedp.Do(ctx, chromedp.Click(chromedp.CSS(".text > span:nth-child(2)"))); err != nil {
		t.Fatal(err)
	}
	expect(ctx, t, readout+`.includes(' 0.75, "<b>" 0.25 · ')`, true)
	expect(ctx, t, readout+`.endsWith("Size 2\n" + document.querySelector(".chosen").textContent)`, true)
	choose("Head", "0")
	expect(ctx, t, readout+`.includes("attends to none of these")`, true)
	expect(ctx, t, `document.title + document.querySelectorAll("img, b").length`, "Calm0")
}

func TestTablesInABrowser(t *testing.T) {
	ctx := browse(t, Page{
		Source: hostile, Failures: []Fact{{hostile, hostile}},
		Steps: []Step{{Kind: "dataset", Name: hostile}, {Kind: "table", Name: "b", Needs: []int{0}}},
		Sections: []Section{{Table: &Table{Columns: []string{"Name", "Value"}, Rows: [][]any{
			{"b10", 9.0}, {hostile, nil}, {"b9", Estimate{-2, -3, -1}}, {"a", 10.0},
		}}}},
	})
	for _, click := range []struct {
		heading string
		want    []string
	}{
		{"2", []string{"b9", "b10", "a", hostile}},
		{"2", []string{"a", "b10", "b9", hostile}},
		{"2", []string{"b10", hostile, "b9", "a"}},
		{"1", []string{hostile, "a", "b9", "b10"}},
	} {
		if err := chromedp.Do(ctx, chromedp.Click(chromedp.CSS("th:nth-child("+click.heading+") button"))); err != nil {
			t.Fatal(err)
		}
		names, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](`[...document.querySelectorAll("td:first-child")].map((cell) => cell.textContent)`))
		if err != nil || !slices.Equal(names, click.want) {
			t.Errorf("after a click on heading %s, the rows are %q; %v", click.heading, names, err)
		}
	}
}
