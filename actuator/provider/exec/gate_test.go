package exec

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProgramThatHangsGivesUpItsPlace(t *testing.T) {
	g := make(gate, 1)
	hung, err := g.enter(t.Context())
	require.NoError(t, err)
	next, err := g.enter(t.Context())
	require.NoError(t, err)

	hung()
	next()
	require.Empty(t, g, "each place is given up once")
}

func TestAWaitAtTheGateEndsWithItsCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := make(gate).enter(ctx)
	require.ErrorIs(t, err, context.Canceled)
}
