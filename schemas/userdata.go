package schemas

import (
	"slices"
	"strings"
)

// userDataMarks are the beginnings by which cloud-init knows a kind of user data.
var userDataMarks = []string{"#cloud-config", "#!", "#include", "#cloud-boothook", "#part-handler", "## template: jinja"}

// CleanUserData removes what editors add and cloud-init trips over: a byte
// order mark, leading blank space and CRLF line ends.
func CleanUserData(text string) string {
	return strings.ReplaceAll(strings.TrimLeft(text, "\ufeff \t\r\n"), "\r\n", "\n")
}

// IsMIME says whether cleaned user data is a MIME message.
func IsMIME(userData string) bool { return startsWithAny(userData, "content-type:", "mime-version:") }

// UserDataProblems reports user data that cloud-init would ignore without a word.
func UserDataProblems(path, text string) []Problem {
	text = CleanUserData(text)
	if text == "" || IsMIME(text) || startsWithAny(text, userDataMarks...) {
		return nil
	}
	return []Problem{{Path: path, Message: "cloud-init would ignore this: it must be a MIME message or start with one of " + strings.Join(userDataMarks, ", ")}}
}

func startsWithAny(text string, marks ...string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool {
		return len(text) >= len(mark) && strings.EqualFold(text[:len(mark)], mark)
	})
}
