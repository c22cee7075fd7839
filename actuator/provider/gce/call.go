package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

const (
	// tries is how often a request is sent when it gets no clear answer. The client library sends each once.
	tries = 4
	// requestTimeout is a little over the two minutes for which a wait on an operation may be held.
	requestTimeout = 150 * time.Second
)

// refusal is Compute Engine's answer to a request, or the end of a failed operation.
type refusal struct {
	status int
	// codes are in camel case for a request, such as notFound, and in capitals for an operation.
	codes   []string
	message string
}

func (r *refusal) Error() string {
	if len(r.codes) == 0 {
		return fmt.Sprintf("%s (HTTP %d)", r.message, r.status)
	}
	return fmt.Sprintf("%s (%s)", r.message, strings.Join(r.codes, ", "))
}

func (r *refusal) kind() provider.Kind {
	switch {
	case r.status == http.StatusTooManyRequests ||
		is(r, "rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "RESOURCE_OPERATION_RATE_EXCEEDED"):
		return provider.RateLimit
	case is(r, "quotaExceeded", "QUOTA_EXCEEDED"):
		return provider.Quota
	case is(r, "ZONE_RESOURCE_POOL_EXHAUSTED", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "RESOURCE_POOL_EXHAUSTED",
		"IP_SPACE_EXHAUSTED", "IP_SPACE_EXHAUSTED_WITH_DETAILS"):
		return provider.SoldOut
	case notReady(r):
		return ""
	case r.status == http.StatusNotFound:
		return provider.NoTarget
	case slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusPreconditionFailed}, r.status):
		return provider.Invalid
	}
	return ""
}

// is says whether err is a refusal with one of the codes.
func is(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.ContainsFunc(r.codes, func(code string) bool { return slices.Contains(codes, code) })
}

func notFound(err error) bool { return is(err, "notFound", "RESOURCE_NOT_FOUND") }

func notReady(err error) bool { return is(err, "resourceNotReady", "RESOURCE_NOT_READY") }

// failure says what was being done, and gives the error its kind.
func failure(doing string, err error) error {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		// A body that is no error of the API's is a proxy's page.
		r := &refusal{status: answer.Code, message: cmp.Or(answer.Message, http.StatusText(answer.Code))}
		for _, item := range answer.Errors {
			r.codes = append(r.codes, item.Reason)
		}
		err = r
	}
	var kind provider.Kind
	if r, ok := errors.AsType[*refusal](err); ok {
		kind = r.kind()
	} else if signIn, ok := errors.AsType[*auth.Error](err); ok && signIn.Response != nil && !signIn.Temporary() {
		kind = provider.Invalid
	}
	return cloud.Errorf(kind, "%s: %w", doing, err)
}

// call sends a request, and again while it gets no answer, a server's error or a rate limit.
func call[T any](ctx context.Context, p *Provider, doing string, request func(context.Context, *compute.Service) (*T, error)) (*T, error) {
	api, err := p.connect()
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		reply, err := request(bounded, api)
		cancel()
		if err == nil && reply != nil {
			return reply, nil
		}
		err = cmp.Or(err, errors.New("the reply is empty"))
		err = failure(doing, err)
		r, answered := errors.AsType[*refusal](err)
		final := answered && r.status < http.StatusInternalServerError && r.kind() != provider.RateLimit
		if final || cloud.Refused(err) || try == tries {
			return nil, err
		}
		if cloud.Sleep(ctx, time.Duration(try*try)*250*time.Millisecond) != nil {
			return nil, err
		}
	}
}

// operate starts an operation in a zone, once its resource is ready, and awaits it.
//
// A request that is sent again keeps its id, and so joins the operation that
// it may have started. The id is new for each operation: Compute Engine answers
// an old id with the old result, which would make a lack of capacity last for ever.
func (p *Provider) operate(ctx context.Context, doing, zone string, start func(ctx context.Context, api *compute.Service, requestID string) (*compute.Operation, error)) error {
	var err error
	waitErr := cloud.Poll(ctx, func() (bool, error) {
		id := uuid.NewString()
		var operation *compute.Operation
		operation, err = call(ctx, p, doing, func(ctx context.Context, api *compute.Service) (*compute.Operation, error) {
			return start(ctx, api, id)
		})
		if err == nil {
			err = p.await(ctx, doing, zone, operation)
		}
		return !notReady(err), nil
	})
	return errors.Join(err, waitErr)
}

func (p *Provider) await(ctx context.Context, doing, zone string, operation *compute.Operation) error {
	// A wait may return early, and with the operation still running.
	err := cloud.Poll(ctx, func() (bool, error) {
		if operation.Status == "DONE" {
			return true, nil
		}
		next, err := call(ctx, p, "await the operation", func(ctx context.Context, api *compute.Service) (*compute.Operation, error) {
			return api.ZoneOperations.Wait(p.spec.Project, zone, operation.Name).Context(ctx).Do()
		})
		if err == nil {
			operation = next
		}
		return operation.Status == "DONE", err
	})
	if err != nil {
		// Neither its kind nor its codes say anything of the operation's outcome.
		return fmt.Errorf("%s: %w", doing, errors.New(err.Error()))
	}
	if operation.Error == nil {
		return nil
	}
	r := &refusal{status: int(operation.HttpErrorStatusCode), message: operation.HttpErrorMessage}
	for _, item := range operation.Error.Errors {
		r.codes, r.message = append(r.codes, item.Code), item.Message
	}
	return failure(doing, r)
}
