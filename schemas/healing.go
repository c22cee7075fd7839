package schemas

import "time"

// AutoHealing recreates instances that fail a health check.
type AutoHealing struct {
	// InitialDelaySec is how long a new instance's failures are ignored, from 0 to 3600. Default 300.
	InitialDelaySec *int        `json:"initialDelaySec,omitempty"`
	HealthCheck     HealthCheck `json:"healthCheck"`
}

// CheckType is the protocol of a health check.
type CheckType string

// The protocols.
const (
	CheckHTTP  CheckType = "HTTP"
	CheckHTTPS CheckType = "HTTPS"
	CheckTCP   CheckType = "TCP"
	CheckGRPC  CheckType = "GRPC"
)

// HealthCheck has the schema of a GCE health check, with exactly one protocol block.
type HealthCheck struct {
	// Type defaults to that of the block given.
	Type CheckType `json:"type,omitempty"`
	// CheckIntervalSec defaults to 5.
	CheckIntervalSec *int `json:"checkIntervalSec,omitempty"`
	// TimeoutSec may not exceed the interval. Default: 5, or the interval if shorter.
	TimeoutSec *int `json:"timeoutSec,omitempty"`
	// HealthyThreshold is the passes in a row that make an instance healthy. Default 2.
	HealthyThreshold *int `json:"healthyThreshold,omitempty"`
	// UnhealthyThreshold is the failures in a row that make it unhealthy. Default 2.
	UnhealthyThreshold *int       `json:"unhealthyThreshold,omitempty"`
	HTTPHealthCheck    *HTTPCheck `json:"httpHealthCheck,omitzero"`
	HTTPSHealthCheck   *HTTPCheck `json:"httpsHealthCheck,omitzero"`
	TCPHealthCheck     *TCPCheck  `json:"tcpHealthCheck,omitzero"`
	GRPCHealthCheck    *GRPCCheck `json:"grpcHealthCheck,omitzero"`
}

// HTTPCheck passes on status 200.
type HTTPCheck struct {
	// Port defaults to the instance's own port, or else 80 for HTTP and 443 for HTTPS.
	Port *int `json:"port,omitempty"`
	// RequestPath defaults to /.
	RequestPath string `json:"requestPath,omitempty"`
	// Host is the Host header. Default: the instance's address.
	Host string `json:"host,omitempty"`
	// Response, if set, must be in the first 1024 bytes of the body.
	Response string `json:"response,omitempty"`
}

// TCPCheck passes on connecting, and on the expected response if one is set.
type TCPCheck struct {
	// Port defaults to the instance's own port, or 80.
	Port     *int   `json:"port,omitempty"`
	Request  string `json:"request,omitempty"`
	Response string `json:"response,omitempty"`
}

// GRPCCheck passes when the standard health service answers SERVING.
type GRPCCheck struct {
	// Port is required unless instances have a port of their own.
	Port            *int   `json:"port,omitempty"`
	GRPCServiceName string `json:"grpcServiceName,omitempty"`
}

// InitialDelay is how long a new instance's failures are ignored.
func (a *AutoHealing) InitialDelay() time.Duration { return seconds(a.InitialDelaySec, 300) }

// Interval is the time between two checks of an instance.
func (c *HealthCheck) Interval() time.Duration { return seconds(c.CheckIntervalSec, 5) }

// Timeout is how long a check waits for an answer.
func (c *HealthCheck) Timeout() time.Duration { return min(seconds(c.TimeoutSec, 5), c.Interval()) }

// Thresholds are the passes and the failures in a row that change a verdict.
func (c *HealthCheck) Thresholds() (healthy, unhealthy int) {
	return valueOr(c.HealthyThreshold, 2), valueOr(c.UnhealthyThreshold, 2)
}
