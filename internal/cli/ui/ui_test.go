package ui

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTonesReachATerminal(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out)
	p.Line(Bad("x") + "\x1b[2J\r")
	assert.Equal(t, "x?[2J?\n", out.String())

	out.Reset()
	p.colour = true
	p.Line(Bad("x") + "\x1b[2J")
	assert.Equal(t, Bad("x")+"?[2J\n", out.String())
	assert.Contains(t, out.String(), "\x1b[")
}

func TestProgress(t *testing.T) {
	var out strings.Builder
	progress := Progress{To: NewPrinter(&out)}
	show := func() {
		progress.Show("starting", nil, "")
		progress.Show("scrubbing", new(int32(50)), "3h")
		progress.Show("scrubbing", new(int32(50)), "3h")
		progress.Clear()
	}
	show()
	assert.Equal(t, "starting\n50% 3h left, scrubbing\n", out.String())

	out.Reset()
	progress.To.terminal, progress.To.Width = true, 37
	show()
	assert.Equal(t, "starting\r\x1b[K████████████░░░░░░░░░░░░ 50% 3h left\r\x1b[K", out.String())
}
