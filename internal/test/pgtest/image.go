package pgtest

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

const (
	defaultImage = "postgres:17"
	ciImage      = "tidemark-ci/postgres"

	// answerTimeout is how long an engine, and then a registry, has to begin answering.
	answerTimeout = 10 * time.Second
	pullTimeout   = 2 * time.Minute
)

// findImage returns an image that the engine holds, pulling it if need be. It
// tries once, where testcontainers would retry an absent registry for minutes.
func findImage() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pullTimeout)
	defer cancel()
	silence := time.AfterFunc(answerTimeout, cancel)
	defer silence.Stop()

	engine, err := connectEngine(ctx)
	if err != nil {
		return "", fmt.Errorf("no container engine: %w", err)
	}
	defer engine.Close()

	candidates := []string{defaultImage, ciImage}
	if image := os.Getenv(envImage); image != "" {
		candidates = []string{image}
	}
	for _, image := range candidates {
		if _, err := engine.ImageInspect(ctx, image); err == nil {
			return image, nil
		}
	}

	image := candidates[0]
	silence.Reset(answerTimeout)
	pull, err := engine.ImagePull(ctx, image, client.ImagePullOptions{})
	if err == nil {
		defer pull.Close()
		silence.Stop()
		err = pull.Wait(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("no image %s: %w", image, err)
	}
	return image, nil
}

// connectEngine turns the panic with which testcontainers reports a machine
// without an engine into an error.
func connectEngine(ctx context.Context) (engine *testcontainers.DockerClient, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	// Our containers remove themselves, and Ryuk would be one more image to pull.
	if _, set := os.LookupEnv("TESTCONTAINERS_RYUK_DISABLED"); !set {
		if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
			return nil, err
		}
	}
	return testcontainers.NewDockerClientWithOpts(ctx)
}
