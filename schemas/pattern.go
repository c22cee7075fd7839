package schemas

import (
	"regexp"
	"sync"
)

// lazyPattern is a regular expression that is compiled when first used. Every
// agent imports this package, and a counted repeat can take megabytes to compile.
type lazyPattern func() *regexp.Regexp

func compileLazily(expression string) lazyPattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func (p lazyPattern) MatchString(text string) bool { return p().MatchString(text) }
