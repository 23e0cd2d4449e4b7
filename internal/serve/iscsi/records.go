package iscsi

// record is a saved target. It implements serve.TargetRecord.
type record struct {
	Target
	// Withdrawn is set while the target is torn down, so that a reboot does not bring it back.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

func (r record) Export() Target { return r.Target }
func (r record) Active() bool   { return !r.Withdrawn }

func (r record) Retired() record {
	r.Withdrawn, r.Initiators, r.CHAP = true, nil, nil
	return r
}

func (r record) SameClaim(other record) bool { return r.claim() == other.claim() }
func (r record) Against(other record) error  { return r.claim().against(other.claim()) }
