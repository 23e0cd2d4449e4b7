package smb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// FuzzShare checks that an accepted share adds no line, section, user or substitution to smb.conf.
func FuzzShare(f *testing.F) {
	plain := Share{Owner: "media", Name: "Family Files", Path: "/tank/größe; #1", Users: []User{{Name: "alice", Password: "secret"}}}
	f.Add(plain.Owner, plain.Name, plain.Path, "alice")
	f.Add("a%U", "a", "/a", "alice")
	f.Add(`a\`, "a", "/a", "alice")
	f.Add("a", "a]\n[global", "/a", "alice")
	f.Add("a", "a", "/a\nguest ok = yes", "alice")
	f.Add("a", "a", "/a", "alice @wheel")
	lines := strings.Count(render([]record{{Share: plain}}, ""), "\n")
	f.Fuzz(func(t *testing.T, owner, name, path, user string) {
		share := Share{Owner: owner, Name: name, Path: path, Users: []User{{Name: user, Password: "secret"}}}
		if share.validate() != nil {
			return
		}
		conf := render([]record{{Share: share}}, "")
		assert.Equal(t, lines, strings.Count(conf, "\n"), conf)
		assert.Equal(t, 2, strings.Count(conf, "\n["), conf)
		assert.NotRegexp(t, `[%"\\\r\x00]`, conf)
		assert.Regexp(t, `\tvalid users = [^\s,@+&]+\n`, conf)
		assert.Contains(t, conf, "\tpath = "+path+"\n")
	})
}
