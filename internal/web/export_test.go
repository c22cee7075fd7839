package web

import (
	"time"

	"github.com/tideline/tideline/internal/auth"
)

func (s *Server) SetChartPatience(patience time.Duration) { s.timeline.Patience = patience }

func (s *Server) Session(identity auth.Identity, expires int64) string {
	return s.session(identity, expires)
}
