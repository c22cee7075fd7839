// Package cloudinit writes the user data that makes a stock cloud image fetch,
// check and run its agent.
package cloudinit

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// UserData returns a MIME message with the agent's install script and the
// user's own user data, which may be empty. Tideline's part is a script and
// not a cloud-config, so cloud-init has nothing to merge and no list of either
// side is lost. The script runs before the user's and does not wait for the
// download, so neither can hold the other up.
//
// The same input gives the same output. Errors are of the kind provider.Invalid.
func UserData(enrollment provider.Enrollment, own string) (string, error) {
	own = schemas.CleanUserData(own)
	install, err := script(enrollment, true)
	if err = errors.Join(err, check(own)); err != nil {
		return "", &provider.Error{Kind: provider.Invalid, Err: err}
	}
	// cloud-init runs scripts in the order of their file names.
	parts := []string{"Content-Disposition: attachment; filename=\"00-tideline-agent\"\n" + entity("text/x-shellscript", install)}
	switch {
	case schemas.IsMIME(own):
		parts = append(parts, own)
	case own != "":
		parts = append(parts, entity("text/plain", own)) // cloud-init takes the kind from the first line
	}
	boundary := fmt.Sprintf("tideline-%.12x", sha256.Sum256([]byte(own)))
	var out strings.Builder
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	for _, part := range parts {
		fmt.Fprintf(&out, "\n--%s\n%s", boundary, part)
	}
	fmt.Fprintf(&out, "\n--%s--\n", boundary)
	return out.String(), nil
}

// check finds what would make cloud-init skip the user's part and boot on.
func check(own string) error {
	if problems := schemas.UserDataProblems("userData", own); len(problems) > 0 {
		return fmt.Errorf("userData: %s", problems[0].Message)
	}
	if first, _, _ := strings.Cut(own, "\n"); strings.TrimSpace(first) == "#cloud-config" {
		if err := yaml.Unmarshal([]byte(own), new(yaml.Node)); err != nil {
			return fmt.Errorf("userData: %w", err)
		}
	}
	return nil
}

// entity encodes a body that is not ASCII, which cloud-init's MIME parser would garble.
func entity(contentType, body string) string {
	header := "Content-Type: " + contentType + "; charset=utf-8\n"
	if !strings.ContainsFunc(body, func(r rune) bool { return r > unicode.MaxASCII }) {
		return header + "\n" + body
	}
	var lines strings.Builder
	for chunk := range slices.Chunk([]byte(body), 57) {
		lines.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
	}
	return header + "Content-Transfer-Encoding: base64\n\n" + lines.String()
}
