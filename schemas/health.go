package schemas

// HealthState is the verdict of an instance's health check.
type HealthState string

// The verdicts. Unhealthy is a wrong answer and Timeout is none. Draining is
// only shown, for an instance that is being removed.
const (
	HealthUnknown  HealthState = "UNKNOWN"
	Healthy        HealthState = "HEALTHY"
	Unhealthy      HealthState = "UNHEALTHY"
	HealthTimeout  HealthState = "TIMEOUT"
	HealthDraining HealthState = "DRAINING"
)

// Failing says whether the verdict calls for a repair.
func (h HealthState) Failing() bool { return h == Unhealthy || h == HealthTimeout }

// Health says that instances' health changed, or that they need repair.
type Health struct {
	At       LogTime   `json:"at"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	// StatusDetails replace those of the previous Health.
	StatusDetails []StatusDetail `json:"statusDetails,omitempty"`
}

// Verdict replaces the previous one about the same incarnation.
type Verdict struct {
	Instance    string      `json:"instance"`
	Incarnation string      `json:"incarnation"`
	State       HealthState `json:"state"`
	// Detail is what the check saw.
	Detail string `json:"detail,omitempty"`
	// Repair asks the actuator to recreate the instance.
	Repair bool `json:"repair,omitzero"`
}

// Type is the CloudEvents type.
func (*Health) Type() string { return TypeHealth }

// Topic is the place in the log, if any.
func (*Health) Topic() Topic { return TopicHealth }
