package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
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
	var requests sync.Map
	chromedp.ListenTarget(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			requests.Store(sent.Request.URL, true)
		}
	})
	var title string
	if err := chromedp.Run(ctx, chromedp.Navigate("file://"+path), chromedp.Title(&title)); err != nil || title != "Calm" {
		t.Fatalf("the title is %q; %v", title, err)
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
		var names []string
		err := chromedp.Run(ctx, chromedp.Click("th:nth-child("+click.heading+") button", chromedp.ByQuery),
			chromedp.Evaluate(`[...document.querySelectorAll("td:first-child")].map((cell) => cell.textContent)`, &names))
		if err != nil || !slices.Equal(names, click.want) {
			t.Errorf("after a click on heading %s, the rows are %q; %v", click.heading, names, err)
		}
	}
	for url := range requests.Range {
		if url != "file://"+path {
			t.Errorf("the page asked for %s", url)
		}
	}
}
