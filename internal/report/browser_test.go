package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

func TestInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on the PATH")
	}
	const hostile = `</td></text></script><img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	path := filepath.Join(t.TempDir(), "report.html")
	err = os.WriteFile(path, []byte(render(t, Page{
		Title: "Calm", Source: hostile, Failures: []Fact{{hostile, hostile}},
		Steps: []Step{{Kind: "dataset", Name: hostile}, {Kind: "table", Name: "b", Needs: []int{0}}},
		Sections: []Section{{Table: &Table{Columns: []string{"Name", "Value"}, Rows: [][]any{
			{"b10", 9.0}, {hostile, nil}, {"b9", Estimate{-2, -3, -1}}, {"a", 10.0},
		}}}},
	})), 0o666)
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The sandbox cannot start under root, and the page is the test's own.
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.NoSandbox, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	if err := chromedp.Do(ctx, chromedp.Navigate("file://"+path)); err != nil {
		t.Fatal(err)
	}
	if title, err := chromedp.Run(ctx, chromedp.Title()); err != nil || title != "Calm" {
		t.Errorf("the title is %q; %v", title, err)
	}
	const outside = `performance.getEntriesByType("resource").length + document.querySelectorAll("[src], [href]").length`
	if count, err := chromedp.Run(ctx, chromedp.Evaluate[int](outside)); err != nil || count != 0 {
		t.Errorf("the page refers to %d other files; %v", count, err)
	}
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
