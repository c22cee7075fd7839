package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	trafficBeat    = 20 * time.Millisecond
	requestTimeout = 10 * time.Second
)

// traffic is the demo's users and its load balancer: it sends requests to the serving instances in turn.
type traffic struct {
	group          *stage.Group
	served, failed atomic.Int64
	lastFailure    atomic.Pointer[error]
}

// run returns after ctx has ended and every request with it.
func (t *traffic) run(ctx context.Context, w wave, start time.Time) {
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{IdleConnTimeout: time.Minute}}
	defer client.CloseIdleConnections()
	var requests sync.WaitGroup
	defer requests.Wait()
	due, turn := 0.0, 0
	for last := start; stage.Sleep(ctx, trafficBeat); {
		now := time.Now()
		// After a suspension the missed requests are not made up for.
		due += w.rate(now.Sub(start)) * min(now.Sub(last), time.Second).Seconds()
		for urls := t.serving(); due >= 1; due, turn = due-1, turn+1 {
			if len(urls) == 0 {
				t.count(errors.New("no instance is serving"))
				continue
			}
			url := urls[turn%len(urls)]
			requests.Go(func() {
				if err := get(ctx, client, url); ctx.Err() == nil {
					t.count(err)
				}
			})
		}
		last = now
	}
}

func (t *traffic) serving() (urls []string) {
	t.group.Read(func(r *group.Replica, _ schemas.LogTime) {
		for _, instance := range r.Roster.Instances {
			if instance.Serving() {
				urls = append(urls, "http://"+net.JoinHostPort(instance.Address, strconv.Itoa(instance.Port)))
			}
		}
	})
	return urls
}

func (t *traffic) count(failure error) {
	if failure == nil {
		t.served.Add(1)
		return
	}
	t.lastFailure.Store(&failure)
	t.failed.Add(1)
}

func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
