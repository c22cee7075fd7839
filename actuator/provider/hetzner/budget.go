package hetzner

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// Hetzner allows a project 3,600 requests an hour. One process takes at most
// 3,000 in any hour. Of those, listing and polling each take about 900 at most,
// so that creates and deletes always have their share.
const (
	requestEvery = 1500 * time.Millisecond
	requestBurst = 600
	listEvery    = 4 * time.Second
	pollEvery    = 4 * time.Second
	pollBurst    = 120

	// longestQueue is how long a request waits for its turn before the caller is told to come back.
	longestQueue = 10 * time.Second
	// throttledFor is the longest pause after a 429 that names none.
	throttledFor = 30 * time.Second
)

// budget is the transport of all requests to a project. It signs them, spaces
// them, and after a 429 keeps them all back.
type budget struct {
	next    http.RoundTripper
	token   func() (string, error)
	limiter *rate.Limiter

	mu     sync.Mutex
	resume time.Time
}

func (b *budget) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := b.token()
	if err == nil {
		err = b.awaitTurn(request)
	}
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := b.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusTooManyRequests {
		return response, err
	}
	// As an error of the transport, the 429 is not retried by the client library.
	response.Body.Close()
	wait := pauseAfter(response.Header)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resume = time.Now().Add(wait)
	return nil, throttled(wait)
}

func (b *budget) awaitTurn(request *http.Request) error {
	wait, err := b.reserve()
	if err != nil {
		return err
	}
	return cloud.Sleep(request.Context(), wait)
}

// reserve holds the lock, because only the limiter's last reservation can be given back whole.
func (b *budget) reserve() (time.Duration, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if wait := time.Until(b.resume); wait > 0 {
		return 0, throttled(wait)
	}
	turn := b.limiter.Reserve()
	wait := turn.Delay()
	if wait > longestQueue {
		turn.Cancel()
		return 0, &provider.Error{Kind: provider.RateLimit, RetryAfter: wait,
			Err: errors.New("the share of Hetzner's request limit that Tideline allows itself is used up")}
	}
	return wait, nil
}

func throttled(wait time.Duration) error {
	return &provider.Error{Kind: provider.RateLimit, RetryAfter: wait,
		Err: errors.New("the Hetzner project has reached its request limit")}
}

// pauseAfter reads a 429. RateLimit-Reset is when the allowance is whole again,
// up to an hour away, but it refills by one request a second until then.
func pauseAfter(header http.Header) time.Duration {
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		return time.Duration(min(max(seconds, 1), 3600)) * time.Second
	}
	reset, err := strconv.ParseInt(header.Get("RateLimit-Reset"), 10, 64)
	if err != nil {
		return throttledFor
	}
	return min(max(time.Until(time.Unix(reset, 0)), time.Second), throttledFor)
}
