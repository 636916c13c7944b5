package main

import (
	"fmt"

	"golang.org/x/sync/errgroup"
)

// A failure ends a scenario, as Fatal ends a test: no figure that came after
// it would be worth having. It travels as a panic up to [attempt].
type failure struct{ error }

func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// spawn runs work in a goroutine, and gives its failure to the group.
func spawn(group *errgroup.Group, work func()) { group.Go(func() error { return attempt(work) }) }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}
