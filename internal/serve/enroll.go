package serve

import (
	"cmp"
	"context"
	"errors"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// ContextFile in the data folder holds the viewer's credential as a context of the nats CLI.
const ContextFile = "viewer-context.json"

// A route is a way to the bus.
type route struct{ URL, CA string }

// routes are what clients are told. Without an advertised address, remote is local.
type routes struct {
	local, remote route
	downloads     map[string]provider.Download
	advertised    bool
}

func (s *Server) settleRoutes(plan *networkPlan, port int) (err error) {
	if err := s.dir.KeepPort(busListener, port); err != nil {
		return err
	}
	r := &s.routes
	r.local = route{URL: "nats://" + joinAddress(plan.host, port)}
	if r.remote = r.local; plan.tls == nil {
		return nil
	}
	secure := func(host string, port int) route { return route{"tls://" + joinAddress(host, port), plan.tls.ca(host)} }
	r.remote, r.advertised = secure(plan.advertised, cmp.Or(plan.advertisedPort, port)), true
	switch {
	case plan.loopback():
	case plan.wildcard():
		r.local = secure(localName, port)
	case plan.tls.own == nil:
		r.local = secure(plan.host, port)
	default:
		r.local = r.remote
	}
	r.downloads, err = s.serveDownloads(plan, port)
	return err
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
	r := s.routes.remote
	block, needed := s.provider(groupName), false
	if g := s.Mirror.Group(groupName); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) { needed = r.NeedsAgents() })
	}
	if kind := block.Kind(); kind == "process" {
		r = s.routes.local
	} else if !s.routes.advertised && kind != "exec" && !block.Rented() { // a cloud's provider says so itself
		s.config.Logger.Warn().Str("group", groupName).Str("instance", name).
			Msg("the instance's agent will not reach this server, which only this machine can use; start it with --listen and --advertise")
	}
	enrollment := s.enrollment(r, auth.OfInstance(groupName, name, incarnation))
	enrollment.Config.Incarnation, enrollment.Needed = incarnation, needed
	return enrollment
}

// admit refuses a cloud's group whose instances would run, and cost, without ever being heard.
func (s *Server) admit(file *schemas.Group) error {
	if !file.Provider.Rented() {
		return nil
	}
	signals, _ := file.AutoscalingPolicy.Signals() // the file is valid
	enrollment := provider.Enrollment{Needed: (&group.State{Spec: file, Signals: signals}).NeedsAgents()}
	enrollment.Config.URL = s.routes.remote.URL
	_, err := cloud.WithAgent(enrollment)
	return err
}

// provider is a group's applied provider block, or nil.
func (s *Server) provider(name string) (block *schemas.Provider) {
	if g := s.Mirror.Group(name); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) {
			if r.Managed() {
				block = r.Spec.Provider
			}
		})
	}
	return block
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
	context := viewer
	if viewer.CA != "" {
		context.CA = s.dir.Path(CAFile)
		if s.routes.local == s.routes.remote && s.config.Network.TLS.CA != "" {
			context.CA = s.config.Network.TLS.CA
		}
	}
	return errors.Join(s.dir.WriteJSON(datadir.ViewerFile, viewer), s.dir.WriteJSON(ContextFile, context))
}
