package pgtest

import "context"

// Demote restarts the server as a hot standby, which answers queries and takes no write.
func (s *Server) Demote() {
	s.tb.Helper()
	s.do("restart as a standby", func(ctx context.Context) error {
		return s.whileDown(ctx, "cp -p data/PG_VERSION data/standby.signal") // with the owner of its neighbours
	})
}
