package exec

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxQuote is the most characters of a program's text that reach an error.
	maxQuote = 500
	// minSecret keeps values such as "true" from being taken for secrets.
	minSecret = 8
	redacted  = "[redacted]"
)

var (
	secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASS|KEY|AUTH`)
	// encoded matches what may be user data or a credential in base64.
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{64,}=*`)
)

// secrets are the texts that a program knows and that the log must not, longest first.
type secrets []string

func secretsOf(ask request) secrets {
	var found secrets
	if password := ask.Agent.Config.Password; password != "" {
		found = append(found, password)
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); len(value) >= minSecret && secretName.MatchString(name) {
			// Line by line, as a key in PEM may be printed.
			found = append(found, slices.DeleteFunc(strings.Split(value, "\n"), func(line string) bool { return len(line) < minSecret })...)
		}
	}
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return found
}

// clean makes a program's text fit for an error: one short line with no secret or control character.
func (s secrets) clean(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	text = encoded.ReplaceAllString(text, redacted)
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > maxQuote {
		return string(runes[:maxQuote/2]) + " … " + string(runes[len(runes)-maxQuote/2:])
	}
	return string(runes)
}

// lastWords is the last line of stderr, as the end of an error message.
func (s secrets) lastWords(stderr []byte) string {
	text := strings.TrimSpace(string(stderr))
	line := text[strings.LastIndexByte(text, '\n')+1:]
	// A line that fills the buffer may have been cut in the middle of a secret.
	if line == "" || len(line) >= maxStderr/2 {
		return ""
	}
	return "; stderr ends: " + s.clean(line)
}
