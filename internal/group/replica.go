package group

import (
	"errors"
	"fmt"

	"github.com/tideline/tideline/schemas"
)

// ErrPanic is returned by Replica.Apply for a record that shows a bug in the fold or its follower.
var ErrPanic = errors.New("folding it panicked")

// Follower is a pure core that keeps state of its own beside the fold, and is
// checkpointed with it. The decider is one.
type Follower interface {
	// Follow is called after each valid record has been folded into the state.
	Follow(*State, Record)
	Marshal() ([]byte, error)
	// Unmarshal restores what Marshal wrote, beside the state of the same checkpoint.
	Unmarshal(*State, []byte) error
}

// Replica is a group's fold and its follower, kept in step.
type Replica struct {
	*State
	Follower Follower
}

// Apply folds the next record, and ignores one that is already part of the
// state. The error is that of State.Apply, or ErrPanic.
func (r *Replica) Apply(record Record) (err error) {
	if record.Sequence <= r.Position {
		return nil
	}
	// One goroutine folds every group, and would meet the record again after each restart.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v", ErrPanic, fault)
			r.setAside(record, err)
		}
	}()
	if err := r.State.Apply(record); err != nil {
		return err
	}
	r.Follower.Follow(r.State, record)
	return nil
}

// Checkpoint captures the replica at its position.
func (r *Replica) Checkpoint() (*schemas.Checkpoint, error) {
	state, err := r.Marshal()
	if err != nil {
		return nil, fmt.Errorf("checkpoint the group: %w", err)
	}
	follower, err := r.Follower.Marshal()
	if err != nil {
		return nil, fmt.Errorf("checkpoint the decider: %w", err)
	}
	return &schemas.Checkpoint{Format: schemas.FormatVersion, Position: r.Position, Group: state, Decider: follower}, nil
}

// RestoreReplica is the replica that a checkpoint holds. The follower is a new one.
func RestoreReplica(checkpoint *schemas.Checkpoint, follower Follower) (*Replica, error) {
	state, err := Restore(checkpoint)
	if err != nil {
		return nil, err
	}
	if err := follower.Unmarshal(state, checkpoint.Decider); err != nil {
		return nil, fmt.Errorf("read the decider's checkpoint of position %d: %w", checkpoint.Position, err)
	}
	return &Replica{State: state, Follower: follower}, nil
}
