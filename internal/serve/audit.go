package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/internal/stage"
)

func unsafeCluster(faults ...string) error {
	return api.Errorf(api.Invalid, "the NATS cluster is set up unsafely:\n  - %s\ntideline cluster writes a safe configuration", strings.Join(faults, "\n  - "))
}

// audit checks the nodes that answer, and returns how many replicas a stream gets.
func (s *Server) audit(ctx context.Context, system auth.Cluster) (int, error) {
	nodes, err := system.Describe(ctx)
	if err != nil {
		return 0, err
	}
	var exposed, fragile []string
	size := 1
	for _, node := range nodes {
		// Its routes count too, as it may have yet to meet its peers.
		if size = max(size, len(node.Cluster.URLs)+1); node.JetStream.Meta != nil {
			size = max(size, node.JetStream.Meta.Size)
		}
		exposed, fragile = append(exposed, exposures(node)...), append(fragile, fragilities(node)...)
	}
	if size < replicas {
		fragile = append(fragile, fmt.Sprintf("it has %d of the %d nodes that it takes to survive the loss of one", size, replicas))
	}
	if len(exposed) > 0 || len(fragile) > 0 && !s.config.Cluster.AllowUnsafe {
		return 0, unsafeCluster(slices.Concat(exposed, fragile)...)
	}
	for _, fault := range fragile {
		s.config.Logger.Warn().Str("fault", fault).Msg("the NATS cluster is set up unsafely")
	}
	return min(size, replicas), nil
}

// exposures are what lets others in or lets them listen, and what cannot work at all.
func exposures(node *server.Varz) (faults []string) {
	var major, minor int
	if _, err := fmt.Sscanf(node.Version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 12 {
		faults = append(faults, fmt.Sprintf("%s runs nats-server %s, and atomic batches need 2.12", node.Name, node.Version))
	}
	if !node.TLSRequired && !dial.Loopback(node.Host) {
		faults = append(faults, node.Name+" takes clients beyond loopback without TLS")
	}
	if routes := node.Cluster; routes.Port != 0 && !routes.TLSVerify && !dial.Loopback(routes.Host) {
		faults = append(faults, node.Name+" takes routes beyond loopback without TLS")
	}
	return faults
}

// fragilities are what may lose writes, or refuse them.
func fragilities(node *server.Varz) (faults []string) {
	if config := node.JetStream.Config; config != nil && !config.SyncAlways {
		faults = append(faults, node.Name+" lacks jetstream { sync_interval: always }, so a power failure loses acknowledged writes")
	}
	if node.MaxPayload < bus.MaxPayload {
		faults = append(faults, fmt.Sprintf("%s has a max_payload of %s, and a large group's checkpoint needs %s",
			node.Name, humanize.IBytes(uint64(node.MaxPayload)), humanize.IBytes(bus.MaxPayload)))
	}
	return faults
}

// tryCallout connects as the owner, whom only the auth callout can let in.
// One refusal proves nothing: it may have gone to a copy that was just stopping.
func (s *Server) tryCallout(ctx context.Context) error {
	const attempts = 3
	owner := s.Owner()
	options, err := dial.Options(owner)
	if err != nil {
		return err
	}
	for range attempts {
		conn, err := nats.Connect(owner.URL, append(options, nats.Timeout(nodeTimeout))...)
		if conn.Close(); !errors.Is(err, nats.ErrAuthorization) || !stage.Sleep(ctx, time.Second/2) {
			return nil
		}
	}
	return unsafeCluster("it has no auth callout for this installation, so no agent or operator can connect")
}
