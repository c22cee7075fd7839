package serve

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// ContextFile in the data folder holds the viewer's credential as a context of the nats CLI.
const ContextFile = "viewer-context.json"

// viewerCAFile is the CA that ContextFile names, which may be the generated one or the user's.
const viewerCAFile = "viewer-ca.pem"

// routesFile in the data folder has the addresses that the last start handed out.
const routesFile = "addresses.json"

// processRouteFile in the data folder is the AgentConfig.RouteFile of process instances.
const processRouteFile = "process-route.json"

// A route is a way to the bus.
type route struct {
	URL string `json:"url"`
	CA  string `json:"ca,omitempty"`
}

// routes are what clients are told. Without an advertised address they are all the same.
type routes struct {
	// local is for people on this machine, process for instances on it, and remote for everyone else.
	local, process, remote route
	downloads              map[string]provider.Download
	advertised             bool
	// processFile has the process route, where the bus is embedded.
	processFile string
}

func (s *Server) settleRoutes(plan *networkPlan, port int) (err error) {
	plain := route{URL: "nats://" + joinAddress(plan.host, port)}
	s.routes = routes{local: plain, process: plain, remote: plain, advertised: plan.tls != nil}
	if r := &s.routes; r.advertised {
		secure := func(host string, port int) route { return route{"tls://" + joinAddress(host, port), plan.tls.ca(host)} }
		r.remote = secure(plan.advertised, cmp.Or(plan.advertisedPort, port))
		// Some clients take up TLS wherever it is offered, so local ones need the CA too.
		switch {
		case plan.wildcard(), plan.loopback() && plan.tls.own != nil:
			r.local = secure(localName, port)
		case plan.tls.own == nil:
			r.local = secure(plan.host, port)
		default:
			r.local = r.remote
		}
		if !plan.loopback() {
			r.process = r.local
		}
		if r.downloads, err = s.serveDownloads(plan, port); err != nil {
			return err
		}
	}
	if s.routes.processFile, err = filepath.Abs(s.dir.Path(processRouteFile)); err != nil {
		return err
	}
	return errors.Join(s.dir.KeepPort(busListener, port), s.dir.WriteJSON(processRouteFile, s.routes.process), s.noteMove())
}

// noteMove warns when the route for other machines differs from that of the last start, which they have in their files.
func (s *Server) noteMove() error {
	var last struct {
		Remote string `json:"remote"`
		CA     string `json:"ca,omitempty"`
	}
	_ = s.dir.ReadJSON(routesFile, &last) // without it there is only no warning
	was, is := last.Remote, s.routes.remote.URL
	if was != "" && was != is && was != s.routes.process.URL {
		s.config.Logger.Warn().Str("was", was).Str("is", is).Msg("the address has changed, and credentials from before still name the old one")
	} else if ca := s.routes.remote.CA; was == is && ca != last.CA && (last.CA == "" || !strings.Contains(ca, last.CA)) {
		s.config.Logger.Warn().Msg("the CA has changed, and credentials from before refuse the server's certificate; " +
			"go back to the old one, or issue them again and replace the instances")
	}
	last.Remote, last.CA = is, s.routes.remote.CA
	return s.dir.WriteJSON(routesFile, last)
}

func (s *Server) credential(r route, identity auth.Identity) schemas.Credential {
	return schemas.Credential{URL: r.URL, CA: r.CA, User: identity.User(), Password: s.secret.Password(identity)}
}

func (s *Server) enrollment(r route, identity auth.Identity) provider.Enrollment {
	config := schemas.AgentConfig{Credential: s.credential(r, identity), Group: identity.Group, Source: identity.Source()}
	return provider.Enrollment{Config: config, Downloads: s.routes.downloads}
}

func (s *Server) enrollIssued(identity auth.Identity) provider.Enrollment {
	return s.enrollment(s.routes.remote, identity)
}

// Enroll is what an instance needs to run its agent. The credential is valid while the incarnation is in the roster.
func (s *Server) Enroll(groupName, name, incarnation string) provider.Enrollment {
	r, routeFile := s.routes.remote, ""
	block, needed := s.provider(groupName), false
	if g := s.Mirror.Group(groupName); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) { needed = r.NeedsAgents() })
	}
	if kind := block.Kind(); kind == "process" {
		r, routeFile = s.routes.process, s.routes.processFile
	} else if !s.routes.advertised && kind != "exec" && !block.Rented() { // a cloud's provider says so itself
		s.config.Logger.Warn().Str("group", groupName).Str("instance", name).
			Msg("the instance's agent will not reach this server, which only this machine can use; start it with --listen and --advertise")
	}
	enrollment := s.enrollment(r, auth.OfInstance(groupName, name, incarnation))
	enrollment.Config.Incarnation, enrollment.Config.RouteFile, enrollment.Needed = incarnation, routeFile, needed
	return enrollment
}

// admit refuses a cloud's group whose instances would run, and cost, without ever being heard.
func (s *Server) admit(file *schemas.Group) error {
	if err := s.checkPortable(file.Provider); err != nil || !file.Provider.Rented() {
		return err
	}
	signals, _ := file.AutoscalingPolicy.Signals() // the file is valid
	enrollment := provider.Enrollment{Needed: (&group.State{Spec: file, Signals: signals}).NeedsAgents()}
	enrollment.Config.URL = s.routes.remote.URL
	_, err := cloud.WithAgent(enrollment)
	return err
}

// provider is a group's applied provider block, or nil.
func (s *Server) provider(name string) *schemas.Provider { return s.applied(name).Provider }

// applied is the file of a group that has a provider, or else an empty one.
func (s *Server) applied(name string) *schemas.Group {
	file := new(schemas.Group)
	if g := s.Mirror.Group(name); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) {
			if r.Managed() {
				file = r.Spec
			}
		})
	}
	return file
}

// writeViewer keeps a viewer's credential in the data folder. One that was revoked is made anew.
func (s *Server) writeViewer(ctx context.Context) error {
	identity, err := s.Authority.Ensure(ctx, auth.TheViewer)
	if err != nil {
		// A full disk must not keep the server from starting.
		s.config.Logger.Warn().Err(err).Msg("cannot make the viewer's credential")
		return nil
	}
	viewer := s.credential(s.routes.local, identity)
	// A context names a CA's file, where a credential holds its text.
	forCLI := viewer
	if viewer.CA != "" {
		forCLI.CA = s.dir.Path(viewerCAFile)
		err = s.dir.Write(viewerCAFile, []byte(viewer.CA))
	}
	return errors.Join(err, s.dir.WriteJSON(datadir.ViewerFile, viewer), s.dir.WriteJSON(ContextFile, forCLI))
}
