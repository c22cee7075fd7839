package provider

import (
	"errors"
	"time"
)

// Kind says what the actuator should do about a failed call.
type Kind string

// The kinds. Quota, SoldOut and Invalid promise that a Create left nothing
// running. After any other error the instance may exist, and the call is repeated.
const (
	// Quota means that the account may have no more.
	Quota Kind = "quota"
	// SoldOut means that this zone has no capacity, and another may.
	SoldOut Kind = "sold_out"
	// RateLimit means that all calls should wait.
	RateLimit Kind = "rate_limit"
	// Invalid means that the template or the credential is wrong.
	Invalid Kind = "invalid"
	// NoTarget means that the project, pool or template to scale is gone.
	NoTarget Kind = "no_target"
)

// Error is a failure of a known kind. Its text reaches the log and the status, so it holds no secret.
type Error struct {
	Kind Kind
	// RetryAfter is how long the provider said to wait, if it did.
	RetryAfter time.Duration
	Err        error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Classify returns the kind and the wait of the Error in err's chain, or zero values.
func Classify(err error) (Kind, time.Duration) {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind, known.RetryAfter
	}
	return "", 0
}

// Unseen is the error of a List that is whole but for some zones. It says
// nothing of the instances there, and has no kind.
type Unseen struct {
	Zones []string
	// Why reaches the log and the status, so it holds no secret.
	Why string
}

func (u *Unseen) Error() string { return u.Why }
