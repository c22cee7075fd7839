package serve

import (
	"context"
	"io"
	"slices"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/registry"
	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/agents/query"
	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// groupsFolder is the part of the data folder where providers keep files, a folder for each group.
const groupsFolder = "groups"

// The roles that write for no group, and run in every copy that has them.
const (
	// RoleAPI answers the command line.
	RoleAPI = "api"
	// RoleAuth lets clients onto a cluster, cuts off the revoked, and issues credentials.
	RoleAuth = "auth"
)

// AllRoles are those that a server runs by default.
var AllRoles = []string{
	RoleAPI, RoleAuth, string(schemas.RoleCollector), string(schemas.RoleDecider), string(schemas.RoleActuator),
	string(schemas.RoleHealth), string(schemas.RoleSchedule), string(schemas.RoleQuery),
}

func (s *Server) runs(role string) bool {
	return s.config.Cluster.Roles == nil || slices.Contains(s.config.Cluster.Roles, role)
}

func (s *Server) roles() []stage.Role {
	return slices.DeleteFunc(s.allRoles(), func(role stage.Role) bool { return !s.runs(string(role.Name())) })
}

func (s *Server) allRoles() []stage.Role {
	return []stage.Role{
		collector.Role{Samples: s.samples},
		decider.Role{},
		actuator.Role{Installation: s.dir.ID, Dir: s.dir.Path(groupsFolder), Open: s.open, Enroll: s.Enroll},
		health.Role{},
		schedule.Role{},
		query.New(s.dir.Path()),
	}
}

func (s *Server) open(options provider.Options) (provider.Provider, error) {
	if err := s.checkPortable(options.Template); err != nil {
		return nil, err
	} else if s.config.Open != nil {
		return s.config.Open(options)
	}
	return registry.Open(options)
}

// checkProvider has a file's provider try its access and template, if it can.
func (s *Server) checkProvider(ctx context.Context, file *schemas.Group) error {
	if file.Provider == nil {
		return nil
	}
	opened, err := s.open(provider.Options{
		Group: file.Name, Template: file.Provider, Zones: file.Zones, Dir: s.dir.Path(groupsFolder, file.Name), Log: s.config.Logger,
	})
	if err != nil {
		return err
	}
	if closer, ok := opened.(io.Closer); ok {
		defer closer.Close()
	}
	if checker, ok := opened.(provider.Checker); ok {
		return checker.Check(ctx)
	}
	return nil
}
