package nfs

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// rule admits one client to one path.
type rule struct {
	path    string
	client  string
	options []string
}

func (r rule) has(option string) bool { return slices.Contains(r.options, option) }

// fsid returns the last fsid option: etab lists a number before a UUID.
func (r rule) fsid() string {
	for _, option := range slices.Backward(r.options) {
		if id, ok := strings.CutPrefix(option, "fsid="); ok {
			return id
		}
	}
	return ""
}

// table holds the rules of an exports file or of etab, by path.
type table map[string][]rule

// parseTable reads the format of exports(5). It takes what it can from a bad line, which may be somebody else's.
func parseTable(text string) table {
	rules := table{}
	for _, words := range splitLines(text) {
		dir := path.Clean(words[0])
		var defaults []string
		clients := words[1:]
		if len(clients) > 0 && strings.HasPrefix(clients[0], "-") {
			defaults, clients = strings.Split(clients[0][1:], ","), clients[1:]
		}
		if len(clients) == 0 {
			clients = []string{"*"}
		}
		for _, word := range clients {
			client, list, _ := strings.Cut(strings.TrimSuffix(word, ")"), "(")
			options := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
			rules[dir] = append(rules[dir], rule{dir, cmp.Or(client, "*"), slices.Concat(defaults, options)})
		}
	}
	return rules
}

// splitLines returns the words of each line that has any, with quotes, escapes and continuations resolved.
func splitLines(text string) [][]string {
	var (
		lines  [][]string
		words  []string
		word   []byte
		quoted bool
	)
	text += "\n"
	for i := 0; i < len(text); i++ {
		b := text[i]
		if strings.HasPrefix(text[i:], "\\\n") {
			b, i = ' ', i+1
		} else if b == '#' && len(word) == 0 && !quoted {
			b, i = '\n', i+strings.IndexByte(text[i:], '\n')
		}
		switch {
		case b == '"':
			quoted = !quoted
		case b == '\n', !quoted && (b == ' ' || b == '\t' || b == '\r'):
			if len(word) > 0 {
				words, word = append(words, unescape(string(word))), word[:0]
			}
			if b == '\n' && len(words) > 0 {
				lines, words = append(lines, words), nil
			}
			quoted = false
		default:
			word = append(word, b)
		}
	}
	return lines
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

func unescape(word string) string {
	if !strings.Contains(word, `\`) {
		return word
	}
	return octalEscape.ReplaceAllStringFunc(word, func(escape string) string {
		b, _ := strconv.ParseUint(escape[1:], 8, 8) // the pattern admits nothing else
		return string([]byte{byte(b)})
	})
}

// parseOwn is the reverse of render. It passes over each line that render would not have written.
func parseOwn(file string) []Export {
	var exports []Export
	for line := range strings.Lines(file) {
		_, comment, _ := strings.Cut(strings.TrimSpace(line), " # ")
		owner, dataset, _ := strings.Cut(comment, " ")
		e := Export{Owner: unescape(owner), Dataset: unescape(dataset)}
		for _, rules := range parseTable(line) {
			for _, r := range rules {
				network, _ := clientNetwork(r.client) // normalized refuses the zero value
				e.Path, e.FSID = r.path, r.fsid()
				e.Clients = append(e.Clients, Client{
					Network: network, ReadOnly: r.has("ro"), RootSquash: r.has("root_squash"), Insecure: r.has("insecure"), FSID: r.fsid(),
				})
			}
		}
		if e, err := e.normalized(); err == nil && len(e.Clients) > 0 && e.line() == line {
			exports = append(exports, e)
		}
	}
	return exports
}
