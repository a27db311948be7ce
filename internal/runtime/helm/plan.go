package helm

import (
	"errors"
	"fmt"
)

// preview takes the actions that lead to the next revision, or to rest. Nothing is stored, so it cannot look again after that.
func (c *converger) preview() error {
	if err := c.pass.checkResource(); err != nil {
		return err
	}
	for {
		s, err := c.observe()
		if err != nil {
			return err
		}
		if s.progress != finished {
			return fmt.Errorf("revision %d is under way: plan again when the operator has finished with it", c.history.known.latest)
		}
		if c.inputsErr != nil {
			return c.inputsErr
		}
		// A plan is for the next attempt, however long that is held back.
		s.failure, s.untidy = nil, false
		switch next := decide(s); next.action {
		case release:
			return c.previewRevision()
		case rest:
			c.pass.Did("", "Revision %d stays", c.history.known.deployed)
			_, err := c.maintain(s, next)
			return err
		default:
			if err := c.act(next); err != nil {
				return err
			}
			if failure := c.backend.earlyFailure; failure != nil {
				return errors.New(failure.Message)
			}
		}
	}
}

func (c *converger) previewRevision() error {
	next, err := c.begin()
	if err != nil {
		return err
	}
	c.pass.Did("", "%s to revision %d", verbs[next.Status()].name, next.Release.Version)
	if err := c.operations.runSteps(next); err != nil {
		return err
	}
	_, err = c.applier.removeAll(next.State.Prune, next.refs())
	return err
}
