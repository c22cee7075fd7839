package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	// trialPatience is how long a what-if waits for the one before it. One runs
	// at a time, since it takes a whole core from the control plane.
	trialPatience = 5 * time.Second
	maxPrice      = 1e9
	maxBootSec    = 24 * 60 * 60
)

type whatIfRequest struct {
	// File is the text of a group file.
	File string `json:"file"`
	// Price is that of an instance-hour.
	Price       float64 `json:"price"`
	BootTimeSec *int    `json:"bootTimeSec"`
}

func (s *Server) whatIf(r *http.Request) (any, error) {
	name, since, until, err := s.period(r)
	if err != nil {
		return nil, err
	}
	var request whatIfRequest
	if err := readJSON(r, 2*groupfile.MaxSize, &request); err != nil { // JSON's escapes make a file longer
		return nil, err
	}
	if !s.trials.enter(r.Context(), trialPatience) {
		return nil, api.Errorf(codeBusy, "another what-if is running; try again soon")
	}
	defer s.trials.leave()
	trial, err := request.trial(name, since)
	if err != nil {
		return nil, err
	}
	report, err := s.try(r.Context(), name, trial, until)
	if err != nil {
		return nil, err
	}
	report.Notes = append(report.AllNotes(), groupfile.Warnings(trial.File)...)
	return report, nil
}

func (request whatIfRequest) trial(name string, since time.Time) (*simulate.WhatIf, error) {
	file, err := groupfile.Parse(name+".yaml", []byte(request.File))
	switch boot := request.BootTimeSec; {
	case err != nil:
		return nil, api.Errorf(api.Invalid, "%v", err)
	case file.AutoscalingPolicy == nil:
		return nil, api.Errorf(api.Invalid, "the file has no autoscalingPolicy to try")
	case request.Price < 0 || request.Price > maxPrice:
		return nil, api.Errorf(api.Invalid, "the price %v is not from 0 to %.0f", request.Price, maxPrice)
	case boot != nil && (*boot < 0 || *boot > maxBootSec):
		return nil, api.Errorf(api.Invalid, "the boot time %d is not from 0 to %d seconds", *boot, maxBootSec)
	}
	trial := &simulate.WhatIf{File: file, Since: since, Price: request.Price}
	if request.BootTimeSec != nil {
		trial.BootTime = new(time.Duration(*request.BootTimeSec) * time.Second)
	}
	return trial, nil
}

func (s *Server) try(ctx context.Context, name string, trial *simulate.WhatIf, until time.Time) (report *simulate.Report, err error) {
	var refusal error
	err = s.Mirror.Log().History(ctx, name, trial.Since, until, func(message bus.Message) error {
		if refusal = trial.Add(message.Record()); refusal != nil {
			return bus.ErrStop
		}
		return nil
	})
	if err != nil && !errors.Is(err, bus.ErrNoHistory) {
		return nil, err
	}
	if refusal == nil {
		report, refusal = trial.Finish()
	}
	if refusal != nil {
		return nil, api.Errorf(api.Refused, "%v", refusal)
	}
	return report, nil
}
