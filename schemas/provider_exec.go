package schemas

import (
	"fmt"
	"time"
)

// ExecProvider leaves creating and deleting to the user's executable.
type ExecProvider struct {
	// Command is the program and its arguments; no shell reads it.
	Command []string `json:"command"`
	// Dir is the working directory. Default: the group file's folder.
	Dir string `json:"dir,omitempty"`
	// Config is handed to the program as it is. It is stored in the log, so it holds no secret.
	Config map[string]any `json:"config,omitempty"`
	// UserData is cloud-init user data, which reaches the program merged with the agent's.
	UserData string `json:"userData,omitempty"`
	// TimeoutSec bounds a create, delete or attach. Default 600.
	TimeoutSec *int `json:"timeoutSec,omitempty"`
	// ListTimeoutSec bounds a list or check. Default 60.
	ListTimeoutSec *int `json:"listTimeoutSec,omitempty"`
	// ListIntervalSec is the time between listings. Default 30.
	ListIntervalSec *int `json:"listIntervalSec,omitempty"`
	// ListingLagSec is how long a listing may leave out a new instance. Default 0.
	ListingLagSec *int `json:"listingLagSec,omitempty"`
	// BillingPeriodSec is set where each started period is billed whole.
	BillingPeriodSec *int `json:"billingPeriodSec,omitempty"`
	// Parallel is the most copies of the program that run at once for the group. Default 16.
	Parallel *int `json:"parallel,omitempty"`
	// Balancer says that the program answers attach and detach.
	Balancer bool `json:"balancer,omitzero"`
}

// Timeout bounds a call that changes something.
func (e *ExecProvider) Timeout() time.Duration { return seconds(e.TimeoutSec, 600) }

// ListTimeout bounds a call that only reads.
func (e *ExecProvider) ListTimeout() time.Duration { return seconds(e.ListTimeoutSec, 60) }

// ListInterval is the time between listings.
func (e *ExecProvider) ListInterval() time.Duration { return seconds(e.ListIntervalSec, 30) }

// ListingLag is how long a listing may leave out a new instance.
func (e *ExecProvider) ListingLag() time.Duration { return seconds(e.ListingLagSec, 0) }

// BillingPeriod is zero where time is billed as it is used.
func (e *ExecProvider) BillingPeriod() time.Duration { return seconds(e.BillingPeriodSec, 0) }

// MaxParallel is the most calls in flight.
func (e *ExecProvider) MaxParallel() int { return valueOr(e.Parallel, 16) }

// Problems reports what is wrong with the block.
func (e *ExecProvider) Problems() []Problem {
	const day = 24 * 60 * 60
	return append(UserDataProblems("userData", e.UserData), outOfBounds(
		bounded{"timeoutSec", e.TimeoutSec, 1, day},
		bounded{"listTimeoutSec", e.ListTimeoutSec, 1, 3600},
		bounded{"listIntervalSec", e.ListIntervalSec, 1, 3600},
		bounded{"listingLagSec", e.ListingLagSec, 0, 3600},
		bounded{"billingPeriodSec", e.BillingPeriodSec, 0, 31 * day},
		bounded{"parallel", e.Parallel, 1, 256},
	)...)
}

// bounded is an optional whole number and its limits.
type bounded struct {
	path        string
	value       *int
	least, most int
}

func outOfBounds(fields ...bounded) (problems []Problem) {
	for _, f := range fields {
		if f.value != nil && (*f.value < f.least || *f.value > f.most) {
			problems = append(problems, Problem{Path: f.path, Message: fmt.Sprintf("is %d, and must be from %d to %d", *f.value, f.least, f.most)})
		}
	}
	return problems
}
