package smart

import (
	"encoding/json"
	"fmt"
)

type selfTest struct {
	text                          string
	long, running, passed, failed bool
}

type scsiTest struct{ Code, Result codedValue }

// parseSCSILog collects the entries, each of which has a numbered key of its own.
func parseSCSILog(out []byte) (log []scsiTest, _ error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(out, &keys); err != nil {
		return nil, err
	}
	for {
		entry, ok := keys[fmt.Sprint("scsi_self_test_", len(log))]
		if !ok {
			return log, nil
		}
		var test scsiTest
		if err := json.Unmarshal(entry, &test); err != nil {
			return nil, fmt.Errorf("unexpected self-test from smartctl: %w", err)
		}
		log = append(log, test)
	}
}

// selfTests reads the codes of ACS, SPC and NVMe. The newest comes first.
func (r report) selfTests() (tests []selfTest) {
	ata := func(kind, status codedValue) {
		code := status.Value >> 4
		tests = append(tests, selfTest{status.String, kind.Value&0x7f == 2, code == 15, code == 0, code >= 3 && code <= 8})
	}
	if status := r.ATAData.SelfTest.Status; status.String != "" {
		ata(codedValue{}, status)
	}
	for _, entry := range r.ATALog.Standard.Table {
		ata(entry.Type, entry.Status)
	}
	for _, entry := range r.scsiLog {
		code := entry.Result.Value
		tests = append(tests, selfTest{entry.Result.String, entry.Code.Value == 2 || entry.Code.Value == 6, code == 15, code == 0, code >= 3 && code <= 7})
	}
	if r.NVMeSelfTests.Current.Value != 0 {
		tests = append(tests, selfTest{running: true})
	}
	for _, entry := range r.NVMeSelfTests.Table {
		code := entry.Result.Value
		tests = append(tests, selfTest{entry.Result.String, entry.Code.Value == 2, false, code == 0, code >= 5 && code <= 7})
	}
	return tests
}

// unresolvedFailure is the newest failure that no long test has since disproved. A short one reads too little for that.
func unresolvedFailure(tests []selfTest) *selfTest {
	for _, test := range tests {
		if test.failed {
			return &test
		}
		if test.long && test.passed {
			break
		}
	}
	return nil
}
