package cloud

import (
	"errors"
	"fmt"

	"github.com/tideline/tideline/actuator/provider"
)

// Errorf formats an error of a kind. With no kind it is a plain error.
func Errorf(kind provider.Kind, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if kind == "" {
		return err
	}
	return &provider.Error{Kind: kind, Err: err}
}

// Refused says whether err's kind promises that a create left nothing behind.
func Refused(err error) bool {
	kind, _ := provider.Classify(err)
	return kind != "" && kind != provider.RateLimit
}

// Unsettled takes that promise out of an error that came after the machine was made.
func Unsettled(err error) error {
	if Refused(err) {
		return errors.New(err.Error())
	}
	return err
}
