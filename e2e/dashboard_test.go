package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/testenv"
)

// A browser is a tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
	// close is called at the end of the test, if not before.
	close func()
}

// openBrowser fails the test on any console error that does not match expected, which may be "".
func openBrowser(t *testing.T, expected string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], // as root, chromedp adds --no-sandbox
		chromedp.ExecPath(testenv.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1300, 1000),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, giveUp := context.WithTimeout(context.Background(), 3*harness.Patience)
	ctx, endProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var reading sync.WaitGroup
	b := &browser{t, ctx, sync.OnceFunc(func() {
		closeTab()
		endProcess()
		giveUp()
		reading.Wait()
	})}
	t.Cleanup(b.close)
	console := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			if (message.Type == chromedp.ConsoleError || message.IsException()) && (expected == "" || !regexp.MustCompile(expected).MatchString(message.Text)) {
				t.Errorf("the console says: %s (%s)", message, message.URL)
			}
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(b.t, err)
	return value
}

// see waits until the visible text of the first match of a selector matches a pattern.
func (b *browser) see(selector, pattern string) {
	b.t.Helper()
	harness.Eventually(b.t, selector+" to show "+pattern, func() error {
		text := evaluate[string](b, `(e => e?.checkVisibility() ? e.innerText : '')(document.querySelector(%q))`, selector)
		if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
			return errors.New(text + "\nthe page: " + evaluate[string](b, "document.body.innerText"))
		}
		return nil
	})
}

// press activates a control from the keyboard.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.see(selector, ".")
	require.True(b.t, evaluate[bool](b, `(e => (e.focus(), e === document.activeElement))(document.querySelector(%q))`, selector))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// targetHeights counts the levels at which the size chart's canvas has a level stretch of the target's colour.
const targetHeights = `(() => {
	const canvas = document.querySelector('#sizes canvas'), {width, height} = canvas;
	const {data} = canvas.getContext('2d').getImageData(0, 0, width, height);
	let levels = 0;
	for (let y = 0, last = -9; y < height; y++) {
		for (let x = 0, run = 0; x < width; x++) {
			const [red, green, blue, alpha] = data.subarray(4 * (y * width + x));
			run = alpha > 200 && Math.abs(red - 0x22) + Math.abs(green - 0x30) + Math.abs(blue - 0x3d) < 70 ? run + 1 : 0;
			if (run === 8) levels += y - last > 3, last = y;
		}
	}
	return levels;
})()`

func TestTheDashboardFollowsTheDemo(t *testing.T) {
	t.Parallel()
	b := openBrowser(t, "")
	process, _ := startDemo(t, "--duration", "2m") // the test ends it long before
	defer b.close()                                // before the demo
	process.Await("#signin=")
	b.do(chromedp.Navigate(regexp.MustCompile(`http://\S+#signin=\w+`).FindString(process.Output())))

	b.press(`.groups a[data-key="web"]`)
	b.see("#pulse", "Live")
	history, err := chromedp.Run(b.ctx, chromedp.NavigationEntries())
	require.NoError(t, err)
	for _, entry := range history.Entries {
		assert.NotContains(t, entry.URL, "signin")
	}

	b.see(`#sizes [data-line="Target"]`, `\d`)
	before := evaluate[int](b, targetHeights)
	size := evaluate[int](b, `Number(document.querySelector('#sizes [data-line="Target"] b').innerText)`)
	b.see(`#sizes [data-line="Serving"] b`, fmt.Sprintf("^[%d-8]$", size+1))
	harness.Eventually(t, "the chart to draw another step", func() error {
		if levels := evaluate[int](b, targetHeights); levels <= max(1, before) {
			return fmt.Errorf("it has %d levels", levels)
		}
		return nil
	})
	b.see(".instances tbody", `web-.*Running.*Healthy.*%`)

	b.press("#decisions .out")
	b.see(".past", `Decision at .*Target \d → \d.*CPU .*Next scale-in`)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.see(".card:has(#explanation) h2", "Why this size")
	point := evaluate[[2]float64](b, `(e => (e.scrollIntoView({block: 'center'}), e = e.getBoundingClientRect(), [e.right - 20, e.top + 20]))(document.querySelector('#sizes .u-over'))`)
	b.do(chromedp.MouseClickXY(point[0], point[1]))
	b.see(".past", `Why at .*Target \d`)

	b.press(`a[href$="/whatif"]`)
	b.see("#run", "Run")
	file := strings.Replace(evaluate[string](b, `file.value`), "minNumReplicas: 1", "minNumReplicas: 8", 1)
	evaluate[string](b, `file.value = %q`, file)
	b.do(chromedp.SendKeys(chromedp.CSS("#price"), "2"))
	b.press("#run")
	b.see("#comparison", `Cost[^\n]*\+[\d.,]+%.*Unserved load.*Size\s+1 to \d\s+\d to 8`)

	downloads := t.TempDir()
	b.do(chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
		return err
	}))
	b.press("#download")
	harness.Eventually(t, "the edited file", func() error {
		if saved, err := os.ReadFile(filepath.Join(downloads, "web.yaml")); string(saved) != file {
			return fmt.Errorf("it has %q: %w", saved, err)
		}
		return nil
	})
}

func TestTheDashboardShowsTextAsTextAndSaysWhenItIsStale(t *testing.T) {
	t.Parallel()
	b := openBrowser(t, `^Failed to load resource: (net::ERR_|.* 401)`)
	s := harness.Start(t, harness.Options{})
	link := strings.TrimSpace(s.Must("dashboard"))
	b.do(chromedp.Navigate(link))
	b.see("main", "No groups yet")

	const markup = `<img src=x onerror=alert(1)>`
	s.Apply("name: web\ndescription: %q\nautoscalingPolicy: {maxNumReplicas: 3}", markup)
	b.see(".groups tbody", regexp.QuoteMeta(markup))
	b.do(chromedp.KeyEvent("/nothing"))
	b.see("main", "No group matches")

	s.Kill()
	b.see("#stale", "connection to the server is lost. This page shows")
	s.Restart()
	b.see("#pulse", "Live")
	assert.NotContains(t, s.Serve.Log(), link[strings.Index(link, "=")+1:])

	s.Must("creds", "revoke", "viewer")
	b.see("#sign-in", "tideline dashboard")
	assert.Zero(t, evaluate[int](b, "localStorage.length"))
}
