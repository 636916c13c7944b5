// Package console holds the operator's web pages.
package console

import "net/http"

// Handler serves the console's files.
func Handler() http.Handler { return http.NotFoundHandler() }
