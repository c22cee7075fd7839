package vm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/schemas"
)

const (
	// scrapeOffset starts a scrape shortly before the beat that sends it.
	scrapeOffset = 750 * time.Millisecond
	// scrapeTimeout is generous, as an application is slowest when its load matters most.
	scrapeTimeout  = 5 * time.Second
	scrapeLifetime = 1500 * time.Millisecond
	maxScrapeBytes = 32 << 20
	maxRedirects   = 3
)

// scraper reads the application's metrics beside the beat, so that it can never delay a sample.
type scraper struct {
	log zerolog.Logger
	// port is the instance's own, or 0.
	port int

	mu     sync.Mutex
	job    scrapeJob
	stop   context.CancelFunc
	latest scraped
	ended  time.Time
}

type scrapeJob struct {
	port      int
	path      string
	selectors []schemas.Selector
}

// follow starts, changes or ends the scraping. Counters go on if the job is the same.
func (s *scraper) follow(ctx context.Context, directive schemas.Directive) {
	endpoint := cmp.Or(directive.Scrape, &schemas.Scrape{})
	job := scrapeJob{
		port: *cmp.Or(endpoint.Port, &s.port),
		path: "/" + strings.TrimPrefix(cmp.Or(endpoint.Path, "/metrics"), "/"),
		selectors: slices.DeleteFunc(slices.Clone(directive.Metrics), func(selector schemas.Selector) bool {
			return selector.Metric == schemas.MetricMemory || selector.Metric == schemas.MetricCPUPressure
		}),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reflect.DeepEqual(job, s.job) {
		return
	}
	if s.stop != nil {
		s.stop()
	}
	s.job, s.latest = job, scraped{}
	if len(job.selectors) > 0 && job.port != 0 {
		ctx, s.stop = context.WithCancel(ctx)
		go s.run(ctx, job)
	}
}

func (s *scraper) run(ctx context.Context, job scrapeJob) {
	selection := newSelection(job.selectors)
	trouble := uplink.Trouble{Log: s.log, Task: "scrape the application"}
	url := "http://" + net.JoinHostPort("localhost", strconv.Itoa(job.port)) + job.path
	uplink.Beat(ctx, scrapeOffset, func() {
		result, err := scrape(ctx, url, selection)
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			trouble.Note(err)
			s.latest, s.ended = result, time.Now()
		}
	})
}

// fill gives each scrape to one sample at most: a repeated counter would read as no load.
func (s *scraper) fill(sample *schemas.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.job.port == 0 {
		for _, selector := range s.job.selectors {
			invalidate(sample, selector.Metric, "the group file sets no metrics.scrape.port")
		}
	}
	if age := time.Since(s.ended); age < scrapeLifetime {
		if sample.Series = s.latest.series; len(sample.Series) > 0 {
			sample.SeriesAge = age.Milliseconds()
		}
		for metric, reason := range s.latest.invalid {
			invalidate(sample, metric, reason)
		}
	}
	s.latest = scraped{}
}

// scrape speaks HTTP/1.1 on a connection of its own. An http.Client would
// bring HTTP/2 and proxies into every VM's memory, for one request to loopback.
func scrape(ctx context.Context, url string, selection *selection) (scraped, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return scraped{}, err
	}
	request.Close = true
	request.Header.Set("Accept", "text/plain;version=0.0.4,*/*;q=0.1")
	request.Header.Set("User-Agent", "tideline-agent")
	for range maxRedirects + 1 {
		conn, err := dialLoopback(ctx, request.URL.Port())
		if err != nil {
			return scraped{}, err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		response, err := roundTrip(conn, request) //nolint:bodyclose // closing the connection does it, without reading on
		if err != nil {
			return scraped{}, fmt.Errorf("GET %s: %w", url, err)
		}
		if response.StatusCode == http.StatusOK {
			return selection.read(response.Body)
		}
		next, err := response.Location()
		if err != nil || next.Scheme != "http" || next.Host != request.URL.Host {
			return scraped{}, fmt.Errorf("GET %s: status %d", url, response.StatusCode)
		}
		request.URL = next
	}
	return scraped{}, fmt.Errorf("GET %s: too many redirects", url)
}

func dialLoopback(ctx context.Context, port string) (net.Conn, error) {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", "127.0.0.1:"+port)
	if err != nil {
		if conn, err := dialer.DialContext(ctx, "tcp", "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

func roundTrip(conn net.Conn, request *http.Request) (*http.Response, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(&boundedReader{conn, maxScrapeBytes}), request)
}

var errTooLarge = errors.New("the message is too large")

// boundedReader fails at its limit, where io.LimitReader would pass a part off as the whole.
type boundedReader struct {
	from io.Reader
	left int
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, errTooLarge
	}
	n, err := b.from.Read(p)
	b.left -= n
	return n, err
}
