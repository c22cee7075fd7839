// Package version says which build of Tideline this is.
package version

import "runtime/debug"

// Version is set by a release build, with -ldflags "-X".
var Version string

// String is the release's version, or else the module's as Go recorded it, or else "devel".
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
