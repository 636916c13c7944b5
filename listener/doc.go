// Package listener streams Stellar Horizon operations into Postgres exactly
// once, on a pgx pool of the caller's. The tidemark daemon is this package with
// a configuration file and an HTTP server around it.
//
//	l, err := listener.New(pool, listener.Config{
//		Network: listener.Testnet,
//		Streams: []listener.Stream{{
//			Name:        "deposits",
//			Projections: []projection.Projection{projection.Transfers(), credits},
//		}},
//	})
//	…
//	err = l.Run(ctx)
//
// Each operation is claimed into the ledger, given to every projection, and
// passed by the cursor in one transaction. Put effects that must happen exactly
// once in a [projection.Projection]. [Config.OnEvent] is a notification after
// the commit, and [Listener.Feed] the durable way to tell other systems.
//
// Where a method takes a stream's name, the empty name stands for the only stream in [Config.Streams].
//
// Any number of processes may run the same configuration. They share the
// streams through Postgres and take over from one another.
//
// The pool needs at least four connections, and twenty serve any number of
// streams. At most four fifths of them are used to write at once.
package listener
