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
	old     = flag.Int("old", 0, "blocks that oldHeap() keeps before it is ready")
	wait    = flag.Bool("wait", false, "wait for a line before the rounds")
	stay    = flag.Bool("stay", false, "wait for the end of the input after them")
	dots    = flag.Bool("dots", false, "print a dot for each round")
	rate    = flag.Int("rate", 0, "the profiler's distance, if not the usual one")
	profile = flag.String("profile", "", "where to write Go's own heap profile at the end")

	kept      [][]byte
	dropped   []byte
	eachRound = func() {}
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
func oldHeap() { kept = append(kept, block()) }

// It is inlined too.
func repeat(times int, action func()) {
	for i := 0; i < times; i++ {
		action()
	}
}

func main() {
	flag.Parse()
	if *rate > 0 {
		runtime.MemProfileRate = *rate
	}
	input := bufio.NewReader(os.Stdin)
	repeat(*old, oldHeap)
	fmt.Println("ready")
	if *wait {
		input.ReadString('\n')
	}
	start := time.Now()
	for round := 0; round < *rounds || *rounds == 0; round++ {
		repeat(*leaks, leak)
		repeat(*wastes, garbage)
		eachRound()
		if *dots {
			fmt.Print(".")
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
