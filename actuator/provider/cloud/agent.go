package cloud

import (
	"encoding/pem"
	"strings"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/internal/dial"
)

// WithAgent says whether a machine gets an agent. One that could not reach the
// control plane gets none, and no credential; that is an error if it is needed.
func WithAgent(enrollment provider.Enrollment) (bool, error) {
	reachable := !dial.LoopbackOnly(enrollment.Config.URL)
	if !reachable && enrollment.Needed {
		return false, Errorf(provider.Invalid, "the policy scales on what the instances' agents report, and they could not reach this server, "+
			"which is on loopback only; start it with --listen 0.0.0.0 --advertise HOST, or scale on per-group metrics and schedules")
	}
	return reachable, nil
}

// UserData is the user's own, merged with what installs the agent if there is to be one.
func UserData(enrollment provider.Enrollment, own string) (string, error) {
	if with, err := WithAgent(enrollment); !with {
		return own, err
	}
	return cloudinit.UserData(enrollment, own)
}

// SampleEnrollment stands in for a real one, of the usual size, when a template is checked.
func SampleEnrollment() provider.Enrollment {
	download := provider.Download{URL: "https://tideline.invalid:4222/agent/linux-amd64", SHA256: strings.Repeat("0", 64)}
	enrollment := provider.Enrollment{Downloads: map[string]provider.Download{"amd64": download, "arm64": download}}
	enrollment.Config.URL = "tls://tideline.invalid:4222"
	enrollment.Config.Password = strings.Repeat("x", 200)
	enrollment.Config.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: make([]byte, 500)}))
	return enrollment
}
