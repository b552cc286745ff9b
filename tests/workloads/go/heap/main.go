// Uses the heap in known ways. It prints "ready", and waits for a line of input if -wait is given.
// After its rounds it prints "kept BYTES", and stays until its input ends if -stay is given.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"
)

const blockBytes = 32768 // one of Go's size classes

var (
	rounds  = flag.Int("rounds", 13000, "how many rounds to run; 0 for no end")
	pace    = flag.Duration("pace", 200*time.Microsecond, "how long a round takes")
	leaks   = flag.Int("leak", 1, "blocks that leak() keeps in a round")
	wastes  = flag.Int("garbage", 1, "blocks that garbage() drops in a round")
	window  = flag.Int("churn", 0, "churn() makes a block a round, and keeps this many")
	old     = flag.Int("old", 0, "blocks that oldHeap() keeps before it is ready")
	wait    = flag.Bool("wait", false, "wait for a line before the rounds")
	stay    = flag.Bool("stay", false, "wait for the end of the input after them")
	profile = flag.String("profile", "", "where to write Go's own heap profile at the end")

	kept, recent [][]byte
	dropped      []byte
)

// It is inlined. The pages are touched so that they count against a memory limit.
func block() []byte {
	bytes := make([]byte, blockBytes)
	for i := 0; i < blockBytes; i += 4096 {
		bytes[i] = 1
	}
	return bytes
}

//go:noinline
func leak() { kept = append(kept, block()) }

//go:noinline
func garbage() { dropped = block() }

//go:noinline
func churn(round int) { recent[round%len(recent)] = block() }

//go:noinline
func oldHeap() { kept = append(kept, block()) }

// It is inlined too.
func repeat(times int, action func()) {
	for i := 0; i < times; i++ {
		action()
	}
}

func main() {
	flag.Parse()
	input := bufio.NewReader(os.Stdin)
	recent = make([][]byte, *window)
	repeat(*old, oldHeap)
	fmt.Println("ready")
	if *wait {
		input.ReadString('\n')
	}
	start := time.Now()
	for round := 0; round < *rounds || *rounds == 0; round++ {
		repeat(*leaks, leak)
		repeat(*wastes, garbage)
		if *window > 0 {
			churn(round)
		}
		time.Sleep(time.Until(start.Add(time.Duration(round) * *pace)))
	}
	if *profile != "" {
		runtime.GC()
		writeProfile(*profile)
	}
	fmt.Println("kept", (len(kept)-*old)*blockBytes)
	if *stay {
		io.Copy(io.Discard, input)
	}
}
