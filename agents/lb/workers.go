package lb

import (
	"errors"
	"fmt"
)

// workers follows one backend through HAProxy's reloads. A worker that was
// replaced is watched, over the session it already had, until its last client leaves.
type workers struct {
	socket, backend string
	byPID           map[string]*worker
	// current is the worker that takes new clients, as of the last refresh that succeeded.
	current *worker
	// requests never falls.
	requests int
}

type worker struct {
	*session
	view view
}

// refresh reads every worker.
func (w *workers) refresh() error {
	err := w.findCurrent()
	for pid, old := range w.byPID {
		if err == nil && old == w.current {
			continue
		}
		// Idleness is read first, so that the view after it has the last requests.
		info, gone := old.info()
		if gone == nil {
			gone = w.read(old)
		}
		// The current worker's count is remembered, in case it was only slow to answer. Its
		// session is given up, since HAProxy may have run out of them.
		if gone != nil || info.stopping && info.idle || old == w.current && !info.stopping {
			if old.close(); old != w.current {
				delete(w.byPID, pid)
			}
		}
	}
	return err
}

func (w *workers) findCurrent() error {
	session, err := openSession(w.socket)
	if err != nil {
		return err
	}
	info, err := session.info()
	if err == nil && info.stopping {
		err = errors.New("HAProxy is stopping")
	}
	if err != nil {
		session.close()
		return err
	}
	found := w.byPID[info.pid]
	if found == nil {
		found = &worker{}
		w.byPID[info.pid] = found
	} else {
		found.close()
	}
	found.session = session
	if err := w.read(found); err != nil {
		return err
	}
	w.current = found
	return nil
}

func (w *workers) read(from *worker) error {
	view, err := from.session.view(w.backend)
	if err != nil {
		return err
	}
	switch growth := view.requests - from.view.requests; {
	case w.current == nil: // what came before the agent is no news
	case growth < 0: // the counters were cleared, or a restart kept the pid
		w.requests += view.requests
	default:
		w.requests += growth
	}
	from.view = view
	return nil
}

// combined is the current worker's view, with the connections of all workers.
func (w *workers) combined() view {
	all, bySlot := w.current.view, map[string]int{}
	all.requests, all.connections, all.slots = w.requests, 0, append([]slot(nil), all.slots...)
	for _, worker := range w.byPID {
		all.connections += worker.view.connections
		for _, slot := range worker.view.slots {
			bySlot[slot.name] += slot.connections
		}
	}
	for i, slot := range all.slots {
		all.slots[i].connections = bySlot[slot.name]
	}
	return all
}

// drainOld takes out of old workers what the current one has stopped serving.
// They still place their queue, and requests on connections that were kept alive.
func (w *workers) drainOld() error {
	leaving := map[string]bool{}
	for _, slot := range w.current.view.slots {
		leaving[slot.name] = slot.draining || slot.vacant
	}
	var err error
	for _, old := range w.byPID {
		var commands []string
		for _, slot := range old.view.slots {
			if leaving[slot.name] && !slot.draining && !slot.vacant {
				commands = append(commands, fmt.Sprintf("set server %s/%s state drain", w.backend, slot.name))
			}
		}
		err = errors.Join(err, old.do(commands))
	}
	return err
}

func (w *workers) close() {
	for _, worker := range w.byPID {
		worker.close()
	}
}
