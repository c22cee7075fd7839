package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/tideline/tideline/schemas"
)

// maxReplyBytes holds some ten thousand series.
const maxReplyBytes = 4 << 20

var errNotPrometheus = errors.New("the reply is not that of a Prometheus query")

// prometheus is a client of one server's HTTP API.
type prometheus struct {
	access
	client *http.Client
	// err is what is wrong with the access.
	err error
}

func newPrometheus(a access) *prometheus {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	p := &prometheus{access: a, client: &http.Client{
		Transport: transport,
		// A redirect would take the secret where its owner did not send it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	transport.TLSClientConfig, p.err = a.tlsConfig()
	return p
}

func (p *prometheus) close() { p.client.CloseIdleConnections() }

func (p *prometheus) query(ctx context.Context, promQL string) ([]schemas.Series, error) {
	if p.err != nil {
		return nil, p.err
	}
	// Thanos answers in part, and VictoriaMetrics does, unless told not to. Others pass over these.
	form := url.Values{"query": {promQL}, "partial_response": {"false"}, "deny_partial_response": {"1"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/api/v1/query?"+form.Encode(), nil)
	if err != nil {
		return nil, invalidError("the url is not valid")
	}
	if p.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.Token)
	} else if p.User != "" {
		request.SetBasicAuth(p.User, p.Password)
	}
	if p.Tenant != "" {
		request.Header.Set("X-Scope-OrgID", p.Tenant)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch code := response.StatusCode; {
	case code == http.StatusBadRequest || code == http.StatusUnprocessableEntity:
		return nil, invalidError(fmt.Sprintf("the server rejected the query (HTTP %d): run it there to see why", code))
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return nil, invalidError(fmt.Sprintf("the server refused access (HTTP %d): see the query's credential", code))
	case code == http.StatusNotFound || code/100 == 3:
		return nil, invalidError(fmt.Sprintf("the url has no /api/v1/query beneath it (HTTP %d): give the server's base address", code))
	case code != http.StatusOK:
		return nil, fmt.Errorf("the server answered with HTTP %d", code)
	case err != nil:
		return nil, unreachable(err)
	case len(body) > maxReplyBytes:
		return nil, invalidError(fmt.Sprintf("the result is over %d MiB: add its series up with sum()", maxReplyBytes>>20))
	}
	return parseReply(body)
}

// parseReply never quotes the body in an error.
func parseReply(body []byte) ([]schemas.Series, error) {
	var reply struct {
		Status    string
		Warnings  []string
		IsPartial bool
		Data      struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply.Status != "success" {
		return nil, errNotPrometheus
	}
	// Before version 3, Prometheus put its hints on style among the warnings.
	doubtful := func(warning string) bool { return !strings.HasPrefix(warning, "PromQL info:") }
	if reply.IsPartial || slices.ContainsFunc(reply.Warnings, doubtful) {
		return nil, errors.New("the server warns that the result may be incomplete: run the query there to see why")
	}
	type element struct {
		Metric map[string]string
		// Value is a time and a number. A native histogram has none.
		Value []json.RawMessage
	}
	var vector []element
	var err error
	switch reply.Data.ResultType {
	case "vector":
		err = json.Unmarshal(reply.Data.Result, &vector)
	case "scalar":
		vector = make([]element, 1)
		err = json.Unmarshal(reply.Data.Result, &vector[0].Value)
	default:
		return nil, invalidError("the result is neither a scalar nor an instant vector")
	}
	if err != nil {
		return nil, errNotPrometheus
	}
	series := make([]schemas.Series, len(vector))
	for i, e := range vector {
		var value model.SampleValue
		if len(e.Value) != 2 || json.Unmarshal(e.Value[1], &value) != nil {
			return nil, invalidError("the result has a series whose value is not a number")
		}
		series[i] = schemas.Series{Labels: e.Metric, Value: float64(value)}
	}
	return series, nil
}
