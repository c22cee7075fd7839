package serve

import (
	"context"
	"io"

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

func (s *Server) roles() []stage.Role {
	return []stage.Role{
		collector.Role{},
		decider.Role{},
		actuator.Role{Installation: s.dir.ID, Dir: s.dir.Path(groupsFolder), Open: s.open, Enroll: s.Enroll},
		health.Role{},
		schedule.Role{},
		query.New(s.dir.Path()),
	}
}

func (s *Server) open(options provider.Options) (provider.Provider, error) {
	if s.config.Open != nil {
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
