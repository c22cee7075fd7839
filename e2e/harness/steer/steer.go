// Package steer is what a test tells its workers, through files in a folder.
package steer

// The names in the folder. A worker also obeys a file named after its pid, in place of Everyone.
const (
	Everyone = "everyone"
	// Leash is locked by the test. A worker exits when that lock ends.
	Leash = "leash"
	// Alive is a folder with a file for each running worker, named after its pid.
	Alive = "alive"
)

// Behaviour is how a worker acts. The zero value is idle and healthy.
type Behaviour struct {
	// CPU is the cores that each worker burns, and SharedCPU the cores that the running ones burn between them.
	CPU, SharedCPU float64
	// Unhealthy answers /healthz with status 500, and Hung answers no request at all.
	Unhealthy, Hung bool
	// Metrics is added to /metrics, which always has the counter requests_total.
	Metrics string
}
