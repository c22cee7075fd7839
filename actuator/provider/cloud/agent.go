package cloud

import (
	"encoding/pem"
	"strings"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/internal/dial"
)

// HasAgent says whether an agent on a cloud's machine could reach the control
// plane. If not, the machine gets no agent and no credential.
func HasAgent(enrollment provider.Enrollment) bool { return !dial.LoopbackOnly(enrollment.Config.URL) }

// UserData is the user's own, merged with what installs the agent if there is to be one.
func UserData(enrollment provider.Enrollment, own string) (string, error) {
	if !HasAgent(enrollment) {
		return own, nil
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
