package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// replicas is how many nodes of a cluster hold each stream.
	replicas = 3
	// A server that misses this many pings, a second apart, is left for another.
	missedPings = 3
	// nodeTimeout is what one node gets for a handshake before the next is tried.
	nodeTimeout = 3 * time.Second
)

// Cluster is an outside NATS cluster, and this process's part on it.
type Cluster struct {
	// URL has the nodes, with commas between. Without it the bus is embedded.
	URL string
	// Advertise is the URL that agents are given. Default: URL.
	Advertise string
	// CA is the file of the CA that the nodes' certificates are from. Default: the data folder's.
	CA string
	// Roles are some of AllRoles. Default: all.
	Roles []string
	// AllowUnsafe turns the faults of a cluster that risk only its data into warnings.
	AllowUnsafe bool
}

func (s *Server) clustered() bool { return s.config.Cluster.URL != "" }

// openDir locks the data folder. A cluster's copy never makes an installation of its own.
func (s *Server) openDir() (err error) {
	if err := s.config.checkCluster(); err != nil {
		return err
	} else if s.clustered() && !datadir.Exists(s.config.Data) {
		return api.Errorf(api.Invalid, "the data folder %s has no %s, which all copies on a cluster share: "+
			"copy in the files of the folder %q that tideline cluster wrote", s.config.Data, datadir.InstallationFile, CopyFolder)
	}
	if s.dir, err = datadir.Open(s.config.Data); err != nil {
		return err
	}
	s.onClose(func() { _ = s.dir.Close() }) // the lock ends with the process anyway
	s.secret = s.dir.Secret
	return nil
}

func (c *Config) checkCluster() error {
	switch cluster := c.Cluster; {
	case cluster.URL == "" && (cluster.Roles != nil || cluster.Advertise != "" || cluster.CA != "" || cluster.AllowUnsafe):
		return api.Errorf(api.Invalid, "--roles, --nats-advertise, --nats-ca and --allow-unsafe-cluster are for an outside cluster, and need --nats")
	case cluster.URL != "" && c.Network.Listen != "":
		return api.Errorf(api.Invalid, "--listen is for the embedded bus, which --nats replaces")
	case strings.Contains(cluster.URL+cluster.Advertise, "@"):
		return api.Errorf(api.Invalid, "a NATS URL takes no user or password: those derive from the data folder's secret")
	case cluster.Roles != nil && len(cluster.Roles) == 0:
		return api.Errorf(api.Invalid, "--roles names none of %s", strings.Join(AllRoles, ", "))
	}
	for _, role := range c.Cluster.Roles {
		if !slices.Contains(AllRoles, role) {
			return api.Errorf(api.Invalid, "--roles: %.40q is none of %s", role, strings.Join(AllRoles, ", "))
		}
	}
	return nil
}

// reach starts the embedded bus, or joins the cluster.
func (s *Server) reach(ctx context.Context) (link, error) {
	if !s.clustered() {
		return s.embed(ctx)
	}
	if err := s.routeToCluster(); err != nil {
		return link{}, err
	} else if err := s.offerAgent(); err != nil {
		return link{}, err
	}
	return s.joinCluster(ctx)
}

func (s *Server) joinCluster(ctx context.Context) (link, error) {
	// All connections go through the nodes in one order, and copies spread over them.
	nodes := strings.Split(s.routes.local.URL, ",")
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	way := route{strings.Join(nodes, ","), s.routes.local.CA}
	var conns []*nats.Conn
	for _, identity := range []auth.Identity{auth.TheControl, auth.TheCallout, auth.TheSystem} {
		conn, err := s.dialCluster(ctx, way, identity)
		if err != nil {
			return link{}, err
		}
		s.onClose(conn.Close)
		conns = append(conns, conn)
	}
	control, callout, system := conns[0], conns[1], auth.Cluster{Conn: conns[2]}
	joined := link{conn: control, clients: system}
	err := s.persist(ctx, func() (err error) {
		joined.replicas, err = s.audit(ctx, system)
		return err
	})
	s.running.Go(func() { keepTogether(ctx, control, callout, system.Conn) })
	joined.admit = func(authority *auth.Authority) error {
		if !s.runs(RoleAuth) {
			return nil
		}
		if err := s.persist(ctx, func() error { return authority.ServeCallout(callout, Verbs) }); err != nil {
			return err
		}
		return s.tryCallout(ctx)
	}
	return joined, err
}

