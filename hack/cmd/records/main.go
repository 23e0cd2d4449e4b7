// Command records is the client of the chaos run.
//
//	records write JOURNALS DIR...   appends a record in each directory every few seconds, for ever
//	records check JOURNALS DIR...   waits until each has taken a new record, and prints what is lost as JSON
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/zfs-operator/zfs-operator/hack/records"
)

// patience is how long a check waits for writers that a fault has held up.
const patience = 4 * time.Minute

func main() {
	if len(os.Args) < 4 || os.Args[1] != "write" && os.Args[1] != "check" {
		log.Fatal("usage: records write|check JOURNALS DIR...")
	}
	var streams []records.Stream
	for _, dir := range os.Args[3:] {
		streams = append(streams, records.In(dir, os.Args[2]))
	}
	if os.Args[1] == "write" {
		for _, s := range streams {
			go write(s)
		}
		select {}
	}
	if err := check(streams); err != nil {
		log.Fatal(err)
	}
}

// write keeps a record unsynced for most of the time, so that a fault is likely to fall between a write and its sync.
func write(s records.Stream) {
	const period = 3 * time.Second
	for range time.Tick(period) {
		if err := s.Append(period); err != nil {
			log.Print(err)
		}
	}
}

func check(streams []records.Stream) (err error) {
	before, reports := make([]int64, len(streams)), make([]records.Report, len(streams))
	for i, s := range streams {
		if before[i], err = s.Acknowledged(); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(patience)
	for i, s := range streams {
		// The first may have been begun before the call.
		if err := await(s, before[i]+2, deadline); err != nil {
			return err
		}
		if reports[i], err = s.Check(); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(reports)
}

func await(s records.Stream, count int64, deadline time.Time) error {
	for ; time.Now().Before(deadline); time.Sleep(time.Second / 2) {
		if have, err := s.Acknowledged(); err != nil || have >= count {
			return err
		}
	}
	return fmt.Errorf("%s takes no writes", s.File)
}
