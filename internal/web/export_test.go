package web

import "github.com/tideline/tideline/internal/auth"

func (s *Server) Session(identity auth.Identity, expires int64) string {
	return s.session(identity, expires)
}