func (s *Server) routeToCluster() error {
	cluster := s.config.Cluster
	ca, err := os.ReadFile(cmp.Or(cluster.CA, s.dir.Path(CAFile)))
	if err != nil && (cluster.CA != "" || !errors.Is(err, fs.ErrNotExist)) {
		return api.Errorf(api.Invalid, "the cluster's CA: %v", err)
	}
	local, remote := route{cluster.URL, string(ca)}, route{cmp.Or(cluster.Advertise, cluster.URL), string(ca)}
	for flag, r := range map[string]route{"--nats": local, "--nats-advertise": remote} {
		if _, err := dial.Options(schemas.Credential{URL: r.URL, CA: r.CA}); err != nil {
			return api.Errorf(api.Invalid, "%s: %v", flag, err)
		}
	}
	s.routes = routes{local: local, process: local, remote: remote, advertised: !dial.LoopbackOnly(remote.URL)}
	if s.routes.advertised && len(ca) == 0 {
		return api.Errorf(api.Invalid, "the data folder has no %s: copy it in, or give the CA of the nodes' certificates with --nats-ca", CAFile)
	}
	return nil
}

// offerAgent has this copy hand out the agent to the machines that it enrols.
func (s *Server) offerAgent() error {
	if s.routes.advertised && (s.runs(string(schemas.RoleActuator)) || s.runs(RoleAuth)) {
		s.config.Network.Listen = "0.0.0.0"
		plan, err := s.planNetwork()
		if err == nil {
			s.routes.downloads, err = s.serveDownloads(plan, DefaultPort)
		}
		if err != nil {
			return err
		}
		if own := plan.tls.ca(plan.advertised); own != s.routes.remote.CA {
			s.routes.remote.CA += "\n" + own
		}
	}
	return s.noteMove()
}

// dialCluster waits for a cluster that is down, and fails on one that will never let this installation in.
func (s *Server) dialCluster(ctx context.Context, way route, identity auth.Identity) (*nats.Conn, error) {
	options, err := dial.Options(s.credential(way, identity))
	if err != nil {
		return nil, err
	}
	logger := s.config.Logger.With().Str("user", identity.User()).Logger()
	options = append(options, s.controlOptions()...)
	options = append(options,
		nats.Timeout(nodeTimeout), nats.DontRandomize(), nats.IgnoreDiscoveredServers(), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectJitter(200*time.Millisecond, 200*time.Millisecond),
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(missedPings), nats.FlusherTimeout(nodeTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn().Err(err).Msg("left a node of the cluster") }),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			logger.Info().Str("node", conn.ConnectedServerName()).Msg("reached a node of the cluster")
		}),
	)
	for reported := false; ; reported = true {
		conn, err := nats.Connect(way.URL, options...)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case err == nil && !conn.AuthRequired():
			conn.Close()
			return nil, unsafeCluster("it lets clients in without a credential")
		case err == nil:
			return conn, nil
		case errors.Is(err, nats.ErrSecureConnWanted):
			return nil, unsafeCluster("it offers no TLS")
		case errors.Is(err, nats.ErrAuthorization):
			return nil, api.Errorf(api.Invalid, "the cluster refused the user %s: its accounts.conf is missing, or is of another installation than %s", identity.User(), s.dir.ID)
		case untrusted:
			return nil, api.Errorf(api.Invalid, "cannot trust the cluster: %v; give the CA of its certificates with --nats-ca", err)
		case !reported:
			logger.Warn().Err(err).Msg("cannot reach the cluster; trying again")
		}
		if !stage.Sleep(ctx, time.Second) {
			return nil, context.Cause(ctx)
		}
	}
}

// keepTogether moves the other connections to the node that the first is on.
// Only the first, by its lease, would notice a node that is cut off from its peers.
func keepTogether(ctx context.Context, first *nats.Conn, others ...*nats.Conn) {
	for stage.Sleep(ctx, time.Second) {
		for _, conn := range others {
			if want, has := first.ConnectedServerId(), conn.ConnectedServerId(); want != "" && has != "" && has != want {
				_ = conn.ForceReconnect() // it fails only on a closed connection
			}
		}
	}
}

// persist repeats a step of the start while a cluster is away or has no leader.
func (s *Server) persist(ctx context.Context, step func() error) error {
	for reported := ""; ; {
		err := step()
		if err == nil || !s.clustered() || !bus.Transient(err) {
			return err
		} else if err.Error() != reported {
			reported = err.Error()
			s.config.Logger.Warn().Err(err).Msg("waiting for the cluster")
		}
		if !stage.Sleep(ctx, time.Second/2) {
			return context.Cause(ctx)
		}
	}
}

// checkPortable refuses a provider whose instances only one host can see.
// After a takeover, another would find none and make them all again.
func (s *Server) checkPortable(block *schemas.Provider) error {
	if !s.clustered() {
		return nil
	}
	local := func(host schemas.LibvirtHost) bool { return strings.HasPrefix(host.URI, "qemu:///") }
	switch kind := block.Kind(); {
	case kind == "process":
		return errors.New("the process provider runs instances beside one server, so it does not work on a cluster")
	case kind == "libvirt" && s.routes.advertised && (len(block.Libvirt.Hosts) == 0 || slices.ContainsFunc(block.Libvirt.Hosts, local)):
		return errors.New("on a cluster every copy must reach the same hypervisors: give each of libvirt.hosts a qemu+ssh or qemu+tls URI")
	}
	return nil
}
