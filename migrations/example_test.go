package migrations_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/tidemark/tidemark/migrations"
)

// Migrate in a separate step of a deployment, before the new listeners start.
func ExampleApply() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	ran, err := migrations.Apply(ctx, conn, "tidemark")
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("ran %d migrations; the schema is at version %d", ran, migrations.Latest())
}
