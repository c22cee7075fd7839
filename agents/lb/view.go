package lb

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// slotPrefix, with a number after it, names the servers that the agent owns.
const slotPrefix = "tideline"

// Bits and values of "show servers state".
const (
	adminMaintenance = 0x01
	adminDrain       = 0x08
	opStarting       = 1
	opRunning        = 2
	checkPassed      = 3
	checkEnabled     = 0x04
)

// view is one worker's backend at one moment.
type view struct {
	id int
	// requests counts from the worker's start; queued and refused ones are in it.
	requests int
	// connections include the queue.
	connections int
	slots       []slot
	// stateFile is what makes a new worker start with the same slots.
	stateFile string
}

// slot is a server of the backend's server-template.
type slot struct {
	setting
	// passed says that its last health check did.
	passed bool
	// fit says that it has a health check, and a host name, without which
	// HAProxy does not take its address from the state file.
	fit         bool
	connections int
	limit       int
}

// setting is the part of a slot that must survive a reload.
type setting struct {
	name     string
	endpoint netip.AddrPort
	// vacant is maintenance mode.
	vacant, draining, healthy bool
}

func (s setting) serving() bool { return s.healthy && !s.vacant && !s.draining }

func isSlot(name string) bool {
	number, ok := strings.CutPrefix(name, slotPrefix)
	return ok && number != "" && strings.Trim(number, "0123456789") == ""
}

// parseState reads the reply to "show servers state".
func parseState(state string) (view, error) {
	var v view
	version, table, _ := strings.Cut(state, "\n")
	if version != "1" {
		return v, fmt.Errorf("it answers %.80q", state)
	}
	header, _, _ := strings.Cut(table, "\n")
	lines := []string{version, header}
	columns := []string{"srv_name", "srv_addr", "srv_port", "srv_admin_state", "srv_op_state", "srv_check_result", "srv_check_state", "srv_fqdn", "be_id"}
	err := eachRow(table, " ", columns, func(line string, cell []string) {
		if v.id = number(cell[8]); !isSlot(cell[0]) {
			return
		}
		address, _ := netip.ParseAddr(cell[1]) // a slot may have none
		admin, op := number(cell[3]), number(cell[4])
		lines = append(lines, line)
		v.slots = append(v.slots, slot{
			setting: setting{
				name: cell[0], endpoint: netip.AddrPortFrom(address, uint16(number(cell[2]))),
				vacant: admin&adminMaintenance != 0, draining: admin&adminDrain != 0, healthy: op == opRunning || op == opStarting,
			},
			passed: number(cell[5]) == checkPassed, fit: number(cell[6])&checkEnabled != 0 && cell[7] != "-",
		})
	})
	if err == nil && v.id == 0 {
		err = errors.New("it has no servers, and needs this line: " + template)
	}
	v.stateFile = strings.Join(lines, "\n") + "\n"
	return v, err
}

// addStat reads the reply to "show stat".
func (v *view) addStat(stat string) error {
	index := make(map[string]int, len(v.slots))
	for i, slot := range v.slots {
		index[slot.name] = i
	}
	found := false
	// These columns come before any that may hold a quoted comma.
	err := eachRow(stat, ",", []string{"svname", "scur", "slim", "stot"}, func(_ string, cell []string) {
		if i, ok := index[cell[0]]; ok {
			v.slots[i].connections, v.slots[i].limit = number(cell[1]), number(cell[2])
		} else if cell[0] == "BACKEND" {
			found, v.connections, v.requests = true, number(cell[1]), number(cell[3])
		}
	})
	if err == nil && !found {
		err = errors.New("its statistics have no BACKEND row")
	}
	return err
}

// eachRow gives visit the named columns of a table whose header starts with "# ".
func eachRow(table, separator string, columns []string, visit func(line string, cells []string)) error {
	header, rows, _ := strings.Cut(table, "\n")
	names := strings.Split(strings.TrimPrefix(header, "# "), separator)
	places := make([]int, len(columns))
	for i, column := range columns {
		if places[i] = slices.Index(names, column); places[i] < 0 {
			return fmt.Errorf("there is no column %s in %.80q", column, header)
		}
	}
	last, cells := slices.Max(places), make([]string, len(columns))
	for line := range strings.Lines(rows) {
		line = strings.TrimSuffix(line, "\n")
		fields := strings.SplitN(line, separator, last+2)
		if len(fields) <= last {
			return fmt.Errorf("the row %.80q is too short", line)
		}
		for i, place := range places {
			cells[i] = fields[place]
		}
		visit(line, cells)
	}
	return nil
}

// number reads an empty cell as 0.
func number(cell string) int {
	if cell == "" {
		return 0
	}
	n, _ := strconv.Atoi(cell)
	return n
}
