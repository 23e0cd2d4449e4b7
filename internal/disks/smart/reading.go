package smart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Verdict sums up what a disk says of itself. It is empty for a disk that has not been asked.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "Passed"
	Worn    Verdict = "Worn"
	Failing Verdict = "Failing"
	Unknown Verdict = "Unknown"
)

const (
	// manyReallocated is far below the makers' thresholds, which most disks die without reaching.
	manyReallocated = 100
	nearlyWornOut   = 90
)

// Reading is what a disk has told. A figure that it did not give is nil.
type Reading struct {
	Verdict Verdict
	// Reason completes a sentence about a disk that has not Passed, such as "has 8 sectors that it cannot read".
	Reason string
	// Wear is the share of an SSD's rated life that is used up, in percent.
	Celsius, Reallocated, Pending, Wear *int64
	// SelfTest says how the last self-test ended, or that one is running.
	SelfTest string
	Testing  bool
}

// Running is the SelfTest of a disk that is Testing.
const Running = "running"

// Unhealthy reports whether the disk is Worn or Failing.
func (r Reading) Unhealthy() bool { return r.Verdict == Worn || r.Verdict == Failing }

type codedValue struct {
	Value  int    `json:"value"`
	String string `json:"string"`
}

type attribute struct {
	ID         int    `json:"id"`
	Name       string `json:"name"`
	Value      int64  `json:"value"`
	WhenFailed string `json:"when_failed"`
	Raw        struct {
		Value int64 `json:"value"`
	} `json:"raw"`
}

// report is the part of the output of smartctl --json that is read.
type report struct {
	Smartctl struct {
		Messages []codedValue `json:"messages"`
	} `json:"smartctl"`
	Status *struct {
		Passed bool `json:"passed"`
	} `json:"smart_status"`
	Temperature struct {
		Current int64 `json:"current"`
	} `json:"temperature"`

	ATA struct {
		Table []attribute `json:"table"`
	} `json:"ata_smart_attributes"`
	ATAData struct {
		SelfTest struct {
			Status codedValue `json:"status"`
		} `json:"self_test"`
	} `json:"ata_smart_data"`

	ATALog struct {
		Standard struct {
			Table []struct{ Type, Status codedValue } `json:"table"`
		} `json:"standard"`
	} `json:"ata_smart_self_test_log"`

	SCSIDefects *int64 `json:"scsi_grown_defect_list"`
	SCSIPending struct {
		Count *int64 `json:"count"`
	} `json:"scsi_pending_defects"`
	SCSIWear *int64 `json:"scsi_percentage_used_endurance_indicator"`
	scsiLog  []scsiTest

	NVMe struct {
		Wear        *int64 `json:"percentage_used"`
		MediaErrors int64  `json:"media_errors"`
	} `json:"nvme_smart_health_information_log"`
	NVMeSelfTests struct {
		Current codedValue `json:"current_self_test_operation"`
		Table   []struct {
			Code   codedValue `json:"self_test_code"`
			Result codedValue `json:"self_test_result"`
		} `json:"table"`
	} `json:"nvme_self_test_log"`
}

func parseReport(out []byte) (r report, err error) {
	if err := json.Unmarshal(out, &r); err != nil {
		return r, fmt.Errorf("smartctl gave no JSON, which needs smartmontools 7: %w", err)
	}
	r.scsiLog, err = parseSCSILog(out)
	return r, err
}

func (r report) message() string {
	var messages []string
	for _, m := range r.Smartctl.Messages {
		messages = append(messages, m.String)
	}
	return strings.Join(messages, "; ")
}

// wearAttributes are the ATA attributes that give an SSD's remaining life, counting down from 100. Makers give one id
// different meanings, so they go by the names that smartctl knows.
var wearAttributes = []string{"Wear_Leveling_Count", "Media_Wearout_Indicator", "Percent_Lifetime_Remain", "SSD_Life_Left"}

func (r report) reading() Reading {
	reading := Reading{Reallocated: r.SCSIDefects, Pending: r.SCSIPending.Count, Wear: cmp.Or(r.NVMe.Wear, r.SCSIWear)}
	if r.Temperature.Current > 0 {
		reading.Celsius = &r.Temperature.Current
	}
	for _, a := range r.ATA.Table {
		// Some makers keep other counts in the upper bytes.
		count := a.Raw.Value & 0xffff
		switch {
		case a.ID == 5:
			reading.Reallocated = &count
		case a.ID == 197 && strings.Contains(a.Name, "Pending_Sector"):
			reading.Pending = &count
		case slices.Contains(wearAttributes, a.Name):
			reading.Wear = new(100 - min(a.Value, 100))
		}
	}
	tests := r.selfTests()
	if len(tests) > 0 {
		reading.SelfTest, reading.Testing = tests[0].text, tests[0].running
	}
	if reading.Testing {
		// Without the percentage, which would be news for the status each time.
		reading.SelfTest = Running
	}
	reading.Verdict, reading.Reason = r.verdict(reading, unresolvedFailure(tests))
	return reading
}

func (r report) verdict(reading Reading, failedTest *selfTest) (Verdict, string) {
	value := func(figure *int64) int64 { return *cmp.Or(figure, new(int64)) }
	reallocated, pending, wear := value(reading.Reallocated), value(reading.Pending), value(reading.Wear)
	failedAttribute := slices.IndexFunc(r.ATA.Table, func(a attribute) bool {
		// One that is about heat says nothing of the disk's health, and has an alert of its own.
		return a.WhenFailed == "now" && !strings.Contains(a.Name, "Temperature")
	})
	switch {
	case r.Status != nil && !r.Status.Passed:
		return Failing, "reports that it is about to fail"
	case failedTest != nil:
		return Failing, "has failed its self-test (" + failedTest.text + ")"
	case pending > 0:
		return Failing, fmt.Sprintf("has %d sectors that it cannot read", pending)
	case reallocated >= manyReallocated:
		return Failing, fmt.Sprintf("has %d reallocated sectors", reallocated)
	case failedAttribute >= 0:
		return Worn, "is past its maker's limit for " + r.ATA.Table[failedAttribute].Name
	case reallocated > 0:
		return Worn, fmt.Sprintf("has %d reallocated sectors", reallocated)
	case wear >= nearlyWornOut:
		return Worn, fmt.Sprintf("has used %d%% of its rated life", wear)
	case r.NVMe.MediaErrors > 0:
		return Worn, fmt.Sprintf("has had %d media errors", r.NVMe.MediaErrors)
	case r.Status == nil:
		return Unknown, strings.TrimSuffix("gives no SMART data: "+r.message(), ": ")
	}
	return Passed, ""
}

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
