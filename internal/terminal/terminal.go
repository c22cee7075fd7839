// Package terminal makes users' and providers' text safe to print.
package terminal

import (
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Line spells out every character that a terminal would act on, so that the text stays on one line.
func Line(text string) string { return escape(text, "") }

// Text is Line, but keeps line feeds and tabs.
func Text(text string) string { return escape(text, "\n\t") }

func escape(text, keep string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Size is that of the terminal behind a stream. It is false for any other stream.
func Size(stream any) (width, height int, ok bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil
}
